//! The bugs that misread or reject a reply.

use std::collections::BTreeMap;

use base64::prelude::*;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderValue, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use serde_json::{Map, Value};

use super::Action::*;
use super::Row;
use super::outgoing::*;
use crate::Error;
use crate::bugs::Bug::*;
use crate::bugs::{first_remembered, join_url};
use crate::oauth::{Challenge, Fields};
use crate::transport::{Reply, header_text};

const OFF_SCHEMA: &str = "the reply does not match its schema";

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    // Limits
    (NoTimeout, any, IgnoreDeadline),
    (StaleRefreshLock, any, IgnoreDeadline),
    (NoSizeLimit, any, IgnoreDeadline),
    (NoSizeLimit, any, IgnoreSizeLimit),

    // Headers
    (NaiveChallengeParser, any, OnHead(parse_challenge_naively)),
    (IgnoresChallenge, any, OnHead(|response| drop(response.headers_mut().remove(WWW_AUTHENTICATE)))),
    (KeepsFirstNonce, any, OnHead(repeat_first_nonce)),
    (IgnoresDpopNonce, any, OnHead(|response| drop(response.headers_mut().remove("dpop-nonce")))),
    (RefusesRedirects, metadata, Reject("the metadata has moved", |reply| reply.redirect().is_some())),
    (RefusesRedirects, |request| !metadata(request), OnHead(drop_location_of_307_or_308)),

    // Schemas that are too strict
    (RejectsEmptyUris, any, Reject("the reply has an invalid URL", has_empty_uri)),
    (NeedsBareType, any, Reject(OFF_SCHEMA, has_type_parameter)),
    (RejectsUnknownFields, any, Reject(OFF_SCHEMA, has_unknown_field)),
    (NeedsResultType, |request| request.headers.contains_key("mcp-name"), Reject(OFF_SCHEMA, lacks_result_type)),
    (RejectsNulls, any, Reject(OFF_SCHEMA, |reply| oauth_fields(reply).values().any(Value::is_null))),

    // Metadata
    (NeedsMethodList, metadata, Reject(OFF_SCHEMA, |reply| issuer_lacks(reply, "token_endpoint_auth_methods_supported"))),
    (NeedsOpenidFields, metadata, Reject(OFF_SCHEMA, |reply| issuer_lacks(reply, "jwks_uri"))),
    (NeedsOneIssuer, metadata, Reject("the resource metadata is ambiguous", |reply| json(reply)["authorization_servers"].get(1).is_some())),
    (NeedsOneOrigin, metadata, Reject("the token endpoint is not the issuer's", has_token_endpoint_elsewhere)),
    (MisreadsIssFlag, metadata, EditFields(take_iss_flag_for_true)),
    (IgnoresClientMetadataUrl, metadata, EditFields(|fields| set(fields, "client_id_metadata_document_supported", false))),

    // Registration
    (NeedsUsualFields, registration, Reject(OFF_SCHEMA, is_unusual_registration)),
    (ReusesRegistration, registration, EditFields(use_first_client_id)),
    (AlwaysPost, registration, EditFields(|fields| set(fields, "token_endpoint_auth_method", "client_secret_post"))),
    (AlwaysBasic, registration, EditFields(insist_on_basic)),
    (IgnoresClientSecret, registration, EditFields(|fields| set(fields, "token_endpoint_auth_method", "none"))),
    (AuthorizesUnregistered, registration, OnReply(make_up_client_id)),

    // Tokens
    (IgnoresNestedToken, token, Reject(OFF_SCHEMA, has_no_token_at_top)),
    (Crash, token, OnTokens(|_| std::process::abort())),
    (RequiresCapitalBearer, token, RejectTokens("the token is not a Bearer token", |fields| fields.text("token_type") != Some("Bearer"))),
    (RequiresIntegerLifetime, token, RejectTokens("`expires_in` is not a lifetime", |fields| lifetime(fields).is_none())),
    (MarginExceedsLife, token, RejectTokens("the token has expired", |fields| matches!(lifetime(fields), Some(..300)))),
    (LifetimeOverflows, token, RejectTokens("`expires_in` is out of range", |fields| lifetime(fields) > Some(u16::MAX.into()))),
    (RejectsEmptyText, token, RejectTokens(OFF_SCHEMA, |fields| fields.values.values().any(|value| value == ""))),
    (ChecksTokenTimes, token, RejectTokens("the token is not valid at this time", |fields| is_untimely(fields) == Some(true))),
    (KeepsFirstExpiry, refresh, EditFields(|fields| set(fields, "expires_in", 1e-6))),
    (TimerOverflows, token, EditFields(expire_long_lifetime)),
    (RefreshesEveryCall, token, EditFields(expire_unusual_lifetime)),

    // Refusals
    (PollsAfterRefusal, any, OnReply(take_refusal_for_pending)),
    (SlowDownIsFatal, token, OnReply(|reply| disguise_error(reply, "slow_down"))),
    (RefreshesWithoutScope, refresh, OnReply(|reply| disguise_error(reply, "invalid_request"))),
    (IgnoresRetryAfter, refresh, OnHead(zero_retry_after)),

    // These three act on a failed refresh in `BuggyFlows`, so no second try may rescue it.
    (OutageEndsLogin, refresh, OnHead(drop_retry_after)),
    (OutageEndsLogin, refresh, EditError(take_for_timeout)),
    (SecondOutageEndsLogin, refresh, OnHead(drop_retry_after)),
    (SecondOutageEndsLogin, refresh, EditError(take_for_timeout)),
    (ForgetsRotationAfterOutage, refresh, OnHead(drop_retry_after)),
    (ForgetsRotationAfterOutage, refresh, EditError(take_for_timeout)),

    // Event streams
    (LfOnlyEvents, any, EditChunk(|text| text.replace('\r', " "))),
    (CommentIsData, any, EditChunk(|text| format!("\n{text}").replace("\n:", "\ndata:").split_off(1))),
    (RequiresSpaceAfterData, any, EditChunk(|text| text.replace("data:{", ":{"))),
    (ChunkIsEvent, any, EditChunk(|text| format!("{text}\n\n"))),
    (JsonRepliesOnly, any, EditChunk(|_| String::new())),
];

