//! Follows the chain of a login and a call through the evidence, to the first link that broke.

use authstage_leak_scan::Redacted;
use authstage_scenarios::model::StepKind;
use authstage_wire::{Effect, Endpoint, EventKind, Exchange, Party};

use crate::evidence::Evidence;
use crate::record::{Ending, Page, RunRecord, ServiceTrouble, Verb};
use crate::traffic::{receipts, reply_json};

pub(crate) const START_ADVICE: &str = "`start` must exit 0 once the daemon is up, or stay in the foreground and print what `ready` names. Its output should say why it does not.";

/// The links, in the order that a client passes them.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
pub enum Link {
    #[strum(to_string = "the client starts")]
    Start,
    #[strum(to_string = "it connects to the stage")]
    Connect,
    #[strum(to_string = "it trusts the stage's CA")]
    Trust,
    #[strum(to_string = "it finds the authorization server")]
    Discover,
    #[strum(to_string = "it opens the browser")]
    Browser,
    #[strum(to_string = "its callback answers")]
    Callback,
    #[strum(to_string = "it gets a token")]
    Token,
    #[strum(to_string = "it reaches the server with the token")]
    Serve,
    #[strum(to_string = "it shows the tool's reply")]
    Reply,
}

/// The link that broke, what was seen, and what to change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnosis {
    pub link: Link,
    pub seen: Redacted,
    pub advice: &'static str,
}

/// None if the client got through every step that was taken.
pub fn diagnose(run: &RunRecord) -> Option<Diagnosis> {
    diagnose_evidence(&Evidence::of(run))
}

