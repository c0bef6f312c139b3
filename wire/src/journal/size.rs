//! Keeps single events small, and estimates the memory that each one holds.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};

use crate::{Effect, Event, EventKind, Reply, Request};

/// The journal keeps this many bytes of a body.
pub const RECORDED_BODY_LIMIT: usize = 64 << 10;

const RECORDED_PARAMS: usize = 64;

/// A request that weighs more than this is worth lightening.
const HEAVY: usize = 16 << 10;

impl Event {
    /// About how many bytes of memory it holds.
    pub fn weight(&self) -> usize {
        weight(&self.kind)
    }

    /// Reduces a heavy request to what tells its kind, and drops the text that a tool echoed.
    pub fn lighten(&mut self) {
        let is_heavy = self.weight() > HEAVY;
        match &mut self.kind {
            EventKind::Arrived(request) if is_heavy => {
                *request = Arc::new(outlined(request, Bytes::new()));
            }
            EventKind::Effect {
                effect: Effect::ToolRan { text, .. },
                ..
            } => *text = String::new(),
            _ => {}
        }
    }
}

pub(super) fn capped(kind: EventKind) -> EventKind {
    let is_big = |body: &Bytes| body.len() > RECORDED_BODY_LIMIT;
    match kind {
        EventKind::Arrived(request) if is_big(&request.body) => {
            EventKind::Arrived(Arc::new(outlined(&request, cut(&request.body))))
        }
        EventKind::Replied { request, reply } if is_big(&reply.body) => EventKind::Replied {
            request,
            reply: Arc::new(Reply {
                status: reply.status,
                headers: reply.headers.clone(),
                body: cut(&reply.body),
            }),
        },
        EventKind::Streamed { request, chunk } if is_big(&chunk) => EventKind::Streamed {
            request,
            chunk: cut(&chunk),
        },
        small => small,
    }
}

fn outlined(request: &Request, body: Bytes) -> Request {
    let small = |(key, value): &&(String, String)| key.len() + value.len() <= 4096;
    let params = request.params.iter().filter(small).take(RECORDED_PARAMS);
    Request {
        body,
        params: params.cloned().collect(),
        json: request.json.as_ref().map(outline),
        method: request.method.clone(),
        url: request.url.clone(),
        headers: request.headers.clone(),
        presented: request.presented.clone(),
        sender: request.sender.clone(),
        ..*request
    }
}

/// A copy, since a slice would keep the whole body alive.
fn cut(body: &Bytes) -> Bytes {
    Bytes::copy_from_slice(&body[..RECORDED_BODY_LIMIT])
}

/// As much of a big JSON-RPC message as patterns ask about.
fn outline(message: &Value) -> Value {
    let scalar = |pointer| {
        let value = message.pointer(pointer)?;
        let short = value.as_str().is_some_and(|text| text.len() <= 256);
        (short || value.is_number()).then_some(value)
    };
    json!({
        "id": scalar("/id"),
        "method": scalar("/method"),
        "params": { "name": scalar("/params/name") },
    })
}

pub(super) fn weight(kind: &EventKind) -> usize {
    size_of::<Event>()
        + match kind {
            EventKind::Arrived(request) => {
                let params = request.params.iter();
                size_of::<Request>()
                    + request.url.as_str().len()
                    + header_weight(&request.headers)
                    + request.body.len()
                    + params.map(|(k, v)| 80 + k.len() + v.len()).sum::<usize>()
                    + request.json.as_ref().map_or(0, json_weight)
            }
            EventKind::Replied { reply, .. } => header_weight(&reply.headers) + reply.body.len(),
            EventKind::Streamed { chunk, .. } => chunk.len(),
            EventKind::BrowserOpened { url: text, .. }
            | EventKind::Callback { url: text, .. }
            | EventKind::HandshakeFailed { reason: text, .. }
            | EventKind::GrantsChanged { owner: text, .. }
            | EventKind::ProxyRefused { host: text }
            | EventKind::Noted(text)
            | EventKind::FaultFired {
                description: text, ..
            } => text.len(),
            EventKind::Effect { effect, .. } => match effect {
                Effect::Refused { detail: text, .. }
                | Effect::Tolerated { detail: text, .. }
                | Effect::Served { rpc: text }
                | Effect::ToolRan { text, .. } => text.len(),
                _ => 0,
            },
            EventKind::Ended { .. }
            | EventKind::Slept { .. }
            | EventKind::Changed(_)
            | EventKind::ClientKilled => 0,
        }
}

fn header_weight(headers: &HeaderMap) -> usize {
    let text = headers.iter().map(|(k, v)| k.as_str().len() + v.len());
    headers.capacity() * 112 + text.sum::<usize>()
}

fn json_weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(json_weight).sum(),
            Value::Object(map) => map.iter().map(|(k, v)| 64 + k.len() + json_weight(v)).sum(),
            _ => 0,
        }
}
