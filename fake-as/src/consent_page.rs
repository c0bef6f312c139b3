//! The page that asks the user for consent, and the answers that it can give.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

/// A script that sends a consent page's form only once. A ticket is good for one answer, so the second click of
/// a double click would take the browser to an error, and not to the client.
pub const SUBMIT_ONCE: &str = "let sent;onpageshow=()=>{sent=false};\
    onsubmit=(event)=>{if(sent)event.preventDefault();sent=true}";

/// The Content-Security-Policy of a consent page.
pub(crate) static POLICY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{}'; \
         frame-ancestors 'none'",
        STANDARD.encode(digest(&SHA256, SUBMIT_ONCE.as_bytes()))
    )
});

/// Draws the page for `consent = "manual"`.
pub trait ConsentPage: Send + Sync {
    /// Returns HTML with a form that posts `ticket` and a `decision` to `action`. The page may
    /// have inline styles, and no script but [`SUBMIT_ONCE`].
    fn render(&self, pending: &PendingConsent) -> String;
}

/// An authorization request that waits for the user. All but the first two fields are the client's
/// own text, which a page must escape.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PendingConsent {
    pub ticket: String,
    pub action: String,
    pub client_id: String,
    pub client_name: Option<String>,
    pub scopes: Vec<String>,
    pub resource: Option<String>,
    pub redirect_uri: String,
}

/// The user's answer. In a form it is `approve`, `deny` or `wrong-state`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    Approve,
    Deny,
    /// Approves, but sends back a `state` that the client never sent.
    WrongState,
}

/// The built-in page. It shows nothing that the client wrote, so it has nothing to escape.
pub(crate) fn plain_page(ticket: &str) -> String {
    format!(
        r#"<!doctype html><html lang="en"><title>Consent</title>
<form method="post" action="consent"><p>A client asks for access.</p>
<input type="hidden" name="ticket" value="{ticket}">
<button name="decision" value="approve">Approve</button>
<button name="decision" value="deny">Deny</button>
<button name="decision" value="wrong-state">Approve with a wrong state</button>
</form><script>{SUBMIT_ONCE}</script></html>"#
    )
}
