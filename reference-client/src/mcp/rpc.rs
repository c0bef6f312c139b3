//! JSON-RPC messages. They stay plain JSON, so that the bridge relays what it does not know.

use serde_json::{Value, json};

use crate::{Error, Result};

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INTERNAL_ERROR: i64 = -32603;

/// The revisions that start with `initialize`, oldest first.
pub const HANDSHAKE_REVISIONS: [&str; 4] =
    ["2024-11-05", "2025-03-26", "2025-06-18", NEWEST_HANDSHAKE];
pub const NEWEST_HANDSHAKE: &str = "2025-11-25";
pub const INITIALIZED: &str = "notifications/initialized";

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub fn notification(method: &str) -> Value {
    json!({"jsonrpc": "2.0", "method": method})
}

pub fn success(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn failure(id: &Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// The parameters with which this client introduces itself.
pub fn hello(revision: &str) -> Value {
    let client = json!({"name": "authstage-reference", "version": env!("CARGO_PKG_VERSION")});
    json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client})
}

/// The method, or nothing for a response.
pub fn method(message: &Value) -> &str {
    message["method"].as_str().unwrap_or_default()
}

/// The id, if the message is a request and so expects an answer.
pub fn request_id(message: &Value) -> Option<&Value> {
    message.get("method").and(message.get("id"))
}

pub fn answers(message: &Value, id: &Value) -> bool {
    message.get("method").is_none() && message["id"] == *id
}

/// The messages in a body or an event: one, or a batch.
pub fn parse(bytes: &[u8]) -> Result<Vec<Value>> {
    let messages = match serde_json::from_slice(bytes) {
        Ok(Value::Array(batch)) => batch,
        other => vec![other.unwrap_or_default()],
    };
    let is_message = |message: &Value| {
        message["jsonrpc"] == "2.0"
            && ["method", "result", "error"]
                .iter()
                .any(|key| message.get(key).is_some())
    };
    if messages.is_empty() || !messages.iter().all(is_message) {
        return Err(Error::Invalid(
            "the MCP server sent something that is not JSON-RPC".into(),
        ));
    }
    Ok(messages)
}

/// The result in a response, or its error.
pub fn result(response: Option<Value>) -> Result<Value> {
    let mut response = response.unwrap_or_default();
    match response["error"].take() {
        Value::Null => Ok(response["result"].take()),
        error => Err(Error::Rpc(error.into())),
    }
}
