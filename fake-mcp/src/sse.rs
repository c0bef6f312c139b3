//! Writes server-sent events, in any of the spellings that the standard allows.

use serde_json::Value;

use crate::settings::{LineEnd, Sse};

impl Sse {
    fn end(&self) -> &'static str {
        match self.line_end {
            LineEnd::Lf => "\n",
            LineEnd::Cr => "\r",
            LineEnd::Crlf => "\r\n",
        }
    }

    /// One event made of these fields.
    pub(crate) fn event<'a>(&self, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        let (mut event, end) = (String::new(), self.end());
        if self.comments {
            event.extend([": keep-alive", end, end]);
        }
        for (name, value) in fields {
            let colon = if self.terse || value.is_empty() {
                ":"
            } else {
                ": "
            };
            event.extend([name, colon, value, end]);
            if self.comments {
                event.extend([": data: {\"not\": \"a message\"}", end]);
            }
        }
        event.push_str(end);
        // A reader cannot tell a last CR from half of a CRLF until something follows it.
        if self.line_end == LineEnd::Cr {
            event.push_str(":\r");
        }
        event
    }

    /// One JSON-RPC message.
    pub(crate) fn message(&self, message: &Value, id: Option<&str>) -> String {
        let json = match self.multi_line {
            true => format!("{message:#}"),
            false => message.to_string(),
        };
        let kind = (!self.terse).then_some(("event", "message"));
        let data = json.lines().map(|line| ("data", line));
        self.event(kind.into_iter().chain(id.map(|id| ("id", id))).chain(data))
    }
}
