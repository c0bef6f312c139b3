//! Short ways to write the usual patterns and faults in Rust. The fields can say everything else.

use serde_json::Value;

use crate::{Change, Endpoint, Fault, Moment, Pattern, ScriptedReply, Trigger};

impl Pattern {
    /// Any request to this endpoint.
    pub fn endpoint(endpoint: Endpoint) -> Self {
        Self {
            endpoint: Some(endpoint),
            ..Self::default()
        }
    }

    /// A token request with this `grant_type`.
    pub fn grant(grant: &str) -> Self {
        Self {
            grant: Some(grant.to_owned()),
            ..Self::endpoint(Endpoint::Token)
        }
    }

    /// An MCP request with this JSON-RPC method.
    pub fn rpc(method: &str) -> Self {
        Self {
            rpc: Some(method.to_owned()),
            ..Self::endpoint(Endpoint::Mcp)
        }
    }

    /// Only those that got this status. It is for looking back, not for a fault.
    #[must_use]
    pub fn answered(mut self, status: u16) -> Self {
        self.status = Some(status);
        self
    }
}

impl Fault {
    /// Starts a fault on every request that matches. It still needs something to do.
    pub fn on(pattern: Pattern) -> Self {
        let on = Trigger {
            pattern,
            ..Trigger::default()
        };
        Self {
            on,
            ..Self::default()
        }
    }

    /// Fires only on the `nth` match, counted from 1.
    #[must_use]
    pub fn nth(mut self, nth: u32) -> Self {
        self.on.nth = Some(nth);
        self
    }

    /// Answers with this status, in the server's place.
    #[must_use]
    pub fn reply(mut self, status: u16) -> Self {
        self.reply = Some(ScriptedReply {
            status,
            ..ScriptedReply::default()
        });
        self
    }

    /// Answers with this status and body, in the server's place.
    #[must_use]
    pub fn reply_json(mut self, status: u16, json: Value) -> Self {
        self.reply = Some(ScriptedReply {
            status,
            json: Some(json),
            ..ScriptedReply::default()
        });
        self
    }

    /// Changes the state of the servers just before the request is served.
    #[must_use]
    pub fn change(mut self, change: Change) -> Self {
        self.change = Some(change);
        self
    }

    /// Closes the connection with no reply, before or after the server's work.
    #[must_use]
    pub fn hang_up(mut self, moment: Moment) -> Self {
        self.drop = Some(moment);
        self
    }
}
