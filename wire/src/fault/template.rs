//! Fills the `{{placeholders}}` in a fault's strings.

use serde_json::Value;

use super::matching::spelled;
use crate::{Request, Wire};

/// What placeholders are filled from. One that is unknown stays as it is written.
pub(crate) struct Template<'a> {
    pub wire: &'a Wire,
    pub request: &'a Request,
    /// The server's own reply.
    pub real: Option<&'a Value>,
}

impl Template<'_> {
    /// Fills in one pass, so that text from the client is never read as a placeholder.
    pub fn text(&self, text: &str) -> String {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, name, after)) = next_placeholder(rest) {
            filled.push_str(before);
            match self.lookup(name) {
                Some(value) => filled.push_str(&spelled(&value)),
                None => filled.extend(["{{", name, "}}"]),
            }
            rest = after;
        }
        filled + rest
    }

    pub fn json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => match next_placeholder(text) {
                Some(("", name, "")) => self.lookup(name).unwrap_or_else(|| value.clone()),
                _ => self.text(text).into(),
            },
            Value::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Value::Object(map) => (map.iter())
                .map(|(key, value)| (self.text(key), self.json(value)))
                .collect(),
            scalar => scalar.clone(),
        }
    }

    fn lookup(&self, name: &str) -> Option<Value> {
        let within = |json: Option<&Value>, pointer| {
            let found = json.and_then(|json| json.pointer(pointer));
            found.cloned().unwrap_or_default()
        };
        let request = self.request;
        Some(match (name, name.split_once(':')) {
            (_, Some(("real", pointer))) => within(self.real, pointer),
            (_, Some(("param", name))) => request.param(name).unwrap_or_default().into(),
            ("rpc_id", _) => within(request.json.as_ref(), "/id"),
            ("self", _) => request.url.as_str().into(),
            ("presented", _) => {
                // Kinds sort tokens and codes before the client secret that goes with them.
                let secret = request.presented.iter().min();
                let value = secret.and_then(|&id| self.wire.ledger().value(id));
                value.unwrap_or_default().into()
            }
            _ => self.wire.placeholders().remove(name)?.into(),
        })
    }
}

/// Splits text into what is before its first placeholder, that one's name, and what is after.
pub(super) fn next_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let first_open = text.find("{{")?;
    let close = first_open + text[first_open..].find("}}")?;
    let open = text[..close].rfind("{{")?;
    Some((&text[..open], &text[open + 2..close], &text[close + 2..]))
}
