//! The live page. Its shell is the same on every stage; what it shows comes from [`View`].

mod connecting;
mod consent;
mod grants;
mod presets;
mod view;

use std::sync::LazyLock;

use authstage_report::html::STYLE;
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use consent::Consent;
pub use view::View;

const OWN_STYLE: &str = include_str!("live.css");
const SCRIPT: &str = concat!(
    include_str!("patch.js"),
    include_str!("reading.js"),
    include_str!("live.js")
);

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
            p #stopped .notice data-status="fail" role="alert" hidden {
                b { "The stage does not answer. " }
                "This is its last state. If you start " code { "scenario serve" } " again, open the new link that it prints."
            }
            form #unlock .card hidden {
                label for="key" { "Open the link that " code { "scenario serve" } " printed, or paste it here." }
                div.field { input #key type="password" autocomplete="off" required aria-describedby="key-error"; button { "Open" } }
                p #key-error .problem role="alert" {}
            }
            div #stage hidden {
                (top_bar())
                (controls())
                div.parts {
                    section #faults-part tabindex="-1" {
                        h2 { "Faults" }
                        fieldset.card { (fault_form()) div #faults {} }
                    }
                    div.column {
                        section #findings-part tabindex="-1" { div #findings {} }
                        section #traffic-part tabindex="-1" {
                            div.heading {
                                h2 { "Traffic" }
                                label { input #follow type="checkbox" checked autocomplete="off"; "Follow new requests" }
                            }
                            div #handshake {}
                            div #traffic .card tabindex="0" role="log" aria-live="off" aria-label="Traffic" {}
                        }
                    }
                    section #grants-part tabindex="-1" { h2 { "Grants" } div #grants {} }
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

fn top_bar() -> Markup {
    html! {
        div.bar {
            div.ways {
                nav aria-label="Parts of the page" {
                    a href="#faults-part" { "Faults" }
                    a href="#findings-part" { "Findings: " span #tally {} }
                    a href="#traffic-part" { "Traffic" }
                    a href="#grants-part" { "Grants" }
                }
                details { summary { "Connect a client" } div #connecting .card.advice {} }
            }
            fieldset.field {
                button data-method="POST" data-path="/reset" title="Puts the stage back as it started" { "Reset" }
                button #save .primary { "Save as scenario" }
            }
        }
    }
}

fn controls() -> Markup {
    html! {
        fieldset.controls {
            @for (path, label, tooltip) in CHANGES {
                button data-method="POST" data-path={ "/" (path) } title=(tooltip) { (label) }
            }
            form #clock .field {
                button title="Moves the servers' clock, not the client's" { "Advance clock" }
                input #seconds value="1h" required aria-label="Seconds, or a length of time such as 8h";
                button #sleep title="Suspends the machine: moves the client's clock too, and closes every connection" { "Sleep" }
            }
            button #mint title="Copies a new access token, made with no login" { "Mint a token" }
        }
    }
}

fn fault_form() -> Markup {
    html! {
        form #arm {
            select #preset aria-label="A fault to start from" {
                @for (label, fault) in presets::PRESETS { option value=(fault) { (label) } }
            }
            textarea #fault rows="4" spellcheck="false" autocapitalize="off" required
                aria-label="The fault, as TOML or JSON" aria-describedby="fault-error" {}
            p #fault-error .problem role="alert" {}
            div.field {
                button { "Arm fault" }
                button type="button" data-method="DELETE" data-path="/faults" { "Clear all" }
            }
        }
    }
}
