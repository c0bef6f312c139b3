//! The HTTP+SSE transport of 2024-11-05.

use authstage_wire::{Notes, Request, Response};

use crate::rpc::{Failure, Outcome, SERVER_ERROR, check_body, messages};
use crate::server::McpServer;
use crate::sessions::Caller;
use crate::streams::open_stream;

/// Where messages are posted, under the endpoint's path.
pub(crate) const MESSAGES: &str = "/messages";

impl McpServer {
    pub(crate) fn legacy(&self, request: &Request, notes: &mut Notes) -> Outcome {
        let has_token = self.admit(request, notes)?;
        let is_messages = request.url.path().strip_prefix(&self.settings.path) == Some(MESSAGES);
        match (request.method.as_str(), is_messages) {
            ("GET", false) => Ok(self.open_legacy_stream()),
            ("POST", true) => self.post_message(request, has_token, notes),
            (_, false) => Ok(Response::only("GET")),
            (_, true) => Ok(Response::only("POST")),
        }
    }

    fn open_legacy_stream(&self) -> Response {
        let mut state = self.state.lock();
        let id = state.open_session(None);
        let address = format!("{}{MESSAGES}?sessionId={id}", self.settings.path);
        let opening = self
            .settings
            .sse
            .event([("event", "endpoint"), ("data", &address)]);
        let (stream, response) = open_stream(opening);
        if let Some(session) = state.sessions.get_mut(&id) {
            session.streams.push(stream);
        }
        response
    }

    fn post_message(&self, request: &Request, has_token: bool, notes: &mut Notes) -> Outcome {
        check_body(request, self.settings.sse.pad, notes)?;
        let session = request.param("sessionId");
        let stream =
            session.and_then(|id| self.state.lock().sessions.get(id)?.streams.first().cloned());
        let Some(stream) = stream.filter(|stream| !stream.is_closed()) else {
            return Err(Failure::no_session().refuse(404, request, notes));
        };
        let Ok(room) = stream.try_reserve_many(messages(request).len()) else {
            let failure = Failure::new(SERVER_ERROR, "earlier replies have not been read");
            return Err(failure.refuse(429, request, notes));
        };
        for (message, slot) in messages(request).iter().zip(room) {
            if let Some(reply) = self.handle(message, Caller { session, has_token }, notes) {
                slot.send(self.settings.sse.message(&reply, None).into());
            }
        }
        Ok(Response::empty(202))
    }
}
