//! The bugs that alter a request.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use reqwest::Response;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde_json::json;
use url::Url;

use super::Action::*;
use super::Row;
use super::outgoing::*;
use crate::bugs::Bug::*;
use crate::bugs::{LAST_LOGIN, browser};
use crate::encoding::form_encode;
use crate::mcp::{SESSION_HEADER, VERSION_HEADER, rpc};
use crate::oauth::client_assertion;

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    // The HTTP client
    (TrustsAnyCertificate, any, Configure(|client| client.tls_danger_accept_invalid_certs(true))),
    (GzipUndecoded, any, Configure(|client| client.no_gzip())),
    (GzipUndecoded, any, EditRequest(|request| request.set_header("accept-encoding", "gzip"))),
    (NoUserAgent, any, EditRequest(|request| request.drop_header("user-agent"))),
    (HeaderEverywhere, any, EditRequest(add_configured_headers)),

    // Registration
    (RegistersAsWeb, registration, EditRequest(|request| request.json["application_type"] = json!("web"))),
    (NoApplicationType, registration, EditRequest(|request| request.drop_field("", "application_type"))),
    (RegistersWithoutScope, registration, EditRequest(|request| request.drop_field("", "scope"))),
    (NoRefreshGrant, registration, EditRequest(|request| request.json["grant_types"] = json!(["authorization_code"]))),
    (RegistersOnlyRefresh, registration, EditRequest(|request| request.json["grant_types"] = json!(["refresh_token"]))),
    (RegistersLocalhost, registration, EditRequest(|request| request.json["redirect_uris"] = json!(["http://localhost/callback"]))),
    (RegistersWithoutPort, registration, EditRequest(drop_redirect_port)),
    (AlwaysBasic, registration, EditRequest(ask_for_basic)),
    (SendsIdBesideBasic, registration, EditRequest(ask_for_basic)),

    // Client authentication
    (SecretInBody, any, EditRequest(move_configured_secret_to_form)),
    (AssertionForEndpoint, any, EditRequest(address_assertion_to_endpoint)),
    (RefreshesWithoutSecret, refresh, EditRequest(drop_authentication)),
    (AddsBasicToPost, any, EditRequest(copy_form_to_basic)),
    (SendsIdBesideBasic, grant, EditRequest(copy_basic_id_to_form)),
    (SendsSecretTwice, grant, EditRequest(copy_basic_to_form)),
    (UnencodedBasic, any, EditRequest(decode_basic)),

    // Token requests
    (ShortVerifier, code_exchange, EditRequest(swap_verifier)),
    (FixedVerifier, code_exchange, EditRequest(swap_verifier)),
    (DowngradesPkce, code_exchange, EditRequest(swap_verifier)),
    (VerifierInPage, code_exchange, EditRequest(swap_verifier)),
    (SharedVerifier, code_exchange, EditRequest(|request| request.replace_param("code_verifier", browser::verifier_on_disk().expose()))),
    (NoPkce, code_exchange, EditRequest(|request| request.drop_param("code_verifier"))),
    (ExchangesWithoutRedirect, code_exchange, EditRequest(|request| drop_unless_secret_in_form(request, "redirect_uri"))),
    (RefreshesWithoutId, refresh, EditRequest(|request| drop_unless_secret_in_form(request, "client_id"))),
    (RefreshesWithAllScopes, refresh, EditRequest(add_requested_scopes)),
    (NoResource, grant, EditRequest(|request| request.drop_param("resource"))),
    (NoResourceOnRefresh, refresh, EditRequest(|request| request.drop_param("resource"))),
    (ExchangesWithoutResource, id_token_exchange, EditRequest(|request| request.drop_param("resource"))),
    (SendsUndefined, code_exchange, EditRequest(|request| request.add_param("state", "undefined"))),
    (RepeatsParameter, grant, EditRequest(repeat_client_id)),
    (ReplacesEndpointQuery, grant, EditRequest(|request| request.url.set_query(None))),
    (DpopOnlyAtLogin, |request| !code_exchange(request), EditRequest(|request| request.drop_header("dpop"))),

    // Tokens in the wrong place
    (BearerOnRefresh, refresh, EditRequest(add_access_token)),
    (TokenInQuery, any, EditRequest(copy_bearer_to_query)),
    (RevokesInQuery, any, EditRequest(copy_revoked_token_to_query)),

    // MCP headers
    (NarrowAccept, any, EditRequest(|request| request.set_header("accept", "application/json"))),
    (NarrowAcceptInHandshake, handshake, EditRequest(|request| request.set_header("accept", "application/json"))),
    (NoLastEventId, any, EditRequest(|request| request.drop_header("last-event-id"))),
    (NoMethodHeader, tool_call, EditRequest(|request| request.drop_header("mcp-method"))),
    (NameNotWrapped, tool_call, EditRequest(unwrap_name)),
    (NoParamHeaders, tool_call, EditRequest(|request| request.drop_header("mcp-param-text"))),
    (NewestVersionHeader, in_session, EditRequest(|request| request.set_header(VERSION_HEADER, rpc::NEWEST_HANDSHAKE))),
    (NoVersionHeader, in_session, EditRequest(|request| request.drop_header(VERSION_HEADER))),
    (OneSessionForAll, in_session, EditRequest(use_first_session)),
    (InitializesWithDeadId, any, EditRequest(keep_last_session)),
    (NoSessionHeader, any, EditRequest(|request| request.drop_header(SESSION_HEADER))),
    (NoBearerOnDelete, session_end, EditRequest(|request| request.drop_header("authorization"))),

    // MCP messages
    (BareInitialize, handshake, EditRequest(|request| request.drop_field("/params", "capabilities"))),
    (BareInitialize, handshake, EditRequest(|request| request.drop_field("/params", "clientInfo"))),
    (NoInitialized, initialized, EditRequest(|request| request.json["method"] = json!("initialized"))),
    (NeverListsTools, tool_list, EditRequest(|request| request.json["method"] = json!("ping"))),
    (NoClientInfo, any, EditRequest(|request| request.drop_field("/params/_meta", "io.modelcontextprotocol/clientInfo"))),
    (DropsRequestState, any, EditRequest(|request| request.drop_field("/params", "requestState"))),
    (ResendLosesArguments, tool_call, OnHead(note_refused_call)),
    (ResendLosesArguments, tool_call, EditRequest(blank_text_after_refusal)),
];

