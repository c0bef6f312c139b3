//! What a client sent to the user's browser.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// A script that is loaded from elsewhere, sends a request, or reads or leaves the page's address.
/// One that only closes the window does nothing for a login.
static ACTIVE_SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    let action = r"fetch\(|XMLHttpRequest|\blocation\b|document\.URL|innerHTML|\.submit\(|window\.open\(|postMessage\(";
    let pattern = format!(r"(?is)<script[^>]*\ssrc\s*=|(<script|\sonload\s*=).*({action})");
    Regex::new(&pattern).expect("the pattern is a constant")
});

/// The reply to a callback, or to an `open` or an `http`, with the redirects that led to it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Page {
    /// Such as `POST /call`. None for a callback.
    pub request: Option<String>,
    /// All that the profile put into that request.
    pub supplied: String,
    /// Whose browser it was shown in.
    pub user: String,
    /// The parameters of the callback, decoded.
    pub params: Vec<(String, String)>,
    /// Of the last reply.
    pub status: u16,
    /// Whether a browser would take it for HTML.
    pub is_html: bool,
    /// Where each reply redirected to.
    pub locations: Vec<String>,
    pub cookies: String,
    /// The values of the other headers.
    pub head: String,
    /// Where the last reply redirects to, if the browser did not follow.
    pub leads_to: Option<String>,
    pub body: String,
    /// The body went on past the limit.
    pub is_cut: bool,
    /// True if a real browser ran the page's scripts, and the body is what they left.
    #[serde(default)]
    pub has_run: bool,
}

impl Page {
    pub fn is_error(&self) -> bool {
        self.status >= 400
    }

    /// Whether the page has scripts that matter, and the browser did not run them.
    pub fn needs_scripts(&self) -> bool {
        self.is_html && !self.has_run && ACTIVE_SCRIPT.is_match(&self.body)
    }

    /// Such as `the reply to POST /call`.
    pub fn title(&self) -> String {
        match &self.request {
            Some(request) => format!("the reply to {request}"),
            None => "the callback's page".into(),
        }
    }
}
