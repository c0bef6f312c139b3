//! Manual consent: a page asks, and the answer comes later.

use std::sync::{Arc, LazyLock};

use authstage_wire::{Actor, Notes, Request, Response, random_text};
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::AuthServer;
use crate::authorize::Authorization;
use crate::params::required;
use crate::refusal::Refusal;
use crate::routes::Route;

/// Sends a consent page's form only once. A ticket is good for one answer, so the second click of
/// a double click would take the browser to an error, and not to the client.
#[doc(hidden)]
pub const SUBMIT_ONCE: &str = "let sent;onpageshow=()=>{sent=false};\
    onsubmit=(event)=>{if(sent)event.preventDefault();sent=true}";

static POLICY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-{}'; \
         frame-ancestors 'none'",
        STANDARD.encode(digest(&SHA256, SUBMIT_ONCE.as_bytes()))
    )
});

/// Draws the page for `consent = "manual"`.
pub trait ConsentPage: Send + Sync {
    /// Returns HTML with a form that posts `ticket` and a `decision` to `action`. The page may
    /// have inline styles, but no script of its own.
    fn render(&self, pending: &PendingConsent) -> String;
}

/// An authorization request that waits for the user. All but the first two fields are the client's
/// own text, which a page must escape.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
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
pub enum Decision {
    Approve,
    Deny,
    /// Approves, but sends back a `state` that the client never sent.
    WrongState,
}

impl AuthServer {
    /// Replaces the plain built-in consent page.
    pub fn set_consent_page(&self, page: Arc<dyn ConsentPage>) {
        *self.consent_page.write() = Some(page);
    }

    /// The requests that wait for an answer, oldest first.
    pub fn pending_consents(&self) -> Vec<PendingConsent> {
        let store = self.store.lock();
        (store.pending.iter())
            .filter_map(|(ticket, asked)| Some(self.pending(ticket, asked.as_ref()?)))
            .collect()
    }

    /// Answers a waiting request, and returns the URL that the browser must visit.
    pub fn decide(&self, ticket: &str, decision: Decision) -> Option<String> {
        let mut notes = Notes::new(self.wire.journal(), Actor::Runner, None);
        self.settle(ticket, decision, &mut notes)
    }

    fn settle(&self, ticket: &str, decision: Decision, notes: &mut Notes) -> Option<String> {
        let asked = self.store.lock().pending.get_mut(ticket)?.take()?;
        Some(self.conclude(asked, decision, notes))
    }

    fn pending(&self, ticket: &str, asked: &Authorization) -> PendingConsent {
        PendingConsent {
            ticket: ticket.to_owned(),
            action: self.routes.url(Route::Decision),
            client_id: asked.client.id.clone(),
            client_name: asked.client.name.clone(),
            scopes: asked.terms.scopes.to_vec(),
            resource: asked.terms.resource.as_deref().map(String::from),
            redirect_uri: asked.code.redirect_uri.clone(),
        }
    }

    pub(crate) fn ask_for_consent(&self, asked: Authorization) -> Response {
        let pending = self.pending(&random_text(24), &asked);
        (self.store.lock().pending).insert(pending.ticket.clone(), Some(asked));
        let page = self.consent_page.read().clone();
        let html = page.map_or_else(|| plain_page(&pending.ticket), |page| page.render(&pending));
        Response::new(200, "text/html; charset=utf-8", html)
            .with("content-security-policy", &POLICY)
    }

    pub(crate) fn take_decision(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Response, Refusal> {
        let decision = serde_json::from_value(required(request, "decision")?.into())
            .map_err(|_| Refusal::request("`decision` must be approve, deny or wrong-state"))?;
        let location = (self.settle(required(request, "ticket")?, decision, notes))
            .ok_or_else(|| Refusal::request("this request was already answered, or is too old"))?;
        Ok(Response::empty(303).with("location", &location))
    }
}

/// Shows nothing that the client wrote, so it has nothing to escape.
fn plain_page(ticket: &str) -> String {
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
