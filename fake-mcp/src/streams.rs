//! Replies that are event streams, the GET stream, and resumption.

use std::time::{Duration, Instant};

use authstage_wire::{Deviation, EVENT_STREAM, Notes, Pace, Request, Response, random_text};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::rpc::{Failure, Outcome, SERVER_ERROR};
use crate::server::McpServer;
use crate::settings::Revision;
use crate::state::Parked;

const PING_WAIT: Duration = Duration::from_secs(2);

/// Timers may round down a little.
const RETRY_SLACK: Duration = Duration::from_millis(50);

fn events(body: impl Into<Bytes>, pace: Pace) -> Response {
    let response = Response::new(200, EVENT_STREAM, body).paced(pace);
    response.with_static("cache-control", "no-cache")
}

/// A stream that stays open for as long as the sender lives.
pub(crate) fn open_stream(opening: String) -> (mpsc::Sender<Bytes>, Response) {
    let (sender, receiver) = mpsc::channel(128);
    let _ = sender.try_send(opening.into());
    (sender, events("", Pace::Live(receiver)))
}

impl McpServer {
    pub(crate) fn event_reply(
        &self,
        request: &Request,
        replies: &[Value],
        revision: Option<Revision>,
    ) -> Response {
        let sse = &self.settings.sse;
        let is_call = request.tool().is_some();
        let is_stateless = revision == Some(Revision::V2026_07_28);
        // Earlier clients were never told to expect an event with no data.
        let may_prime = revision == Some(Revision::V2025_11_25);
        let retry = sse.resume_after.filter(|_| is_call && may_prime);
        let stream = (retry.is_some() || (sse.priming && may_prime)).then(|| random_text(8));
        let id = |number: usize| stream.as_ref().map(|stream| format!("{stream}-{number}"));

        let mut opening = String::new();
        if let Some(id) = id(0) {
            let retry = retry.map(|ms| ms.to_string());
            let retry = retry.as_deref().map(|ms| ("retry", ms));
            opening = sse.event(
                [("id", id.as_str())]
                    .into_iter()
                    .chain(retry)
                    .chain([("data", "")]),
            );
        }
        let logs = (0..sse.notifications)
            .filter(|_| is_call && !is_stateless)
            .map(log_message);
        let rest: String = (logs.chain(replies.iter().cloned()).enumerate())
            .map(|(index, message)| sse.message(&message, id(index + 1).as_deref()))
            .collect();

        if let (Some(_), Some(id)) = (retry, id(0)) {
            let parked = Parked {
                events: rest.into(),
                since: Instant::now(),
            };
            self.state.lock().parked.insert(id, parked);
            self.finite(opening)
        } else if sse.ping && is_call && !is_stateless {
            self.after_ping(opening, rest)
        } else {
            self.finite(opening + &rest)
        }
    }

    fn finite(&self, body: impl Into<Bytes>) -> Response {
        events(
            body,
            Pace::Chunks(self.settings.sse.chunk.unwrap_or(usize::MAX)),
        )
    }

    fn after_ping(&self, opening: String, rest: String) -> Response {
        let id = format!("ping-{}", random_text(8));
        let ping = json!({ "jsonrpc": "2.0", "id": id, "method": "ping" });
        let (stream, response) = open_stream(opening + &self.settings.sse.message(&ping, None));
        let (answered, answer) = oneshot::channel();
        self.state.lock().pings.insert(id, Some(answered));
        tokio::spawn(async move {
            let _ = tokio::time::timeout(PING_WAIT, answer).await;
            let _ = stream.send(rest.into()).await;
        });
        response
    }

    pub(crate) fn listen(&self, session: Option<&str>) -> Response {
        let (stream, response) = open_stream(": open\n\n".into());
        let state = &mut *self.state.lock();
        let streams = match session.and_then(|id| state.sessions.get_mut(id)) {
            Some(session) => &mut session.streams,
            None => &mut state.loose_streams,
        };
        streams.retain(|stream| !stream.is_closed());
        streams.push(stream);
        response
    }

    pub(crate) fn resume(&self, request: &Request, notes: &mut Notes) -> Outcome {
        let state = self.state.lock();
        let last = request.header("last-event-id").unwrap_or_default();
        let Some(parked) = state.parked.get(last) else {
            let failure = Failure::new(SERVER_ERROR, "no stream stopped at that Last-Event-ID");
            return Err(failure.refuse(405, request, notes));
        };
        let retry = self.settings.sse.resume_after.unwrap_or_default();
        let waited = parked.since.elapsed();
        if waited + RETRY_SLACK < Duration::from_millis(retry) {
            let detail = format!(
                "resumed after {} ms, but `retry` was {retry}",
                waited.as_millis()
            );
            notes.tolerate(Deviation::EarlyReconnect, detail);
        }
        Ok(self.finite(parked.events.clone()))
    }
}

fn log_message(number: u8) -> Value {
    json!({
        "jsonrpc": "2.0",
        "method": "notifications/message",
        "params": { "level": "info", "data": format!("étape {number} ✓") },
    })
}