pub(crate) fn diagnose_evidence(evidence: &Evidence<'_>) -> Option<Diagnosis> {
    let broke = |link, seen: &str, advice| {
        Some(Diagnosis {
            link,
            seen: evidence.run.secrets.redact(seen),
            advice,
        })
    };
    if let Some(cause) = &evidence.run.unprepared {
        return broke(
            Link::Start,
            cause,
            "Mend the `prepare` command, or write the client's config with `[files]`.",
        );
    }
    let failed = evidence.first_failure()?;
    if failed.start_failed {
        return broke(
            Link::Start,
            failed.failure.as_deref().unwrap_or_default(),
            START_ADVICE,
        );
    }
    if failed.service == Some(ServiceTrouble::NeverReady) {
        return broke(
            Link::Start,
            "the service never became ready",
            "It must stay in the foreground, listen on `{{port}}` on loopback, and print what `ready` names. Its output should say why it does not.",
        );
    }
    if failed.service == Some(ServiceTrouble::Ended) && evidence.exchanges.is_empty() {
        return broke(
            Link::Connect,
            "the service ended before it had sent the stage anything",
            "Its output should say why.",
        );
    }
    if let Some(awaited) = failed
        .awaited
        .as_ref()
        .filter(|_| evidence.exchanges.is_empty())
    {
        return broke(
            Link::Connect,
            &format!("the runner was still waiting for {awaited}"),
            "Compare what the profile expects with what the client showed. A reply must come to an end, and a pattern must match.",
        );
    }
    if failed.kind() == StepKind::Setup
        && !evidence
            .exchanges
            .iter()
            .any(|it| it.step == Some(failed.position))
    {
        return broke(
            Link::Start,
            failed.failure.as_deref().unwrap_or_default(),
            "`setup` must write the entry `{{server}}` into the file that `extension.config` names. If its URL is compiled in, give that as `url`.",
        );
    }
    let asked = |endpoint| {
        evidence
            .exchanges
            .iter()
            .any(|exchange| exchange.request.endpoint == endpoint)
    };
    let refusal = evidence
        .exchanges
        .iter()
        .rev()
        .filter(|exchange| exchange.request.party != Party::Resource)
        .find_map(|exchange| {
            exchange.effects.iter().find_map(|effect| match effect {
                Effect::Refused { error, detail, .. } => Some(format!(
                    "the {} endpoint refused it with {error}: {detail}",
                    exchange.request.endpoint
                )),
                _ => None,
            })
        });
    let bad_handshake = evidence.run.events.iter().find_map(|event| {
        let EventKind::HandshakeFailed { party, reason } = &event.kind else {
            return None;
        };
        // One part of a client may trust the CA, and the next not.
        let mut later = evidence.exchanges.iter().filter(|it| it.seq > event.seq);
        later.all(|it| it.request.party != *party).then_some(reason)
    });
    let browsing = &failed.browsing;

    if evidence.got_token() {
        // A bridge is asked for the call by the engine, so no profile can have got that wrong.
        let is_bridge = evidence
            .run
            .commands
            .iter()
            .any(|it| it.verb == Verb::Bridge);
        if failed.kind() != StepKind::Call {
            None
        } else if is_bridge {
            broke(
                Link::Serve,
                "the bridge had a token, but the call did not go through",
                "The trace and the bridge's output should say why.",
            )
        } else if evidence.exchanges.iter().any(|exchange| {
            exchange.step == Some(failed.position) && receipts(exchange).next().is_some()
        }) {
            broke(
                Link::Reply,
                "the tool ran, but its receipt is not in the client's output",
                match browsing
                    .pages
                    .last()
                    .is_some_and(|it| it.leads_to.is_some())
                {
                    true => {
                        "`http` follows no redirect. Make `call` a list, and `open` the page of the result after it."
                    }
                    false => "Make the `call` command print the tool's reply.",
                },
            )
        } else {
            broke(
                Link::Serve,
                "the client had a token, but the call did not go through",
                "Check that `call` uses `{{tool}}` and `{{args}}`, and the same server and store as `login`.",
            )
        }
    } else if evidence.run.commands.is_empty() && !evidence.run.is_web {
        broke(
            Link::Start,
            failed.failure.as_deref().unwrap_or_default(),
            "Check the program's path, and that it is executable.",
        )
    } else if let Some(reason) = bad_handshake {
        let advice = "The CA is offered in SSL_CERT_FILE, NODE_EXTRA_CA_CERTS and the like. Give the client `{{ca}}` in its own setting, or use `--ca-cert` or `--http`.";
        broke(
            Link::Trust,
            &format!("the CA is not trusted: the TLS handshake failed ({reason})"),
            advice,
        )
    } else if evidence.run.is_web && evidence.exchanges.is_empty() {
        broke(
            Link::Connect,
            &format!(
                "the application sent the stage nothing: {}",
                failed.complaint().unwrap_or("its reply led nowhere".into())
            ),
            "`login` must lead to the authorization URL. It may lack a sign-in before it, or the server's `{{url}}`.",
        )
    } else if evidence.exchanges.is_empty() && matches!(failed.ending, Ending::Failed(_)) {
        broke(
            Link::Connect,
            "no connection reached the stage",
            "The client gave up before it sent anything, and its output should say why. If it lacks the server's address, give it `{{url}}`; if that is compiled in, name it with `--url`.",
        )
    } else if evidence.exchanges.iter().all(|it| {
        it.request.party != Party::Resource
            && matches!(
                it.request.endpoint,
                Endpoint::Unknown | Endpoint::AsMetadata
            )
    }) {
        broke(
            Link::Connect,
            if evidence.exchanges.is_empty() {
                "no connection reached the stage"
            } else {
                "no request reached the MCP server"
            },
            "Give the client the server's address: `{{url}}` in the command, in `[env]` or in `[files]`.",
        )
    } else if let Some(refusal) = refusal {
        let link = if asked(Endpoint::Token) {
            Link::Token
        } else {
            Link::Browser
        };
        broke(
            link,
            &refusal,
            "The trace shows the request that was refused.",
        )
    } else if asked(Endpoint::Token) {
        broke(
            Link::Token,
            "the client asked for a token, but none reached it",
            "The trace shows the reply, or that the client hung up before it came.",
        )
    } else if evidence.run.is_web
        && browsing.callback_reached
        && browsing.pages.last().is_some_and(Page::is_error)
    {
        broke(
            Link::Callback,
            "the application answered its callback with an error",
            "Its reply should say why. If it finds no session, see that its redirect URI has the host that `login` opens: cookies for `localhost` are not sent to 127.0.0.1.",
        )
    } else if browsing.callback_reached {
        broke(
            Link::Token,
            "the callback was answered, but the client got no token",
            "The client's output should say why it did not redeem the code.",
        )
    } else if browsing.callback_port.is_some() {
        broke(
            Link::Callback,
            "the callback was never answered",
            "The client must listen at its redirect URI, on loopback, while the browser is open.",
        )
    } else if evidence
        .exchanges
        .last()
        .is_some_and(offers_no_registration)
    {
        broke(
            Link::Discover,
            "the authorization server offers no registration, and the client went no further",
            "Give the client `{{client_id}}`, and add `pre-registered` to its `features`.",
        )
    } else if evidence
        .exchanges
        .iter()
        .all(|it| it.request.endpoint == Endpoint::Mcp && it.status() != Some(401))
    {
        broke(
            Link::Discover,
            "nothing that the client sent got a 401, and it did not look for the metadata by itself",
            "Have `login` send a request that the server protects, such as a tool call.",
        )
    } else if evidence.exchanges.iter().any(|exchange| {
        exchange.request.party != Party::Resource
            || exchange.request.endpoint == Endpoint::AsMetadata
    }) {
        let of_web = "Have `login` lead to the authorization URL: by a redirect, in its reply, or by a `capture` and an `open`.";
        let advice = "Have the client run $BROWSER or xdg-open, or print the URL on one line. If it needs a terminal or a key press, set `pty` and `answers`, or a `script`.";
        let advice = if evidence.run.is_web { of_web } else { advice };
        broke(Link::Browser, "the browser was never opened", advice)
    } else {
        broke(
            Link::Discover,
            "the client did not follow the 401 to the authorization server",
            "Turn OAuth on in the client; it may need a flag or a `login` command.",
        )
    }
}

fn offers_no_registration(exchange: &Exchange) -> bool {
    let metadata = reply_json(exchange);
    metadata["token_endpoint"].is_string() && metadata["registration_endpoint"].is_null()
}
