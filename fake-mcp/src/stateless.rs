//! Revision 2026-07-28, in which every request stands alone.

use authstage_wire::{Deviation, Effect, Notes, Request, Response, random_text};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::methods::server_info;
use crate::rpc::{Failure, INVALID_PARAMS, METHOD_NOT_FOUND, Outcome, is_batch, messages, reply};
use crate::server::McpServer;
use crate::settings::Revision;
use crate::streamable::VERSION;
use crate::streams::open_stream;

const REVISION: Revision = Revision::V2026_07_28;
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

fn meta<'a>(message: &'a Value, key: &str) -> &'a Value {
    &message["params"]["_meta"][format!("io.modelcontextprotocol/{key}")]
}

impl McpServer {
    pub(crate) fn is_stateless(&self, request: &Request) -> bool {
        let has_meta = |message| !meta(message, "protocolVersion").is_null();
        let is_modern = request.rpc() != Some("initialize")
            && (request.rpc() == Some("server/discover")
                || request
                    .header(VERSION)
                    .is_some_and(|version| version >= REVISION.name())
                || request.json.as_ref().is_some_and(has_meta));
        self.settings.revisions.contains(&REVISION)
            && (is_modern || self.settings.newest_with_handshake().is_none())
    }

    pub(crate) fn stateless(
        &self,
        request: &Request,
        has_token: bool,
        notes: &mut Notes,
    ) -> Outcome {
        let (false, [message]) = (is_batch(request), messages(request)) else {
            return Err(Failure::no_batches().refuse(400, request, notes));
        };
        let (Some(method), Some(id)) = (request.rpc(), message.get("id")) else {
            return Ok(Response::empty(202));
        };
        self.check_envelope(request, message)
            .map_err(|failure| failure.refuse(400, request, notes))?;
        if meta(message, "clientInfo").is_null() {
            notes.tolerate(
                Deviation::NoClientInfo,
                "`_meta` has no io.modelcontextprotocol/clientInfo",
            );
        }
        notes.effect(Effect::Negotiated {
            revision: REVISION.name().to_owned(),
            session: None,
        });
        if has_token {
            let rpc = method.to_owned();
            notes.effect(Effect::Served { rpc });
        }
        let outcome = match method {
            "subscriptions/listen" => return Ok(self.subscribe(id)),
            "server/discover" => Ok(json!({
                "supportedVersions": self.settings.revisions,
                "capabilities": self.capabilities(),
            })),
            "tools/call" if self.settings.input_required => self.call_in_two_rounds(message, notes),
            _ => self.run(method, &message["params"], notes),
        };
        let outcome = match outcome {
            Err(failure) if failure.code == METHOD_NOT_FOUND => {
                return Err(failure.refuse(404, request, notes));
            }
            outcome => outcome.map(|result| finish(method, result)),
        };
        Ok(self.respond(request, vec![reply(id, outcome)], Some(REVISION)))
    }

    fn check_envelope(&self, request: &Request, message: &Value) -> Result<(), Failure> {
        let unsupported = |requested: &Value| Failure {
            data: Some(json!({ "supported": self.settings.revisions, "requested": requested })),
            ..Failure::new(UNSUPPORTED_VERSION, "Unsupported protocol version")
        };
        if request.rpc() == Some("initialize") {
            return Err(unsupported(&message["params"]["protocolVersion"]));
        }
        let version = meta(message, "protocolVersion");
        if !version.is_string() || !meta(message, "clientCapabilities").is_object() {
            let why =
                "`_meta` needs io.modelcontextprotocol/protocolVersion and clientCapabilities";
            return Err(Failure::new(INVALID_PARAMS, why));
        }
        let mirrored = [
            ("MCP-Protocol-Version", version.as_str()),
            ("Mcp-Method", request.rpc()),
            ("Mcp-Name", request.tool()),
        ];
        for (header, in_body) in mirrored {
            if in_body.is_some() && request.header(header).map(decode_header).as_deref() != in_body
            {
                let why = format!("the {header} header is missing, or differs from the body");
                return Err(Failure::new(HEADER_MISMATCH, why));
            }
        }
        match version == REVISION.name() {
            true => Ok(()),
            false => Err(unsupported(version)),
        }
    }

    fn call_in_two_rounds(&self, message: &Value, notes: &mut Notes) -> Result<Value, Failure> {
        let (id, params) = (&message["id"], &message["params"]);
        let Some(state) = params.get("requestState") else {
            // It looks like JSON, and changes if it is parsed and written again.
            let state = format!("{{ \"round\" : 1.0, \"key\" : \"{}\" }}", random_text(12));
            self.state
                .lock()
                .request_states
                .insert(state.clone(), id.clone());
            return Ok(json!({ "resultType": "input_required", "requestState": state }));
        };
        let first_id = state
            .as_str()
            .and_then(|state| self.state.lock().request_states.get(state).cloned());
        let Some(first_id) = first_id else {
            let why = "`requestState` is not what the server sent";
            notes.refuse(&INVALID_PARAMS.to_string(), why);
            return Err(Failure::new(INVALID_PARAMS, why));
        };
        if first_id == *id {
            notes.tolerate(
                Deviation::BadRpcId,
                "the retry has the id of the first request",
            );
        }
        self.run("tools/call", params, notes)
    }

    fn subscribe(&self, id: &Value) -> Response {
        let acknowledged = json!({
            "jsonrpc": "2.0",
            "method": "notifications/subscriptions/acknowledged",
            "params": { "notifications": {}, "_meta": { "io.modelcontextprotocol/subscriptionId": id } },
        });
        let (stream, response) = open_stream(self.settings.sse.message(&acknowledged, None));
        let streams = &mut self.state.lock().loose_streams;
        streams.retain(|stream| !stream.is_closed());
        streams.push(stream);
        response
    }
}

/// Adds what every result of this revision carries.
fn finish(method: &str, mut result: Value) -> Value {
    if result["resultType"].is_null() {
        result["resultType"] = json!("complete");
    }
    if matches!(method, "server/discover" | "tools/list") {
        result["ttlMs"] = json!(0);
        result["cacheScope"] = json!("private");
    }
    result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
    result
}

/// Undoes the `=?base64?…?=` wrapping of a value that a header cannot hold as it is.
fn decode_header(value: &str) -> String {
    let wrapped = value
        .strip_prefix("=?base64?")
        .and_then(|rest| rest.strip_suffix("?="));
    let decoded =
        wrapped.and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
    decoded.unwrap_or_else(|| value.to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_wrapped_header_is_unwrapped_and_no_other(text in ".*", plain in "[=?a-z64]{0,8}") {
            let wrapped = format!("=?base64?{}?=", BASE64_STANDARD.encode(&text));
            prop_assert_eq!(decode_header(&wrapped), text);
            prop_assert_eq!(decode_header(&plain), plain);
        }
    }
}
