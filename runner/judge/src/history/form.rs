//! The form of a request as it travelled. Servers differ in what they make of one that is ill formed.

use authstage_wire::{Endpoint, Exchange, FORM};

use super::request::Request;
use crate::departure::{Departure, Kind};
use crate::traffic::is_consent;

/// What a program writes when it formats a value that is not there.
const MISSING_VALUES: [&str; 5] = ["undefined", "null", "None", "<nil>", "[object Object]"];
/// The parameters whose values are URLs.
const URL_PARAMS: [&str; 2] = ["redirect_uri", "resource"];
/// More than any OAuth request has parameters.
const MAX_PARAMS: usize = 20;
const WRONG_TYPE: &str = "wrong-content-type";

/// What is wrong, as [`Request::flaw`] takes it.
struct Flaw {
    mistake: String,
    detail: String,
}

impl Flaw {
    fn new(mistake: impl Into<String>, detail: String) -> Self {
        let mistake = mistake.into();
        Self { mistake, detail }
    }
}

/// Every flaw, since a baseline that knows of one must not hide the next.
pub(super) fn flaws_of(exchange: &Exchange, request: &Request) -> Vec<Departure> {
    let sent = &exchange.request;
    let (mut breaches, mut others) = (Vec::new(), Vec::new());
    match sent.endpoint {
        // A browser asks with OPTIONS before it posts.
        Endpoint::Token | Endpoint::Device | Endpoint::Revoke if sent.method == "POST" => {
            breaches = breaches_of_form(exchange);
            if sent.has_media_type(FORM) {
                others.extend(raw_character(exchange));
                others.extend(bad_values(exchange));
            }
        }
        Endpoint::Authorize if !is_consent(exchange) => others.extend(bad_values(exchange)),
        Endpoint::Register | Endpoint::Mcp if sent.json.is_some() => {
            others.extend(undeclared_json(exchange));
        }
        _ => {}
    }
    let kind_of_breach = match sent.endpoint {
        Endpoint::Token => Kind::MalformedTokenRequest,
        _ => Kind::BadlyFormed,
    };
    let breaches = breaches.into_iter().map(|flaw| (kind_of_breach, flaw));
    let flaws = breaches.chain(others.into_iter().map(|flaw| (Kind::BadlyFormed, flaw)));
    let flaws = flaws.map(|(kind, flaw)| request.flaw(kind, &flaw.mistake, &flaw.detail).proved());
    flaws.collect()
}

fn breaches_of_form(exchange: &Exchange) -> Vec<Flaw> {
    let sent = &exchange.request;
    if !sent.has_media_type(FORM) {
        let media_type = sent.header("content-type").unwrap_or("missing");
        let detail = format!("Content-Type is {media_type}, and not {FORM}");
        return vec![Flaw::new(WRONG_TYPE, detail)];
    }
    let flaw = |name| {
        Flaw::new(
            format!("repeated-{name}"),
            format!("`{name}` is given twice"),
        )
    };
    sent.repeated_params().take(MAX_PARAMS).map(flaw).collect()
}

/// Decoders agree on the punctuation of a URL, so only what no encoder leaves in a form counts.
fn raw_character(exchange: &Exchange) -> Option<Flaw> {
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
    let shown = byte.escape_ascii();
    let detail = format!("the form has a `{shown}` that is not percent-encoded");
    Some(Flaw::new("unencoded-form", detail))
}

fn bad_values(exchange: &Exchange) -> impl Iterator<Item = Flaw> {
    let flaws = exchange.request.params.iter().filter_map(|(name, value)| {
        let is_encoded = || value.to_lowercase().contains("%3a%2f%2f") && !value.contains("://");
        if MISSING_VALUES.contains(&value.as_str()) {
            let detail = format!("`{name}` is the word `{value}`");
            Some(Flaw::new(format!("undefined-{name}"), detail))
        } else if URL_PARAMS.contains(&name.as_str()) && is_encoded() {
            let detail = format!("`{name}` is percent-encoded twice");
            Some(Flaw::new(format!("twice-encoded-{name}"), detail))
        } else {
            None
        }
    });
    flaws.take(MAX_PARAMS)
}

fn undeclared_json(exchange: &Exchange) -> Option<Flaw> {
    let sent = &exchange.request;
    let media_type = sent.header("content-type").unwrap_or("missing");
    let detail = || format!("the body is JSON, but Content-Type is {media_type}");
    (!sent.has_media_type("application/json")).then(|| Flaw::new(WRONG_TYPE, detail()))
}
