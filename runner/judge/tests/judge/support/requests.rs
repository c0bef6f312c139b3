//! The requests of a correct client, answered as a healthy stage does.

use authstage_wire::{Actor, Effect, Endpoint, SecretKind};
use http::Method;
use serde_json::{Value, json};

use super::{Sent, secret};

pub fn get(endpoint: Endpoint) -> Sent {
    Sent::new(Method::GET, endpoint)
}

pub fn post(endpoint: Endpoint) -> Sent {
    Sent::new(Method::POST, endpoint)
}

/// The browser fetches the authorization URL, and is given this code.
pub fn authorize(code: u32) -> Sent {
    get(Endpoint::Authorize)
        .by(Actor::Browser)
        .param("client_id", "acme")
        .param("state", "sent")
        .param("code_challenge", &format!("challenge-{code}"))
        .param("code_challenge_method", "S256")
        .issues(SecretKind::Code, code)
        .redirects("state=sent")
}

/// The user answers on the consent page.
pub fn consent(decision: &str) -> Sent {
    post(Endpoint::Authorize)
        .by(Actor::Browser)
        .param("ticket", "1")
        .param("decision", decision)
}

/// Trades a code for the tokens of the same number.
pub fn redeem(code: u32) -> Sent {
    post(Endpoint::Token)
        .param("grant_type", "authorization_code")
        .presents("code", secret(SecretKind::Code, code))
        .gives(code)
}

/// Presents a refresh token. The test says what it `gives`, or how it is `refused`.
pub fn refresh(token: u32) -> Sent {
    post(Endpoint::Token)
        .param("grant_type", "refresh_token")
        .param("resource", super::URL)
        .presents("refresh_token", secret(SecretKind::RefreshToken, token))
}

pub fn list_tools(token: u32) -> Sent {
    rpc(token, "tools/list", json!({}))
}

pub fn tool_call(token: u32) -> Sent {
    echo(token, "call-1")
}

/// A tool call with a text of the test's choosing.
pub fn echo(token: u32, text: &str) -> Sent {
    let params = json!({ "name": "echo", "arguments": { "text": text } });
    rpc(token, "tools/call", params).effect(Effect::ToolRan {
        tool: "echo".into(),
        text: text.into(),
        receipt: "receipt".into(),
    })
}

pub fn rpc(token: u32, method: &str, params: Value) -> Sent {
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    post(Endpoint::Mcp)
        .bearer(token)
        .body(message.to_string())
        .effect(Effect::Served { rpc: method.into() })
}

/// A refresh that is refused because its token has a successor.
pub fn replaced_refresh(token: u32) -> Sent {
    let presented = Effect::Presented {
        secret: secret(SecretKind::RefreshToken, token),
        standing: authstage_wire::Standing::Rotated,
    };
    refresh(token)
        .refused(400, "invalid_grant")
        .effect(presented)
}
