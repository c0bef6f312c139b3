//! What a fake answers, before any fault has touched it.

use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, IntoHeaderName, LOCATION};
use http::{HeaderMap, HeaderValue, StatusCode};
use serde::Serialize;
use tokio::sync::mpsc;

/// The media type of server-sent events.
pub const EVENT_STREAM: &str = "text/event-stream";

/// The media type of a form.
pub const FORM: &str = "application/x-www-form-urlencoded";

/// An HTTP reply.
#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub pace: Pace,
}

/// How the body of a [`Response`] is written.
#[derive(Debug)]
pub enum Pace {
    AtOnce,
    /// In HTTP chunks of at most this many bytes, each flushed alone.
    Chunks(usize),
    /// As the channel yields it, in place of `body`, until the sender is dropped.
    Live(mpsc::Receiver<Bytes>),
}

impl Response {
    /// A reply with no body.
    pub fn empty(status: u16) -> Self {
        Self {
            status,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            pace: Pace::AtOnce,
        }
    }

    /// A reply with a body of this media type.
    pub fn new(status: u16, media_type: &'static str, body: impl Into<Bytes>) -> Self {
        let mut response = Self::empty(status).with_static(CONTENT_TYPE, media_type);
        response.body = body.into();
        response
    }

    /// A plain-text reply.
    pub fn text(status: u16, text: impl Into<String>) -> Self {
        Self::new(status, "text/plain; charset=utf-8", text.into())
    }

    /// A JSON reply.
    pub fn json(status: u16, value: &impl Serialize) -> Self {
        match serde_json::to_vec(value) {
            Ok(body) => Self::new(status, "application/json", body),
            Err(error) => Self::text(500, format!("cannot write the reply as JSON: {error}")),
        }
    }

    /// A 302.
    pub fn redirect(location: &str) -> Self {
        Self::empty(302).with(LOCATION, location)
    }

    /// A 404.
    pub fn not_found() -> Self {
        Self::text(404, "nothing is served at this path")
    }

    /// A 405 that names the methods to use.
    pub fn only(methods: &'static str) -> Self {
        Self::empty(405).with_static(http::header::ALLOW, methods)
    }

    /// Sets a header.
    pub fn with(mut self, name: impl IntoHeaderName, value: &str) -> Self {
        self.headers.insert(name, header_value(value));
        self
    }

    /// Sets a header to a constant, with no copy.
    pub fn with_static(mut self, name: impl IntoHeaderName, value: &'static str) -> Self {
        self.headers.insert(name, HeaderValue::from_static(value));
        self
    }

    /// Sets how the body is written.
    pub fn paced(mut self, pace: Pace) -> Self {
        self.pace = pace;
        self
    }

    pub(crate) fn is(&self, media_type: &str) -> bool {
        let found = self.headers.get(CONTENT_TYPE);
        found.is_some_and(|value| value.as_bytes().starts_with(media_type.as_bytes()))
    }
}

impl IntoResponse for Response {
    /// With no record and no chunking, which are the listener's to add.
    fn into_response(self) -> axum::response::Response {
        let body = match self.pace {
            Pace::AtOnce | Pace::Chunks(_) => Body::from(self.body),
            Pace::Live(mut chunks) => {
                Body::from_stream(futures_util::stream::poll_fn(move |context| {
                    chunks
                        .poll_recv(context)
                        .map(|chunk| chunk.map(std::io::Result::Ok))
                }))
            }
        };
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, body).into_response();
        *response.headers_mut() = self.headers;
        response
    }
}

/// Narrows text to what an OAuth `error_description` may hold, in a body, a URL or a challenge.
pub fn error_description(text: &str) -> String {
    let allowed = |c: char| matches!(c, ' '..='~') && !matches!(c, '"' | '\\');
    let narrowed = text.chars().map(|c| if allowed(c) { c } else { '?' });
    narrowed.take(300).collect()
}

/// Makes a header value of any text: a control character, which could end the header, becomes a space.
pub fn header_value(text: &str) -> HeaderValue {
    HeaderValue::from_bytes(text.as_bytes())
        .or_else(|_| HeaderValue::from_bytes(text.replace(char::is_control, " ").as_bytes()))
        .unwrap_or(HeaderValue::from_static(""))
}
