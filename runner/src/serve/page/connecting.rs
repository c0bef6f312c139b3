//! What a client needs in order to reach the stage.

use authstage_judge::live::recent;
use authstage_report::Trace;
use authstage_report::html::labelled;
use authstage_report::trace::{EntryKind, Role};
use authstage_sandbox::shell_line;
use authstage_wire::Certificate;
use maud::{Markup, html};

use crate::serve::LiveStage;

pub fn instructions(live: &LiveStage) -> Markup {
    html! {
        p { "This gives a shell all of the stage's variables:" }
        @let choice = live.control_url.get().map(|url| format!(" --control-url {}", shell_line(&[url])));
        pre { r#"eval "$(scenario ctl env"# (choice.unwrap_or_default()) r#")""# }
        (trust(live))
    }
}

/// Shows the pre-registered client's id. Its secret stays off the page, like every other secret.
pub fn client(live: &LiveStage) -> Markup {
    html! {
        @if let Some((id, secret)) = live.stage.pre_registered() {
            div { dt { "Client id" } dd { code { (labelled(&recent::redact(live.stage.ledger(), id))) } } }
            @if secret.is_some() {
                div { dt { "Client secret" } dd { "in " code { "$AUTHSTAGE_CLIENT_SECRET" } } }
            }
        }
    }
}

/// Advice on a failed handshake, until a later request gets through to that server.
pub fn failed_handshake(live: &LiveStage, trace: &Trace) -> Markup {
    let failure = trace
        .entries
        .iter()
        .rev()
        .find_map(|entry| match entry.kind {
            EntryKind::HandshakeFailed { party, .. } => Some((entry.seq, party)),
            _ => None,
        });
    let still_failing = failure.filter(|(seq, party)| {
        !(trace.exchanges()).any(|(entry, exchange)| entry.seq > *seq && exchange.party == *party)
    });
    let Some((_, party)) = still_failing else {
        return html! {};
    };
    let certificate = match party {
        Role::As => live.scenario.tls.auth,
        Role::Resource => live.scenario.tls.resource,
        _ => Certificate::Good,
    };
    html! {
        div.notice.advice data-status="warn" {
            p { b { "A TLS handshake with the " (party) " failed. " }
                @if certificate == Certificate::Good {
                    "The client, or your browser, may not trust this stage's CA."
                } @else {
                    "This scenario gives it a bad certificate, so a client is right to refuse it."
                }
            }
            @if certificate == Certificate::Good { (trust(live)) }
        }
    }
}

fn trust(live: &LiveStage) -> Markup {
    html! {
        @if let Some(trust) = live.trust.get() {
            p { "To trust the CA, paste into the client's shell, and start the client from there:" }
            pre { (trust.exports.join("\n")) }
            p {
                "A browser or a system store takes " code { (trust.ca_file.display()) } ". "
                code { "--cert-dir" } " keeps the CA between runs, and " code { "--http" } " needs none."
            }
        }
    }
}
