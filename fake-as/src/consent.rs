//! Manual consent: a page asks, and the answer comes later.

use std::sync::Arc;

use authstage_wire::{Actor, Notes, Request, Response, random_text};

use crate::consent_page::{ConsentPage, Decision, POLICY, PendingConsent, plain_page};
use crate::params::required;
use crate::refusal::Refusal;
use crate::routes::Route;
use crate::server::AuthServer;
use crate::store::Authorization;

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
        Some(self.redirect_with_decision(asked, decision, notes))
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
