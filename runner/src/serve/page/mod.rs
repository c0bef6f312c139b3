//! The live page. Its shell is the same on every stage; what it shows comes from [`View`].

mod consent;
mod view;

use std::sync::LazyLock;

use authstage_report::html::STYLE;
use authstage_wire::{Endpoint, Fault, Hold, Moment, Pattern};
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::json;

pub use consent::Consent;
pub use view::View;

const OWN_STYLE: &str = include_str!("live.css");
const SCRIPT: &str = include_str!("live.js");

/// The path, label and tooltip of each control that takes no input.
#[rustfmt::skip]
const CHANGES: [(&str, &str, &str); 6] = [
    ("expire", "Expire tokens", "Every access token issued so far expires"),
    ("revoke", "Revoke grants", "Every access and refresh token is revoked"),
    ("forget-client", "Forget client", "Every dynamic registration is forgotten, with its grants"),
    ("expire-client-secret", "Expire client secret", "Every secret from dynamic registration expires"),
    ("end-session", "End session", "Every MCP session ends"),
    ("move-to-second-as", "Move to second AS", "The resource trusts only another authorization server"),
];

/// The page's Content-Security-Policy.
pub fn policy() -> String {
    static HASH: LazyLock<String> =
        LazyLock::new(|| STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes())));
    format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; \
         script-src 'sha256-{}'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
        *HASH
    )
}

fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) " · Authstage" }
                style { (PreEscaped(STYLE)) (PreEscaped(OWN_STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// The page with nothing of the stage in it.
pub fn shell() -> String {
    let body = html! {
        main.live {
            header.run {
                p.brand { "Authstage" }
                div.headline {
                    h1 #title { "Live stage" }
                    span #link .outcome data-status="skip" role="status" { "connecting" }
                }
                div #facts {}
            }
            form #unlock .card hidden {
                label for="key" { "Open the link that " code { "scenario serve" } " printed, or paste its control key." }
                div.field { input #key type="password" autocomplete="off" required; button { "Open" } }
            }
            div #stage hidden {
                (controls())
                div.evidence {
                    div.column {
                        section #findings {}
                        section {
                            h2 { "Traffic" }
                            div #traffic .card tabindex="0" role="log" aria-live="off" aria-label="Traffic" {}
                        }
                    }
                    div.column {
                        section { h2 { "Faults" } div.card { div #faults {} (fault_form()) } }
                        section { h2 { "Grants" } div #grants {} }
                    }
                }
            }
            p #toast role="status" {}
            dialog #saved .card aria-labelledby="saved-title" {
                h2 #saved-title { "Saved scenario" }
                p { "Replay it with " code { "scenario run saved.toml" } " and your client's options." }
                pre #toml tabindex="0" {}
                form.field method="dialog" {
                    a #download .primary download="saved.toml" { "Download saved.toml" }
                    button { "Close" }
                }
            }
        }
        script { (PreEscaped(SCRIPT)) }
    };
    document("Live stage", body)
}

fn controls() -> Markup {
    html! {
        div.controls {
            @for (path, label, tooltip) in CHANGES {
                button data-method="POST" data-path={ "/" (path) } title=(tooltip) { (label) }
            }
            form #clock .field {
                button title="Moves the servers' clock, not the client's" { "Advance clock" }
                input #seconds type="number" min="1" value="3600" required aria-label="Seconds";
                span.quiet { "s" }
            }
            button #mint title="Copies a new access token, made with no login" { "Mint a token" }
            span.apart {
                button data-method="POST" data-path="/reset" title="Puts the stage back as it started" { "Reset" }
                button #save .primary { "Save as scenario" }
            }
        }
    }
}

fn fault_form() -> Markup {
    html! {
        form #arm {
            select #preset aria-label="A fault to start from" {
                @for (label, fault) in presets() { option value=(json!(fault)) { (label) } }
            }
            textarea #fault rows="6" spellcheck="false" required aria-label="The fault, as JSON" {}
            div.field {
                button { "Arm fault" }
                button type="button" data-method="DELETE" data-path="/faults" { "Clear all" }
            }
        }
    }
}

#[rustfmt::skip]
fn presets() -> [(&'static str, Fault); 7] {
    let refresh = || Fault::on(Pattern::grant("refresh_token")).nth(1);
    let mcp = || Fault::on(Pattern::endpoint(Endpoint::Mcp));
    let hold = Some(Hold { at: Moment::After, ms: Some(10_000), ..Hold::default() });
    [
        ("503 on the next refresh", refresh().reply_json(503, json!({ "error": "temporarily_unavailable" }))),
        ("invalid_grant on the next refresh", refresh().reply_json(400, json!({ "error": "invalid_grant" }))),
        ("Lose the reply to the next refresh", refresh().hang_up(Moment::After)),
        ("Delay the next refresh by 10 s", Fault { hold, ..refresh() }),
        ("401 on the next tool call", Fault::on(Pattern::rpc("tools/call")).nth(1).reply(401)),
        ("401 on every MCP request", mcp().reply(401)),
        ("500 on the next MCP request", mcp().nth(1).reply(500)),
    ]
}
