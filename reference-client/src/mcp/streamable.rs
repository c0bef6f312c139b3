//! Streamable HTTP: a POST for each message, answered with JSON or with events.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Response};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep};

use super::sse::{Cursor, EventStream};
use super::{Endpoint, Inbox, LARGEST_MESSAGE, Prompt, rpc};
use crate::{Bug, Error, Result, output};

pub const SESSION_HEADER: &str = "mcp-session-id";
pub const VERSION_HEADER: &str = "mcp-protocol-version";

/// The wait before picking a stream up again, unless the server names one.
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// How many streams in a row may end with nothing new.
const MAX_EMPTY_STREAMS: u32 = 4;

/// Sends messages within one session. `headers` name the session and its revision.
pub struct Streamable<'a> {
    pub endpoint: &'a Endpoint,
    pub headers: HeaderMap,
    pub inbox: &'a Inbox,
    pub prompt: Prompt,
}

impl Streamable<'_> {
    /// Sends a message, and returns the response if it is a request. A session that the reply
    /// opens is added to `headers`.
    pub async fn exchange(&mut self, message: &Value) -> Result<Option<Value>> {
        let response = self.send(Method::POST, Some(message), None).await?;
        if let Some(session) = response.headers().get(SESSION_HEADER) {
            self.headers.insert(SESSION_HEADER, session.clone());
        }
        let Some(id) = rpc::request_id(message) else {
            return Ok(None);
        };
        let deadline = self.endpoint.deadline();
        let answer = if EventStream::is_offered_by(&response) {
            // Resuming the stream may need a refresh, during which a slow habit pauses.
            let deadline = deadline + self.endpoint.habits.pause_allowance();
            self.answer_in_stream(response, id, deadline).await?
        } else {
            let transport = &self.endpoint.http.transport;
            let reply = transport.read(response, LARGEST_MESSAGE, deadline).await?;
            self.route(&reply.body, Some(id)).await?
        };
        answer.map(Some).ok_or(Error::NoAnswer)
    }

    /// A stream that breaks is resumed. The request is never posted again, as it may have run.
    async fn answer_in_stream(
        &self,
        response: Response,
        id: &Value,
        deadline: Instant,
    ) -> Result<Option<Value>> {
        let mut stream = EventStream::new(&self.endpoint.http, response, Cursor::default());
        let mut empty_streams = 0;
        loop {
            let before = stream.cursor().last_id;
            while let Some(event) = stream.next(deadline).await? {
                if event.is_message()
                    && let Some(answer) = self.route(event.data.as_bytes(), Some(id)).await?
                {
                    return Ok(Some(answer));
                }
            }
            let cursor = stream.cursor();
            let pause = cursor.retry.unwrap_or(DEFAULT_RETRY);
            let is_empty = cursor.last_id == before;
            empty_streams = if is_empty { empty_streams + 1 } else { 0 };
            if cursor.last_id.is_none()
                || empty_streams > MAX_EMPTY_STREAMS
                || Instant::now() + pause > deadline
            {
                return Ok(None);
            }
            let hurry = if Bug::IgnoresSseRetry.is_on() { 50 } else { 1 };
            sleep(pause / hurry).await;
            stream = match self.open_stream(cursor).await {
                Err(Error::SessionEnded) => return Ok(None),
                opened => opened?,
            };
        }
    }

    /// Relays the server's own messages for as long as it offers them. `opened` is dropped once the
    /// first attempt has its outcome.
    pub async fn listen(&self, opened: oneshot::Sender<()>) -> Result<()> {
        let mut opened = Some(opened);
        let mut cursor = Cursor::default();
        let mut empty_streams = 0;
        while empty_streams <= MAX_EMPTY_STREAMS {
            let attempt = self.open_stream(cursor.clone()).await;
            opened.take();
            empty_streams += 1;
            match attempt {
                Ok(mut stream) => {
                    let since = Instant::now();
                    while let Some(event) = stream.next_without_deadline().await? {
                        if event.is_message() {
                            self.route(event.data.as_bytes(), None).await?;
                            empty_streams = 0;
                        }
                    }
                    // A proxy that cuts idle streams is no reason to give up.
                    if since.elapsed() > 10 * DEFAULT_RETRY {
                        empty_streams = 0;
                    }
                    cursor = stream.cursor();
                }
                Err(Error::SessionEnded) => break,
                Err(error) if error.status() == Some(405) => break,
                Err(error @ (Error::Network { .. } | Error::Timeout(_) | Error::Refused(_))) => {
                    output::note(error)
                }
                Err(error) => return Err(error),
            }
            let backoff = DEFAULT_RETRY / 4 * (1 << empty_streams);
            sleep(cursor.retry.unwrap_or(DEFAULT_RETRY).max(backoff)).await;
        }
        Ok(())
    }

    /// Ends the session, if there is one. A server may refuse that, so a failure is ignored.
    pub async fn close(&self) {
        if self.headers.contains_key(SESSION_HEADER) {
            let _ = self.send(Method::DELETE, None, None).await;
        }
    }

    async fn open_stream(&self, cursor: Cursor) -> Result<EventStream> {
        let response = self
            .send(Method::GET, None, cursor.last_id.as_deref())
            .await?;
        if !EventStream::is_offered_by(&response) {
            return Err(Error::Invalid(
                "the MCP server answered a GET with no event stream".into(),
            ));
        }
        Ok(EventStream::new(&self.endpoint.http, response, cursor))
    }

    async fn send(
        &self,
        method: Method,
        body: Option<&Value>,
        last_event: Option<&str>,
    ) -> Result<Response> {
        let mut request = self.endpoint.request(method, body, self.prompt);
        request.headers.extend(self.headers.clone());
        if let Some(id) = last_event.and_then(|id| HeaderValue::from_str(id).ok()) {
            request.headers.insert("last-event-id", id);
        }
        let in_session = self.headers.contains_key(SESSION_HEADER);
        match self.endpoint.send(&request).await {
            Err(error) if in_session && error.status() == Some(404) => Err(Error::SessionEnded),
            outcome => outcome,
        }
    }

    /// Returns the answer to `id`, and hands the server's own messages to the inbox.
    async fn route(&self, bytes: &[u8], id: Option<&Value>) -> Result<Option<Value>> {
        let mut answer = None;
        for message in rpc::parse(bytes)? {
            if id.is_some_and(|id| rpc::answers(&message, id) || Bug::FirstEventIsAnswer.is_on()) {
                answer = Some(message);
            } else if message.get("method").is_some() {
                let _ = self.inbox.send(message).await;
            }
        }
        Ok(answer)
    }
}
