//! Bugs in how replies are read.

use std::borrow::Cow;

use reqwest::header::{CONTENT_TYPE, HeaderMap, WWW_AUTHENTICATE};
use serde_json::{Map, Value};

use super::{Bug, Fault, active, leaks};
use crate::http::{Reply, header_text};
use crate::oauth::Challenge;
use crate::{Error, Result};

const TOKEN_FIELDS: [&str; 5] = [
    "access_token",
    "token_type",
    "expires_in",
    "refresh_token",
    "scope",
];

pub fn size_limit(limit: usize) -> usize {
    if Fault::NoSizeLimit.is_on() {
        usize::MAX
    } else {
        limit
    }
}

pub fn misread(mut reply: Reply) -> Result<Reply> {
    leaks::spill_reply(&reply);
    if Bug::RejectsEmptyUris.is_on() && has_empty_uri(&reply) {
        return Err(Error::Invalid("the reply has an invalid URL".into()));
    }
    let says = |text: &str| String::from_utf8_lossy(&reply.body).contains(text);
    let lacks = |field| says("\"issuer\"") && !says(field);
    let has_parameter =
        header_text(&reply.headers, CONTENT_TYPE).is_some_and(|it| it.contains(';'));
    if (Bug::NeedsUsualFields.is_on() && is_unusual_registration(&reply))
        || (Bug::NeedsMethodList.is_on() && lacks("token_endpoint_auth_methods_supported"))
        || (Bug::NeedsOpenidFields.is_on() && lacks("jwks_uri"))
        || (Bug::NeedsBareType.is_on() && has_parameter)
    {
        return Err(Error::Invalid("the reply does not match its schema".into()));
    }
    let Some(fault) = active() else {
        return Ok(reply);
    };
    let fields: Map<String, Value> = serde_json::from_slice(&reply.body).unwrap_or_default();
    let has = |name| fields.contains_key(name);
    let is_rejected = match fault {
        _ if has("jsonrpc") => false,
        Fault::RejectsUnknownFields if has("access_token") => {
            fields.keys().any(|name| !TOKEN_FIELDS.contains(&&**name))
        }
        Fault::RejectsUnknownFields => fields.values().any(Value::is_object),
        Fault::RejectsNulls => fields.values().any(Value::is_null),
        Fault::IgnoresNestedToken => has("token_type") && !has("access_token"),
        _ => false,
    };
    if is_rejected {
        return Err(Error::Invalid("the reply does not match its schema".into()));
    }

    if fault == Fault::PollsAfterRefusal && (says("access_denied") || says("expired_token")) {
        reply.body = br#"{"error": "authorization_pending"}"#.into();
    }
    Ok(reply)
}

fn has_empty_uri(reply: &Reply) -> bool {
    let fields: Map<String, Value> = serde_json::from_slice(&reply.body).unwrap_or_default();
    fields
        .iter()
        .any(|(name, value)| name.ends_with("_uri") && value == "")
}

fn is_unusual_registration(reply: &Reply) -> bool {
    let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let has = |name| json.get(name).is_some();
    let has_stray_secret =
        json["client_secret"] == "" || (has("client_secret_expires_at") && !has("client_secret"));
    has("client_id") && (reply.status != 201 || !has("redirect_uris") || has_stray_secret)
}

pub fn misread_challenge(challenge: Challenge, headers: &HeaderMap) -> Challenge {
    match active() {
        Some(Fault::IgnoresChallenge) => Challenge::default(),
        Some(Fault::NaiveChallengeParser) => {
            let header = header_text(headers, WWW_AUTHENTICATE)
                .and_then(|text| text.strip_prefix("Bearer "));
            let mut params = header
                .unwrap_or_default()
                .split(", ")
                .take_while(|param| param.trim() == *param);
            let url = params.find_map(|param| param.strip_prefix("resource_metadata="));
            Challenge {
                resource_metadata: url.map(|url| url.trim_matches(['"', '\\']).to_owned()),
                ..challenge
            }
        }
        _ => challenge,
    }
}

pub fn misread_chunk(chunk: &[u8]) -> Cow<'_, [u8]> {
    let text = || String::from_utf8_lossy(chunk);
    let misread = match active() {
        Some(Fault::JsonRepliesOnly) => String::new(),
        Some(Fault::LfOnlyEvents) => text().replace('\r', " "),
        Some(Fault::ChunkIsEvent) => format!("{}\n\n", text()),
        Some(Fault::CommentIsData) => format!("\n{}", text())
            .replace("\n:", "\ndata:")
            .split_off(1),
        Some(Fault::RequiresSpaceAfterData) => text().replace("data:{", ":{"),
        _ => return chunk.into(),
    };
    misread.into_bytes().into()
}

pub fn misread_event(data: String) -> String {
    match active() {
        Some(Fault::FirstDataLineOnly) => data.lines().next().unwrap_or_default().to_owned(),
        Some(Fault::ParsesEmptyEvents) if data.is_empty() => "undefined".into(),
        _ => data,
    }
}
