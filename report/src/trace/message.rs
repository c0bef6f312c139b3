//! Redacts and shortens what crossed the wire.

use authstage_leak_scan::Scanner;
use authstage_wire::Request;
use http::HeaderMap;

use super::{Exchange, Message};
use crate::Redacted;

const MAX_BODY: usize = 4096;
const MAX_FIELD: usize = 2048;
const MAX_HEADERS: usize = 40;

/// Redacts the start of a URL, a header or a description.
pub(super) fn field(text: impl AsRef<[u8]>, scanner: &Scanner) -> Redacted {
    scanner.excerpt(text.as_ref(), 0..MAX_FIELD)
}

impl Message {
    pub(super) fn new(headers: &HeaderMap, body: &[u8], scanner: &Scanner) -> Self {
        let shown = headers.iter().take(MAX_HEADERS);
        Self {
            headers: shown
                .map(|(name, value)| (field(name, scanner), field(value, scanner)))
                .collect(),
            body: scanner.excerpt(body, 0..MAX_BODY),
            body_bytes: body.len() as u64,
            truncated: body.len() > MAX_BODY
                || headers.len() > MAX_HEADERS
                || headers.values().any(|value| value.len() > MAX_FIELD),
        }
    }

    /// Adds a chunk of a streamed body.
    pub(super) fn append(&mut self, chunk: &[u8], scanner: &Scanner) {
        if self.body_bytes < MAX_BODY as u64 {
            let joined = [self.body.as_bytes(), chunk].concat();
            self.body = scanner.excerpt(&joined, 0..MAX_BODY);
        }
        self.body_bytes += chunk.len() as u64;
        self.truncated |= self.body_bytes > MAX_BODY as u64;
    }
}

impl Exchange {
    pub(super) fn new(request: &Request, scanner: &Scanner) -> Self {
        let mut url = field(request.url.as_str(), scanner);
        let mut message = Message::new(&request.headers, &request.body, scanner);
        let credentials = request.credentials();
        if !credentials.is_empty() {
            // The stage's own scanner leaves out those that could be an ordinary word.
            let foreign = Scanner::masking(scanner.unknown_credentials(&credentials));
            let values = message.headers.iter_mut().map(|(_, value)| value);
            for text in values.chain([&mut url, &mut message.body]) {
                *text = foreign.redact(text.as_str());
            }
        }
        let operation = request.grant().or(request.rpc());
        Self {
            id: request.id.0,
            party: request.party.into(),
            process: (request.sender.as_ref()).map(|sender| field(&sender.name, scanner)),
            pid: request.sender.as_ref().map(|sender| sender.pid),
            endpoint: field(request.endpoint.to_string(), scanner),
            method: field(request.method.as_str(), scanner),
            url,
            operation: operation.map(|operation| field(operation, scanner)),
            presented: request
                .presented
                .iter()
                .map(|id| crate::own_text(id.to_string()))
                .collect(),
            request: message,
            faults: Vec::new(),
            effects: Vec::new(),
            issued: Vec::new(),
            refused: None,
            reply: None,
            delivered: None,
        }
    }
}
