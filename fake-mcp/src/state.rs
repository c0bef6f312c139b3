//! What the resource remembers between requests. Every table is bounded.

use std::time::Instant;

use authstage_wire::{SecretId, Table, random_text};
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::settings::Revision;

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
    pub initialized: bool,
    /// The access token that opened it.
    pub token: Option<SecretId>,
    pub answered_ids: Table<String, ()>,
    /// Open GET streams, which end when the session does.
    pub streams: Vec<mpsc::Sender<Bytes>>,
}

pub(crate) struct Parked {
    pub events: Bytes,
    pub since: Instant,
}

impl State {
    pub fn open_session(&mut self, token: Option<SecretId>) -> String {
        let id = format!("session-{}", random_text(16));
        let session = Session {
            revision: None,
            initialized: false,
            token,
            answered_ids: Table::new(256),
            streams: Vec::new(),
        };
        self.sessions.insert(id.clone(), session);
        id
    }
}