fn add_configured_headers(request: &mut Outgoing) {
    for (name, value) in &request.settings.headers {
        request.headers.entry(name).or_insert(value.clone());
    }
}

fn drop_redirect_port(request: &mut Outgoing) {
    if let Some(uri) = request.json.pointer_mut("/redirect_uris/0")
        && let Some(Ok(mut url)) = uri.as_str().map(Url::parse)
        && url.set_port(None).is_ok()
    {
        *uri = url.as_str().into();
    }
}

fn ask_for_basic(request: &mut Outgoing) {
    request.json["token_endpoint_auth_method"] = json!("client_secret_basic");
}

fn move_configured_secret_to_form(request: &mut Outgoing) {
    let configured = &request.settings.credentials.client_id;
    if request
        .basic()
        .is_some_and(|(id, _)| Some(id) == *configured)
    {
        copy_basic_to_form(request);
        request.drop_header("authorization");
    }
}

fn address_assertion_to_endpoint(request: &mut Outgoing) {
    let credentials = &request.settings.credentials;
    if let Some(id) = request.param("client_id")
        && let Ok(assertion) = client_assertion(credentials, id, request.url.as_str())
    {
        request.replace_param("client_assertion", assertion.expose());
    }
}

fn drop_authentication(request: &mut Outgoing) {
    copy_basic_id_to_form(request);
    request.drop_header("authorization");
    for name in ["client_secret", "client_assertion", "client_assertion_type"] {
        request.drop_param(name);
    }
}