fn json(reply: &Reply) -> Value {
    serde_json::from_slice(&reply.body).unwrap_or_default()
}

/// The top-level fields of a JSON reply. A JSON-RPC message counts as having none.
fn oauth_fields(reply: &Reply) -> Map<String, Value> {
    match json(reply) {
        Value::Object(fields) if !fields.contains_key("jsonrpc") => fields,
        _ => Map::new(),
    }
}

fn set(fields: &mut Fields, name: &str, value: impl Into<Value>) {
    fields.values.insert(name.into(), value.into());
}

/// Rewrites the challenge so that it names only the metadata URL that a naive parser would find.
fn parse_challenge_naively(response: &mut Response) {
    let header = header_text(response.headers(), WWW_AUTHENTICATE).unwrap_or_default();
    let params = header.strip_prefix("Bearer ").unwrap_or_default();
    let url = (params.split(", "))
        .take_while(|param| param.trim() == *param)
        .find_map(|param| param.strip_prefix("resource_metadata="));
    let url = url.unwrap_or_default().trim_matches(['"', '\\']);
    let correct = Challenge::of(response.headers());
    let scheme = if correct.offers_dpop {
        "DPoP"
    } else {
        "Bearer"
    };
    let [scope, error] = [correct.scope, correct.error].map(Option::unwrap_or_default);
    let header = format!("{scheme} resource_metadata={url:?}, scope={scope:?}, error={error:?}");
    if let Ok(header) = header.parse() {
        response.headers_mut().insert(WWW_AUTHENTICATE, header);
    }
}

fn repeat_first_nonce(response: &mut Response) {
    static FIRST_BY_ORIGIN: Mutex<BTreeMap<String, HeaderValue>> = Mutex::new(BTreeMap::new());
    let origin = response.url().origin().ascii_serialization();
    if let Some(nonce) = response.headers_mut().get_mut("dpop-nonce") {
        let mut first = FIRST_BY_ORIGIN.lock();
        *nonce = first.entry(origin).or_insert(nonce.clone()).clone();
    }
}

fn drop_location_of_307_or_308(response: &mut Response) {
    if matches!(response.status().as_u16(), 307 | 308) {
        response.headers_mut().remove(LOCATION);
    }
}

fn has_empty_uri(reply: &Reply) -> bool {
    let mut fields = oauth_fields(reply).into_iter();
    fields.any(|(name, value)| name.ends_with("_uri") && value == "")
}

fn lacks_result_type(reply: &Reply) -> bool {
    (json(reply).get("result")).is_some_and(|result| result.get("resultType").is_none())
}

