//! The placeholders of a fault's reply.

use std::time::UNIX_EPOCH;

use serde_json::Value;

use crate::placeholder::Fill;
use crate::{Request, Wire};

/// The stage's values, and those of one request.
pub(crate) struct Template<'a> {
    pub wire: &'a Wire,
    pub request: &'a Request,
    /// The server's own reply.
    pub real: Option<&'a Value>,
}

impl Fill for Template<'_> {
    fn lookup(&self, name: &str) -> Option<Value> {
        let within = |json: Option<&Value>, pointer| {
            let found = json.and_then(|json| json.pointer(pointer));
            found.cloned().unwrap_or_default()
        };
        let request = self.request;
        Some(match (name, name.split_once(':')) {
            (_, Some(("real", pointer))) => within(self.real, pointer),
            (_, Some(("param", name))) => request.param(name).unwrap_or_default().into(),
            (_, Some(("upper", name))) => self.lookup(name)?.as_str()?.to_uppercase().into(),
            (_, Some(("json", name))) => self.lookup(name)?.to_string().into(),
            (_, Some(("after", seconds))) => {
                let date = self.wire.clock().date();
                let now = date.duration_since(UNIX_EPOCH).ok()?.as_secs();
                now.checked_add(seconds.parse().ok()?)?.into()
            }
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
