//! The handshake and the sessions of the revisions that have them.

use authstage_wire::{Deviation, Effect, Notes};
use serde_json::{Value, json};

use crate::methods::server_info;
use crate::rpc::reply;
use crate::server::McpServer;
use crate::settings::Revision;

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
