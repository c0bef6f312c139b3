//! Revision 2026-07-28: no handshake and no session, so each request says what it needs.

use std::collections::HashMap;

use base64::prelude::*;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::rpc;
use super::streamable::VERSION_HEADER;
use crate::Bug;

pub const REVISION: &str = "2026-07-28";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// Whether the message's `_meta` names a revision, as that of a stateless request does.
pub fn has_meta(message: &Value) -> bool {
    message["params"]["_meta"][VERSION_KEY].is_string()
}

/// Whether a result of `server/discover` lists this revision.
pub fn is_offered_in(discovered: &Value) -> bool {
    let revisions = discovered["supportedVersions"].as_array();
    revisions.is_some_and(|all| all.contains(&REVISION.into()))
}

/// Whether only a server of this revision, or a later one, would send this JSON-RPC error.
pub fn is_own_error(error: &Value) -> bool {
    error["code"]
        .as_i64()
        .is_some_and(|code| (-32022..=-32020).contains(&code))
}

/// Puts what `initialize` would have said in `hello` into the message's `_meta`.
pub fn with_meta(message: &Value, hello: &Value) -> Value {
    let mut message = message.clone();
    let is_container = |value: &Value| value.is_object() || value.is_null();
    let params = &message["params"];
    if message.get("method").is_some() && is_container(params) && is_container(&params["_meta"]) {
        let meta = &mut message["params"]["_meta"];
        meta[VERSION_KEY] = REVISION.into();
        meta["io.modelcontextprotocol/clientCapabilities"] = hello["capabilities"].clone();
        meta["io.modelcontextprotocol/clientInfo"] = hello["clientInfo"].clone();
    }
    message
}

/// The result of `initialize` that a result of `server/discover` amounts to.
pub fn as_initialize_result(discovered: &Value, hello: &Value) -> Value {
    let unnamed = json!({"name": "remote", "version": "unknown"});
    json!({
        "protocolVersion": hello["protocolVersion"],
        "capabilities": discovered["capabilities"],
        "serverInfo": discovered["_meta"].get("io.modelcontextprotocol/serverInfo").unwrap_or(&unnamed),
    })
}

/// The headers that mirror a request, including the arguments that a tool's schema marks.
#[derive(Default)]
pub struct MirroredHeaders {
    /// For each tool, its marked arguments and their header names.
    tools: HashMap<String, Vec<(String, String)>>,
}

impl MirroredHeaders {
    /// Remembers which arguments a response to `tools/list` marks with `x-mcp-header`, and takes
    /// out each tool that has a mark which is no header's name.
    pub fn learn(&mut self, response: &mut Value) {
        let Some(Value::Array(tools)) = response.pointer_mut("/result/tools") else {
            return;
        };
        tools.retain(|tool| {
            let properties = tool["inputSchema"]["properties"]
                .as_object()
                .into_iter()
                .flatten();
            let marks = properties.filter_map(|(argument, schema)| {
                Some((
                    argument.clone(),
                    format!("mcp-param-{}", schema["x-mcp-header"].as_str()?),
                ))
            });
            let marks = Vec::from_iter(marks);
            let is_valid = marks.iter().all(|(_, it)| it.parse::<HeaderName>().is_ok());
            let name = tool["name"].as_str().unwrap_or_default();
            self.tools.insert(name.into(), marks);
            is_valid || Bug::ListsInvalidTools.is_on()
        });
    }

    pub fn headers(&self, message: &Value) -> HeaderMap {
        let params = &message["params"];
        let mut wanted = vec![
            (VERSION_HEADER, &params["_meta"][VERSION_KEY]),
            ("mcp-method", &message["method"]),
        ];
        match rpc::method(message) {
            "resources/read" => wanted.push(("mcp-name", &params["uri"])),
            "prompts/get" => wanted.push(("mcp-name", &params["name"])),
            "tools/call" => {
                wanted.push(("mcp-name", &params["name"]));
                let marks = params["name"]
                    .as_str()
                    .and_then(|tool| self.tools.get(tool))
                    .into_iter()
                    .flatten();
                wanted.extend(
                    marks.map(|(argument, header)| (&**header, &params["arguments"][argument])),
                );
            }
            _ => {}
        }
        let pairs = wanted.into_iter();
        pairs
            .filter_map(|(name, value)| {
                Some((name.parse::<HeaderName>().ok()?, header_value(value)?))
            })
            .collect()
    }
}

fn header_value(value: &Value) -> Option<HeaderValue> {
    let text = match value {
        Value::Null => return None,
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let is_plain = text.trim() == text
        && !text.starts_with("=?base64?")
        && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let text = if is_plain {
        text
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    };
    text.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_the_method_the_tool_and_marked_arguments() {
        let mut mirror = MirroredHeaders::default();
        let properties = json!({"city": {"x-mcp-header": "City"}, "unset": {"x-mcp-header": "Unset"}, "other": {}});
        mirror.learn(&mut json!({"result": {"tools": [{"name": "t", "inputSchema": {"properties": properties}}]}}));
        let call = rpc::request(
            1,
            "tools/call",
            json!({"name": "t", "arguments": {"city": "é", "other": 1}}),
        );
        let headers = mirror.headers(&with_meta(&call, &rpc::hello(REVISION)));
        let pairs: Vec<_> = headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.to_str().unwrap()))
            .collect();
        let expected = [
            (VERSION_HEADER, REVISION),
            ("mcp-method", "tools/call"),
            ("mcp-name", "t"),
            ("mcp-param-city", "=?base64?w6k=?="),
        ];
        assert_eq!(pairs, expected);
    }
}
