//! The handshake and the sessions of the revisions that have them.

use std::time::Instant;

use authstage_wire::{Deviation, Effect, Notes, Table, random_text};
use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::methods::server_info;
use crate::rpc::reply;
use crate::{McpServer, Revision};

pub(crate) struct State {
    pub sessions: Table<String, Session>,
    /// What the last `initialize` agreed, which stands in where there is no session.
    pub last_revision: Option<Revision>,
    /// Open GET streams that belong to no session.
    pub loose_streams: Vec<mpsc::Sender<Bytes>>,
    /// Replies that wait for their stream to be resumed, by the id of its last event.
    pub parked: Table<String, Parked>,
    /// Streams that wait for the answer to a ping, by its id.
    pub pings: Table<String, Option<oneshot::Sender<()>>>,
    /// The JSON-RPC id of the request that each `requestState` was given to.
    pub request_states: Table<String, Value>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            sessions: Table::new(1000),
            last_revision: None,
            loose_streams: Vec::new(),
            parked: Table::new(16),
            pings: Table::new(100),
            request_states: Table::new(100),
        }
    }
}

pub(crate) struct Session {
    pub revision: Option<Revision>,
    initialized: bool,
    answered_ids: Table<String, ()>,
    /// Open GET streams, which end when the session does.
    pub streams: Vec<mpsc::Sender<Bytes>>,
}

pub(crate) struct Parked {
    pub events: Bytes,
    pub since: Instant,
}

impl State {
    pub fn open_session(&mut self) -> String {
        let id = format!("session-{}", random_text(16));
        let session = Session {
            revision: None,
            initialized: false,
            answered_ids: Table::new(256),
            streams: Vec::new(),
        };
        self.sessions.insert(id.clone(), session);
        id
    }
}

/// Who a message is from.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub session: Option<&'a str>,
    pub has_token: bool,
}

impl McpServer {
    /// Handles one message, and returns the reply if it is a request.
    pub(crate) fn handle(
        &self,
        message: &Value,
        caller: Caller,
        notes: &mut Notes,
    ) -> Option<Value> {
        let Some(method) = message["method"].as_str() else {
            let waiting = self
                .state
                .lock()
                .pings
                .get_mut(message["id"].as_str()?)?
                .take()?;
            let _ = waiting.send(());
            return None;
        };
        self.note_order(method, message.get("id"), caller, notes);
        if caller.has_token {
            let rpc = method.to_owned();
            notes.effect(Effect::Served { rpc });
        }
        let (id, params) = (message.get("id")?, &message["params"]);
        let outcome = match method {
            "initialize" => Ok(self.initialize(params, caller, notes)),
            "ping" | "logging/setLevel" => Ok(json!({})),
            _ => self.run(method, params, notes),
        };
        Some(reply(id, outcome))
    }

    fn initialize(&self, params: &Value, caller: Caller, notes: &mut Notes) -> Value {
        let newest = self.settings.newest_with_handshake();
        let asked = params["protocolVersion"]
            .as_str()
            .and_then(|name| self.settings.speaks(name));
        let revision = asked
            .filter(|revision| Some(*revision) <= newest)
            .or(newest);
        let mut state = self.state.lock();
        state.last_revision = revision;
        if let Some(session) = caller.session.and_then(|id| state.sessions.get_mut(id)) {
            session.revision = revision;
        }
        notes.effect(Effect::Negotiated {
            revision: revision.map(Revision::name).unwrap_or_default().to_owned(),
            session: caller.session.map(String::from),
        });
        json!({
            "protocolVersion": revision,
            "capabilities": self.capabilities(),
            "serverInfo": server_info(),
        })
    }

    fn note_order(&self, method: &str, id: Option<&Value>, caller: Caller, notes: &mut Notes) {
        if id.is_some_and(|id| !id.is_string() && !id.is_number()) {
            notes.tolerate(
                Deviation::BadRpcId,
                "a request's id must be a string or a number",
            );
        }
        let mut state = self.state.lock();
        let Some(session) = caller.session.and_then(|id| state.sessions.get_mut(id)) else {
            return;
        };
        session.initialized |= method == "notifications/initialized";
        let Some(id) = id else { return };
        if !session.initialized && !matches!(method, "initialize" | "ping") {
            notes.tolerate(
                Deviation::NotInitialized,
                "a request came before notifications/initialized",
            );
        }
        let id = id.to_string();
        if id.len() <= 128 && !session.answered_ids.insert(id.clone(), ()) {
            notes.tolerate(
                Deviation::BadRpcId,
                format!("this session has already answered the id {id}"),
            );
        }
    }
}