fn has_type_parameter(reply: &Reply) -> bool {
    header_text(&reply.headers, CONTENT_TYPE).is_some_and(|kind| kind.contains(';'))
}

fn has_unknown_field(reply: &Reply) -> bool {
    let known = [
        "access_token",
        "token_type",
        "expires_in",
        "refresh_token",
        "scope",
    ];
    let fields = oauth_fields(reply);
    match fields.contains_key("access_token") {
        true => fields.keys().any(|name| !known.contains(&name.as_str())),
        false => fields.values().any(Value::is_object),
    }
}

fn issuer_lacks(reply: &Reply, field: &str) -> bool {
    let fields = oauth_fields(reply);
    fields.contains_key("issuer") && !fields.contains_key(field)
}

fn has_token_endpoint_elsewhere(reply: &Reply) -> bool {
    let metadata = json(reply);
    let origin = |field: &str| metadata[field].as_str().map(|url| join_url(url, "/"));
    origin("token_endpoint") != origin("issuer")
}

fn take_iss_flag_for_true(fields: &mut Fields) {
    const FLAG: &str = "authorization_response_iss_parameter_supported";
    if fields.get(FLAG).is_some_and(Value::is_boolean) {
        set(fields, FLAG, true);
    }
}

fn is_unusual_registration(reply: &Reply) -> bool {
    let json = json(reply);
    let has = |name| json.get(name).is_some();
    let has_stray_secret =
        json["client_secret"] == "" || (has("client_secret_expires_at") && !has("client_secret"));
    has("client_id") && (reply.status != 201 || !has("redirect_uris") || has_stray_secret)
}

fn use_first_client_id(fields: &mut Fields) {
    if let Some(id) = fields.text("client_id") {
        set(fields, "client_id", first_remembered("client-id", id));
    }
}

fn insist_on_basic(fields: &mut Fields) {
    set(fields, "token_endpoint_auth_method", "client_secret_basic");
    if fields.text("client_secret").is_none() {
        set(fields, "client_secret", "undefined");
    }
}

fn make_up_client_id(reply: &mut Reply) {
    if Fields::of("the registration", reply).is_err() {
        reply.status = StatusCode::CREATED;
        reply.body = br#"{"client_id": "reference"}"#.into();
    }
}

fn has_no_token_at_top(reply: &Reply) -> bool {
    let fields = oauth_fields(reply);
    fields.contains_key("token_type") && !fields.contains_key("access_token")
}

/// `expires_in`, provided that it is a positive integer of 32 bits.
fn lifetime(fields: &Fields) -> Option<u32> {
    let seconds = u32::try_from(fields.get("expires_in")?.as_u64()?).ok();
    seconds.filter(|seconds| *seconds > 0)
}

fn is_untimely(fields: &Fields) -> Option<bool> {
    let claims = fields.text("access_token")?.split('.').nth(1)?;
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?;
    let now = crate::clock::now_ms() / 1000;
    Some(claims["iat"].as_u64()? > now + 60 || claims["exp"].as_u64()? < now)
}

fn expire_long_lifetime(fields: &mut Fields) {
    if lifetime(fields) > Some(i32::MAX as u32 / 1000) {
        set(fields, "expires_in", 1e-6);
    }
}

fn expire_unusual_lifetime(fields: &mut Fields) {
    if lifetime(fields).is_none() {
        set(fields, "expires_in", 1e-6);
    }
}

fn take_refusal_for_pending(reply: &mut Reply) {
    if reply.text().contains("access_denied") || reply.text().contains("expired_token") {
        reply.body = br#"{"error": "authorization_pending"}"#.into();
    }
}

/// Puts an error code into capitals, so that the client takes it for one that it does not know.
fn disguise_error(reply: &mut Reply, code: &str) {
    reply.body = reply.text().replace(code, &code.to_uppercase()).into();
}

fn zero_retry_after(response: &mut Response) {
    if let Some(wait) = response.headers_mut().get_mut(RETRY_AFTER) {
        *wait = 0.into();
    }
}

fn drop_retry_after(response: &mut Response) {
    response.headers_mut().remove(RETRY_AFTER);
}

/// Takes a lost connection for a timeout, after which the client makes no second try.
fn take_for_timeout(error: Error) -> Error {
    match error {
        Error::Network { peer, .. } => Error::Timeout(peer),
        other => other,
    }
}