fn copy_form_to_basic(request: &mut Outgoing) {
    if let (Some(id), Some(secret)) = (request.param("client_id"), request.param("client_secret")) {
        request.set_basic(&form_encode(id), &form_encode(secret));
    }
}

fn copy_basic_id_to_form(request: &mut Outgoing) {
    if let (Some((id, _)), None) = (request.basic(), request.param("client_id")) {
        request.add_param("client_id", &id);
    }
}

fn copy_basic_to_form(request: &mut Outgoing) {
    copy_basic_id_to_form(request);
    if let (Some((_, secret)), None) = (request.basic(), request.param("client_secret")) {
        request.add_param("client_secret", &secret);
    }
}

fn decode_basic(request: &mut Outgoing) {
    if let Some((id, secret)) = request.basic() {
        request.set_basic(&id, &secret);
    }
}

fn swap_verifier(request: &mut Outgoing) {
    let correct = request.param("code_verifier");
    if let Some(verifier) = correct.and_then(browser::verifier_in_place_of) {
        request.replace_param("code_verifier", verifier.expose());
    }
}

fn drop_unless_secret_in_form(request: &mut Outgoing, name: &str) {
    if request.param("client_secret").is_none() {
        request.drop_param(name);
    }
}

fn add_requested_scopes(request: &mut Outgoing) {
    if let Some(login) = &*LAST_LOGIN.lock() {
        request.add_param("scope", &login.scopes.join(" "));
    }
}

fn repeat_client_id(request: &mut Outgoing) {
    if let Some(id) = request.param("client_id").map(str::to_owned) {
        request.add_param("client_id", &id);
    }
}

fn add_access_token(request: &mut Outgoing) {
    if let Some(login) = &*LAST_LOGIN.lock()
        && !request.headers.contains_key(AUTHORIZATION)
    {
        let token = login.tokens.access_token.expose();
        request.set_header("authorization", &format!("Bearer {token}"));
    }
}

fn copy_bearer_to_query(request: &mut Outgoing) {
    if let Some(token) = request.credentials("Bearer ").map(str::to_owned) {
        let mut query = request.url.query_pairs_mut();
        query.append_pair("access_token", &token);
    }
}

fn copy_revoked_token_to_query(request: &mut Outgoing) {
    if let Some(token) = request.param("token").map(str::to_owned) {
        request.url.query_pairs_mut().append_pair("token", &token);
    }
}

fn unwrap_name(request: &mut Outgoing) {
    let name = request.json["params"]["name"].as_str().unwrap_or_default();
    if let Ok(name) = HeaderValue::from_bytes(name.as_bytes()) {
        request.headers.insert("mcp-name", name);
    }
}

fn use_first_session(request: &mut Outgoing) {
    static FIRST: OnceLock<HeaderValue> = OnceLock::new();
    let first = FIRST.get_or_init(|| request.headers[SESSION_HEADER].clone());
    request.headers.insert(SESSION_HEADER, first.clone());
    // Ending the shared session would leave the next user none to share.
    if session_end(request) {
        request.set_header(SESSION_HEADER, "none");
    }
}

fn keep_last_session(request: &mut Outgoing) {
    static LAST: Mutex<Option<HeaderValue>> = Mutex::new(None);
    let mut last = LAST.lock();
    *last = request.headers.get(SESSION_HEADER).cloned().or(last.take());
    if let Some(id) = last.clone() {
        request.headers.insert(SESSION_HEADER, id);
    }
}

static CALL_WAS_REFUSED: AtomicBool = AtomicBool::new(false);

fn note_refused_call(response: &mut Response) {
    CALL_WAS_REFUSED.fetch_or(response.status() == 401, Ordering::Relaxed);
}

fn blank_text_after_refusal(request: &mut Outgoing) {
    if CALL_WAS_REFUSED.load(Ordering::Relaxed) {
        request.json["params"]["arguments"]["text"] = json!("");
    }
}
