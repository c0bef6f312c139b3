//! Streamable HTTP.

use authstage_wire::{Deviation, EVENT_STREAM, Notes, Request, Response};
use serde_json::Value;

use crate::rpc::{Failure, Outcome, SERVER_ERROR, check_body, is_batch, messages};
use crate::server::McpServer;
use crate::sessions::Caller;
use crate::settings::{Replies, Revision};
use crate::state::Session;

pub(crate) const SESSION: &str = "mcp-session-id";
pub(crate) const VERSION: &str = "mcp-protocol-version";

impl McpServer {
    pub(crate) fn streamable(&self, request: &Request, notes: &mut Notes) -> Outcome {
        let has_handshake = self.settings.newest_with_handshake().is_some();
        let resumes =
            self.settings.sse.resume_after.is_some() && request.header("last-event-id").is_some();
        let is_offered = match request.method.as_str() {
            "POST" => true,
            "GET" => has_handshake && (self.settings.get_stream || resumes),
            "DELETE" => has_handshake && self.settings.sessions,
            _ => false,
        };
        if !is_offered {
            // With no token of ours it is a probe, which is owed the challenge.
            if request.bearer.is_none() {
                self.admit(request, notes)?;
            }
            return Ok(Response::only("POST"));
        }
        let has_token = self.admit(request, notes)?;
        if request.method == "POST" {
            return self.post(request, has_token, notes);
        }
        let (session, _) = self.session_of(request, notes)?;
        if request.method == "GET" {
            note_accept(request, &[EVENT_STREAM], notes);
            return match resumes {
                true => self.resume(request, notes),
                false => Ok(self.listen(session)),
            };
        }
        let sessions = &mut self.state.lock().sessions;
        sessions.retain(|id, _| Some(id.as_str()) != session);
        Ok(Response::empty(200))
    }

    fn post(&self, request: &Request, has_token: bool, notes: &mut Notes) -> Outcome {
        check_body(request, self.settings.sse.pad, notes)?;
        note_accept(request, &["application/json", EVENT_STREAM], notes);
        if self.is_stateless(request) {
            return self.stateless(request, has_token, notes);
        }
        if request.rpc() == Some("server/discover") {
            let failure = Failure::new(SERVER_ERROR, "Bad Request: send initialize first");
            return Err(failure.refuse(400, request, notes));
        }
        let initializes = request.rpc() == Some("initialize");
        let opened = (initializes && self.settings.sessions)
            .then(|| self.state.lock().open_session(request.bearer));
        let (session, revision) = match initializes {
            true => (opened.as_deref(), None),
            false => self.session_of(request, notes)?,
        };
        if is_batch(request) && revision > Some(Revision::V2025_03_26) {
            return Err(Failure::no_batches().refuse(400, request, notes));
        }
        let caller = Caller { session, has_token };
        let replies = messages(request)
            .iter()
            .filter_map(|message| self.handle(message, caller, notes));
        let response = self.respond(request, replies.collect(), revision);
        Ok(match &opened {
            Some(session) => response.with(SESSION, session),
            None => response,
        })
    }

    pub(crate) fn respond(
        &self,
        request: &Request,
        replies: Vec<Value>,
        revision: Option<Revision>,
    ) -> Response {
        match (self.settings.replies, replies.as_slice()) {
            (_, []) => Response::empty(202),
            (Replies::Sse, _) => self.event_reply(request, &replies, revision),
            (Replies::Json, [only]) if !is_batch(request) => Response::json(200, only),
            (Replies::Json, _) => Response::json(200, &replies),
        }
    }

    fn is_of_other_token(&self, session: &Session, request: &Request) -> bool {
        self.settings.session_tied_to_token
            && session.token.is_some_and(|own| Some(own) != request.bearer)
    }

    /// Checks the session and version headers of a request that follows `initialize`.
    fn session_of<'a>(
        &self,
        request: &'a Request,
        notes: &mut Notes,
    ) -> Outcome<(Option<&'a str>, Option<Revision>)> {
        let named = request.header(VERSION);
        if named.is_some_and(|name| self.settings.speaks(name).is_none()) {
            let failure = Failure::new(
                SERVER_ERROR,
                "Bad Request: unsupported MCP-Protocol-Version",
            );
            return Err(failure.refuse(400, request, notes));
        }
        let state = self.state.lock();
        let id = request.header(SESSION).filter(|_| self.settings.sessions);
        let revision = match id.map(|id| state.sessions.get(id)) {
            Some(Some(session)) if self.is_of_other_token(session, request) => {
                let detail = "this session was opened with another token";
                return Err(Box::new(self.refuse_token(
                    request,
                    401,
                    "invalid_token",
                    detail,
                    notes,
                )));
            }
            Some(Some(session)) => session.revision,
            Some(None) => {
                return Err(Failure::no_session().refuse(404, request, notes));
            }
            None if self.settings.sessions => {
                notes.tolerate(Deviation::NoSession, "Mcp-Session-Id is missing");
                state.last_revision
            }
            None => state.last_revision,
        };
        match (named, revision) {
            (None, Some(agreed)) if agreed >= Revision::V2025_06_18 => {
                notes.tolerate(
                    Deviation::NoVersionHeader,
                    "MCP-Protocol-Version is missing",
                );
            }
            (Some(named), Some(agreed)) if named != agreed.name() && id.is_some() => {
                let detail = format!("MCP-Protocol-Version is {named}, but {agreed} was agreed");
                notes.tolerate(Deviation::OtherVersionHeader, detail);
            }
            _ => {}
        }
        Ok((id, revision))
    }
}

fn note_accept(request: &Request, needed: &[&str], notes: &mut Notes) {
    let lists = |media_type: &str| {
        let mut values = request.headers.get_all("accept").iter();
        values.any(|value| {
            value
                .to_str()
                .is_ok_and(|text| text.to_ascii_lowercase().contains(media_type))
        })
    };
    if let Some(lacking) = needed.iter().find(|media_type| !lists(media_type)) {
        notes.tolerate(
            Deviation::NarrowAccept,
            format!("Accept does not list {lacking}"),
        );
    }
}
