//! A reply that arrived whole, and after which the client went no further.

use authstage_wire::{Endpoint, Exchange, Reply};
use serde_json::Value;

use super::cause::Cause;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::record::{Ending, Stop};
use crate::traffic::{arrived_whole, refusal, reply_json, titled};

const STREAM_ADVICE: &str = "Use an SSE parser. An event needs no `event` field, lines end in LF, CR or CRLF and break anywhere, and the stream may stay open after the reply.";

/// What parsers are known to trip over, each with its rule.
type Oddity = (fn(&Value) -> bool, CauseRule, &'static str);
const ODDITIES: [Oddity; 8] = [
    (
        |json| {
            json.as_object()
                .is_some_and(|it| it.values().any(Value::is_null))
        },
        CauseRule::NullField,
        "a field that is null",
    ),
    (
        |json| json["expires_in"].is_string(),
        CauseRule::OddLifetime,
        "an `expires_in` that is a string",
    ),
    (
        |json| json["expires_in"].is_f64(),
        CauseRule::OddLifetime,
        "an `expires_in` with a fraction",
    ),
    (
        |json| json["expires_in"] == 0,
        CauseRule::OddLifetime,
        "an `expires_in` of zero",
    ),
    (
        |json| json["expires_in"].as_u64() > Some(i16::MAX as u64),
        CauseRule::OddLifetime,
        "a large `expires_in`",
    ),
    (
        |json| json["token_type"] == "bearer",
        CauseRule::Intolerant,
        "a `token_type` in lower case",
    ),
    (
        |json| json["issuer"].as_str().is_some_and(|it| it.ends_with('/')),
        CauseRule::MetadataMisread,
        "an `issuer` that ends in a slash",
    ),
    (
        |json| {
            json["client_id"].is_string()
                && json
                    .as_object()
                    .is_some_and(|it| it.values().any(|it| it == ""))
        },
        CauseRule::RegistrationMisread,
        "a field that is an empty string",
    ),
];

pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    // The stream, and what a client sends as it leaves, lead nowhere.
    let leads_on = |it: &&Exchange| match it.request.endpoint {
        Endpoint::Mcp => {
            it.request.method == "POST" && it.request.rpc() != Some("notifications/cancelled")
        }
        endpoint => endpoint != Endpoint::Revoke,
    };
    let last = symptom
        .in_step()
        .rfind(leads_on)
        .filter(|_| symptom.login.is_none())?;
    // Of several callers, the last to be heard from need not be the one that failed.
    if symptom.step.step().callers() > 1
        || !matches!(last.status(), Some(200 | 201))
        || !is_whole(last)
    {
        return None;
    }
    let (step, has_worked) = (symptom.step, symptom.has_worked);
    // A client that has never worked may be waiting for a browser or a key, which the profile gives it.
    let could_go_on = step.browsing.opened == 0 && (has_worked || step.ending.stop().is_none());
    let rule = match last.request.endpoint {
        Endpoint::AsMetadata if reply_json(last)["registration_endpoint"].is_null() => {
            return given_id_unused(symptom, last);
        }
        Endpoint::ResourceMetadata | Endpoint::AsMetadata if could_go_on => {
            CauseRule::MetadataMisread
        }
        Endpoint::Register if could_go_on && has_worked => CauseRule::RegistrationMisread,
        Endpoint::Token => CauseRule::TokenReplyMisread,
        Endpoint::Mcp if has_worked || is_not_profiles_fault(symptom, last) => {
            CauseRule::ReplyMisread
        }
        _ => return None,
    };
    of_odd_reply(last).or_else(|| {
        let is_stream = last.reply.as_ref().is_some_and(|it| is_event_stream(it));
        let form = if is_stream { ", an event stream," } else { "" };
        let then = if step.ending.stop().is_some() {
            "kept waiting"
        } else {
            "went no further"
        };
        let message = format!(
            "the reply to {}{form} arrived whole, but the client {then}",
            titled(last)
        );
        Some(Cause {
            advice: is_stream.then_some(STREAM_ADVICE),
            ..Cause::failure(rule, last, message)
        })
    })
}

pub(super) fn is_odd(exchange: &Exchange) -> bool {
    oddities(exchange).next().is_some()
}

/// The cause, if a reply that the client failed on has just one thing odd about it.
pub(super) fn of_odd_reply(exchange: &Exchange) -> Option<Cause> {
    let [(_, rule, what)] = oddities(exchange).collect::<Vec<_>>()[..] else {
        return None;
    };
    let message = format!(
        "the client did not take the reply to {}, which has {what}",
        titled(exchange)
    );
    Some(Cause::failure(rule, exchange, message))
}

fn oddities(exchange: &Exchange) -> impl Iterator<Item = Oddity> {
    let json = Some(exchange)
        .filter(|it| it.request.endpoint != Endpoint::Mcp)
        .map(reply_json);
    (ODDITIES.into_iter()).filter(move |(is_in, ..)| json.as_ref().is_some_and(is_in))
}

/// A fault may have spoilt a reply that was delivered.
fn is_whole(exchange: &Exchange) -> bool {
    match exchange.request.endpoint {
        Endpoint::Token => arrived_whole(exchange) && refusal(exchange).is_none(),
        Endpoint::Mcp => {
            // A stream may end before its answer, to be resumed.
            let bodies = exchange
                .reply
                .iter()
                .map(|it| &it.body[..])
                .chain([&exchange.streamed[..]]);
            let is_stream = exchange
                .reply
                .as_ref()
                .is_some_and(|it| is_event_stream(it));
            let has_answer = bodies
                .map(String::from_utf8_lossy)
                .any(|it| it.contains("\"jsonrpc\""));
            exchange.delivered && exchange.faults.is_empty() && (has_answer || !is_stream)
        }
        _ => exchange.delivered && reply_json(exchange).is_object(),
    }
}

/// A `call` command that names the wrong tool, or prints nothing, ends soon after a list or a call.
fn is_not_profiles_fault(symptom: Symptom<'_>, last: &Exchange) -> bool {
    match (&symptom.step.ending, last.request.rpc()) {
        (Ending::Stopped(stop), _) => matches!(stop, Stop::TimedOut(_) | Stop::OutOfPatience),
        (_, Some("tools/list")) => false,
        (ending, _) => matches!(ending, Ending::Failed(_)),
    }
}

fn given_id_unused(symptom: Symptom<'_>, metadata: &Exchange) -> Option<Cause> {
    let message =
        "the server offers no registration, and the client did not use the id that it was given";
    symptom
        .has_client_id()
        .then(|| Cause::failure(CauseRule::GivenIdUnused, metadata, message.into()))
}

fn is_event_stream(reply: &Reply) -> bool {
    let media_type = reply.headers.get("content-type");
    media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
}
