//! The page that asks the user, under `--consent manual`.

use authstage_fake_as::{ConsentPage, PendingConsent, SUBMIT_ONCE};
use authstage_report::html::labelled;
use authstage_wire::Ledger;
use maud::{PreEscaped, html};

use authstage_judge::live::recent;

/// The buttons must stay within reach, whatever a client sends.
const MAX_TEXT: usize = 200;
const MAX_SCOPES: usize = 30;

/// Draws the page, with this ledger's secrets redacted from what the client wrote.
pub struct Consent(pub Ledger);

impl ConsentPage for Consent {
    fn render(&self, pending: &PendingConsent) -> String {
        let all = serde_json::json!(pending).to_string();
        let secrets = recent::for_text(&self.0, all.as_bytes());
        let text = |text: &str| {
            let start = secrets.scanner().excerpt(text.as_bytes(), 0..MAX_TEXT);
            html! { (labelled(&start)) @if text.len() > MAX_TEXT { "…" } }
        };
        let name = pending
            .client_name
            .as_deref()
            .filter(|name| !name.trim().is_empty());
        let unshown = pending.scopes.len().saturating_sub(MAX_SCOPES);
        let body = html! {
            main.consent {
                p.brand { "Authstage " span { "· a fake authorization server" } }
                form.card method="post" action=(pending.action) {
                    h1 { bdi { (text(name.unwrap_or("A client"))) } " asks for access" }
                    dl {
                        @if let Some(resource) = &pending.resource { dt { "Resource" } dd { code { (text(resource)) } } }
                        dt { "Scopes" }
                        dd.scopes {
                            @for scope in pending.scopes.iter().take(MAX_SCOPES) { code { (text(scope)) } }
                            @if pending.scopes.is_empty() { span.quiet { "none" } }
                            @if unshown > 0 { span.quiet { "and " (unshown) " more" } }
                        }
                        dt { "Client id" } dd { code { (text(&pending.client_id)) } }
                        dt { "Returns to" } dd { code { (text(&pending.redirect_uri)) } }
                    }
                    input type="hidden" name="ticket" value=(pending.ticket);
                    div.choices {
                        button.primary name="decision" value="approve" { "Approve" }
                        button name="decision" value="deny" { "Deny" }
                    }
                    div.trick {
                        button name="decision" value="wrong-state" { "Approve with a wrong state" }
                        p.quiet { "Sends a good code with a " code { "state" } " that the client never sent. The client should not redeem it." }
                    }
                }
            }
            script { (PreEscaped(SUBMIT_ONCE)) }
        };
        super::document("Consent", body)
    }
}
