//! JSON-RPC messages and errors.

use authstage_wire::{Notes, Request, Response};
use serde_json::{Value, json};

/// The error is the reply that refuses the request.
pub(crate) type Outcome<T = Response> = Result<T, Box<Response>>;

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
/// What a server from before 2026-07-28 says. The codes of that revision would tell a probe to stay.
pub(crate) const SERVER_ERROR: i32 = -32000;

const SESSION_NOT_FOUND: i32 = -32001;

const MAX_BATCH: usize = 100;
/// How much `sse.pad` may add to the replies to one request.
pub(crate) const MAX_PADDING: usize = 32 << 20;

pub(crate) struct Failure {
    pub code: i32,
    pub message: String,
    pub data: Option<Value>,
}

impl Failure {
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    pub fn no_session() -> Self {
        Self::new(SESSION_NOT_FOUND, "Session not found")
    }

    pub fn no_batches() -> Self {
        Self::new(INVALID_REQUEST, "batches ended with 2025-03-26")
    }

    pub fn to_message(&self, id: &Value) -> Value {
        let mut error = json!({ "code": self.code, "message": self.message });
        if let Some(data) = &self.data {
            error["data"] = data.clone();
        }
        json!({ "jsonrpc": "2.0", "id": id, "error": error })
    }

    /// Turns a whole HTTP request down. The journal has the JSON-RPC code as the error.
    pub fn refuse(&self, status: u16, request: &Request, notes: &mut Notes) -> Box<Response> {
        notes.refuse(&self.code.to_string(), &self.message);
        let id = request
            .json
            .as_ref()
            .map_or(&Value::Null, |message| &message["id"]);
        Box::new(Response::json(status, &self.to_message(id)))
    }
}

pub(crate) fn reply(id: &Value, outcome: Result<Value, Failure>) -> Value {
    match outcome {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err(failure) => failure.to_message(id),
    }
}

/// The message in a request, or each one of a batch.
pub(crate) fn messages(request: &Request) -> &[Value] {
    match &request.json {
        Some(Value::Array(batch)) => batch,
        single => single.as_slice(),
    }
}

pub(crate) fn is_batch(request: &Request) -> bool {
    request.json.as_ref().is_some_and(Value::is_array)
}

/// Refuses a POST that is not JSON-RPC, or is too much to answer with `pad` bytes in each reply.
pub(crate) fn check_body(request: &Request, pad: usize, notes: &mut Notes) -> Outcome<()> {
    let is_message = |message: &Value| {
        let is_answer = message.get("result").or(message.get("error")).is_some();
        message["jsonrpc"] == "2.0" && (message["method"].is_string() || is_answer)
    };
    let messages = messages(request);
    let (status, code, why) = if !request.has_media_type("application/json") {
        (415, SERVER_ERROR, "Content-Type must be application/json")
    } else if request.json.is_none() {
        (400, PARSE_ERROR, "the body is not JSON")
    } else if messages.is_empty() || !messages.iter().all(is_message) {
        (
            400,
            INVALID_REQUEST,
            "the body is not a JSON-RPC 2.0 message",
        )
    } else if messages.len() > MAX_BATCH {
        (400, INVALID_REQUEST, "a batch holds at most 100 messages")
    } else if messages.len().saturating_mul(pad) > MAX_PADDING {
        (400, INVALID_REQUEST, "the padded replies would pass 32 MiB")
    } else {
        return Ok(());
    };
    Err(Failure::new(code, why).refuse(status, request, notes))
}
