//! Server-sent events. Unlike the crates for it, this bounds an event's size.

use std::collections::VecDeque;
use std::time::Duration;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::time::Instant;

use super::LARGEST_MESSAGE;
use crate::http::Http;
use crate::transport::header_text;
use crate::{Bug, Error, Result};

#[derive(Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub data: String,
}

impl Event {
    /// Whether it carries JSON-RPC. An event that only primes the stream with an id has no data.
    pub fn is_message(&self) -> bool {
        let has_data = !self.data.trim().is_empty() || Bug::ParsesEmptyEvents.is_on();
        matches!(&*self.name, "" | "message") && has_data
    }
}

/// What it takes to pick a stream up again.
#[derive(Debug, Clone, Default)]
pub struct Cursor {
    pub last_id: Option<String>,
    pub retry: Option<Duration>,
}

pub struct EventStream {
    http: Http,
    response: Response,
    parser: Parser,
}

impl EventStream {
    pub fn is_offered_by(response: &Response) -> bool {
        let kind = header_text(response.headers(), CONTENT_TYPE).unwrap_or_default();
        response.status().is_success() && kind.to_ascii_lowercase().starts_with("text/event-stream")
    }

    pub fn new(http: &Http, response: Response, cursor: Cursor) -> Self {
        Self {
            http: http.clone(),
            response,
            parser: Parser {
                cursor,
                ..Parser::default()
            },
        }
    }

    pub fn cursor(&self) -> Cursor {
        self.parser.cursor.clone()
    }

    /// The next event, or `None` once the stream has ended or broken.
    pub async fn next(&mut self, deadline: Instant) -> Result<Option<Event>> {
        while self.parser.ready.is_empty() {
            match self
                .http
                .transport
                .chunk(&mut self.response, deadline)
                .await
            {
                Ok(Some(chunk)) => self.parser.feed(&chunk)?,
                Ok(None) | Err(Error::Network { .. }) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(self.parser.ready.pop_front())
    }

    /// Waits for the next event with no time limit, on a stream that may stay idle.
    pub async fn next_without_deadline(&mut self) -> Result<Option<Event>> {
        self.next(Instant::now() + Duration::from_secs(365 * 86_400))
            .await
    }
}

#[derive(Default)]
struct Parser {
    line: Vec<u8>,
    after_cr: bool,
    event: Event,
    id: Option<String>,
    cursor: Cursor,
    ready: VecDeque<Event>,
}

impl Parser {
    /// Takes bytes split anywhere, even inside a character or a CRLF.
    fn feed(&mut self, chunk: &[u8]) -> Result<()> {
        for &byte in chunk {
            match byte {
                b'\n' if self.after_cr => {}
                b'\n' | b'\r' => self.end_line(),
                _ => self.line.push(byte),
            }
            self.after_cr = byte == b'\r';
        }
        if self.line.len() + self.event.data.len() > LARGEST_MESSAGE {
            let mib = LARGEST_MESSAGE >> 20;
            return Err(Error::Invalid(format!(
                "the MCP server sent an event of over {mib} MiB"
            )));
        }
        Ok(())
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}');
        if line.is_empty() {
            return self.dispatch();
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => self.event.name = value.to_owned(),
            "data" if Bug::FirstDataLineOnly.is_on() && !self.event.data.is_empty() => {}
            "data" => self.event.data.extend([value, "\n"]),
            "id" if !value.contains('\0') => self.id = Some(value.to_owned()),
            "retry" => {
                let ms = value.parse::<u32>().ok();
                self.cursor.retry = ms
                    .map(|ms| Duration::from_millis(ms.into()))
                    .or(self.cursor.retry);
            }
            _ => {}
        }
    }

    /// Ends an event. Only now does its id count, or resuming would skip an event that was cut short.
    fn dispatch(&mut self) {
        if let Some(id) = self.id.take() {
            self.cursor.last_id = Some(id).filter(|id| !id.is_empty());
        }
        let mut event = std::mem::take(&mut self.event);
        if event.data.pop().is_some() {
            self.ready.push_back(event);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn any_line_ending_split_at_any_byte_gives_the_same_events() {
        let text = "\u{feff}id: 1\nretry: 500\ndata:\n\n: hi\n\nevent: e\ndata: é\ndata:b\n\nid: 2\ndata: cut";
        let event = |name: &str, data: &str| Event {
            name: name.into(),
            data: data.into(),
        };
        for ending in ["\n", "\r", "\r\n"] {
            let bytes = text.replace('\n', ending).into_bytes();
            for split in 0..bytes.len() {
                let mut parser = Parser::default();
                parser.feed(&bytes[..split]).unwrap();
                parser.feed(&bytes[split..]).unwrap();
                assert_eq!(parser.ready, [event("", ""), event("e", "é\nb")]);
                assert_eq!(parser.cursor.last_id.as_deref(), Some("1"));
                assert_eq!(parser.cursor.retry, Some(Duration::from_millis(500)));
            }
        }
    }

    #[test]
    fn refuses_an_event_without_end() {
        let mut parser = Parser {
            line: vec![b'x'; LARGEST_MESSAGE],
            ..Parser::default()
        };
        assert!(parser.feed(b"x").is_err());
    }

    proptest! {
        #[test]
        fn any_events_survive_any_spelling_and_chunking(
            events in prop::collection::vec(("[a-z]{0,3}", "[ :a{é\n]{0,8}"), 0..4),
            end in "\n|\r|\r\n",
            chunk in 1..9usize,
        ) {
            let spell = |(name, data): &(String, String)| {
                let lines = data.split('\n').map(|line| format!("data: {line}{end}: note{end}"));
                format!("event:{name}{end}{}{end}", lines.collect::<String>())
            };
            let mut parser = Parser::default();
            for bytes in events.iter().map(spell).collect::<String>().as_bytes().chunks(chunk) {
                parser.feed(bytes).unwrap();
            }
            let read: Vec<_> = parser.ready.into_iter().map(|event| (event.name, event.data)).collect();
            prop_assert_eq!(read, events);
        }
    }
}
