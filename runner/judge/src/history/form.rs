//! The form of a request as it travelled. Servers differ in what they make of one that is ill formed.

use authstage_wire::{Endpoint, Exchange, FORM};

use super::request::Request;
use crate::departure::{Departure, Kind};
use crate::traffic::is_consent;

/// What a program writes when it formats a value that is not there.
const MISSING_VALUES: [&str; 5] = ["undefined", "null", "None", "<nil>", "[object Object]"];
/// The parameters whose values are URLs.
const URL_PARAMS: [&str; 2] = ["redirect_uri", "resource"];

pub(super) fn flaw_of(exchange: &Exchange, request: &Request) -> Option<Departure> {
    let sent = &exchange.request;
    let (kind, flaw) = match sent.endpoint {
        // A browser asks with OPTIONS before it posts.
        Endpoint::Token | Endpoint::Device | Endpoint::Revoke if sent.method == "POST" => {
            match breach_of_form(exchange) {
                Some(flaw) if sent.endpoint == Endpoint::Token => {
                    (Kind::MalformedTokenRequest, flaw)
                }
                breach => (
                    Kind::BadlyFormed,
                    (breach.or_else(|| raw_character(exchange))).or_else(|| bad_value(exchange))?,
                ),
            }
        }
        Endpoint::Authorize if !is_consent(exchange) => (Kind::BadlyFormed, bad_value(exchange)?),
        Endpoint::Register | Endpoint::Mcp if sent.json.is_some() => {
            (Kind::BadlyFormed, undeclared_json(exchange)?)
        }
        _ => return None,
    };
    let message = format!("in {}, {flaw}", request.title);
    Some(request.departure(kind, message).proved())
}

fn breach_of_form(exchange: &Exchange) -> Option<String> {
    let sent = &exchange.request;
    if !sent.has_media_type(FORM) {
        let media_type = sent.header("content-type").unwrap_or("missing");
        return Some(format!("Content-Type is {media_type}, and not {FORM}"));
    }
    sent.repeated_param()
        .map(|name| format!("`{name}` is given twice"))
}

/// Decoders agree on the punctuation of a URL, so only what no encoder leaves in a form counts.
fn raw_character(exchange: &Exchange) -> Option<String> {
    let body = &exchange.request.body;
    let starts_escape = |index: usize| {
        // The journal may have cut the body inside an escape.
        let digits = body.get(index + 1..index + 3);
        digits.is_none_or(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    let is_raw = |&(index, byte): &(usize, &u8)| match byte {
        b'%' => !starts_escape(index),
        other => !other.is_ascii_graphic(),
    };
    let (_, byte) = body.iter().enumerate().find(is_raw)?;
    Some(format!(
        "the form has a `{}` that is not percent-encoded",
        byte.escape_ascii()
    ))
}

fn bad_value(exchange: &Exchange) -> Option<String> {
    exchange.request.params.iter().find_map(|(name, value)| {
        let is_encoded = || value.to_lowercase().contains("%3a%2f%2f") && !value.contains("://");
        if MISSING_VALUES.contains(&value.as_str()) {
            Some(format!("`{name}` is the word `{value}`"))
        } else if URL_PARAMS.contains(&name.as_str()) && is_encoded() {
            Some(format!("`{name}` is percent-encoded twice"))
        } else {
            None
        }
    })
}

fn undeclared_json(exchange: &Exchange) -> Option<String> {
    let sent = &exchange.request;
    let media_type = sent.header("content-type").unwrap_or("missing");
    (!sent.has_media_type("application/json"))
        .then(|| format!("the body is JSON, but Content-Type is {media_type}"))
}
