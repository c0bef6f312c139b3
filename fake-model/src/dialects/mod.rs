//! The vendors' wire formats. Each is known by the end of its path, whatever comes before.

mod chat;
mod gemini;
mod messages;
mod responses;

use authstage_wire::{EVENT_STREAM, Request, Response};
use serde_json::Value;

use crate::conversation::{Answer, Conversation};

pub struct Dialect {
    path_ends: &'static [&'static str],
    pub read: fn(&Value) -> Conversation,
    pub write: fn(&Request, &Answer) -> Response,
}

static DIALECTS: [Dialect; 4] = [
    Dialect {
        path_ends: &["/chat/completions"],
        read: chat::read,
        write: chat::write,
    },
    Dialect {
        path_ends: &["/responses"],
        read: responses::read,
        write: responses::write,
    },
    Dialect {
        path_ends: &["/messages"],
        read: messages::read,
        write: messages::write,
    },
    Dialect {
        path_ends: &[":generateContent", gemini::STREAMED],
        read: gemini::read,
        write: gemini::write,
    },
];

impl Dialect {
    pub fn of(path: &str) -> Option<&'static Self> {
        (DIALECTS.iter()).find(|dialect| dialect.path_ends.iter().any(|end| path.ends_with(end)))
    }
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}{:024x}", rand::random::<u128>() >> 32)
}

/// An answer names the model that was asked for, since some agents look its price up.
fn model_of(request: &Request) -> &str {
    let asked = (request.json.as_ref()).and_then(|body| body["model"].as_str());
    asked.unwrap_or(crate::MODEL_NAME)
}

fn is_streamed(request: &Request) -> bool {
    (request.json.as_ref()).is_some_and(|body| body["stream"] == true)
}

/// Server-sent events, each named by its `type` if it has one, and then `ending`.
fn stream(events: impl IntoIterator<Item = Value>, ending: &str) -> Response {
    let frames = events
        .into_iter()
        .map(|event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
    Response::new(200, EVENT_STREAM, String::from_iter(frames) + ending)
}

/// `base` with the fields of `more`.
fn with(mut base: Value, more: Value) -> Value {
    if let (Value::Object(base), Value::Object(more)) = (&mut base, more) {
        base.extend(more);
    }
    base
}
