//! The links of the chain from a client's start to a tool's reply.

use authstage_report::trace::{Entry, EntryKind, Exchange, Role};
use authstage_wire::Endpoint;

/// The links, in the order that a client passes them.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
pub enum Link {
    #[strum(to_string = "the client starts")]
    Start,
    #[strum(to_string = "it connects to the stage")]
    Connect,
    #[strum(to_string = "it trusts the stage's CA")]
    Trust,
    #[strum(to_string = "it finds the authorization server")]
    Discover,
    #[strum(to_string = "it opens the browser")]
    Browser,
    #[strum(to_string = "the server accepts its request")]
    Authorize,
    #[strum(to_string = "its callback answers")]
    Callback,
    #[strum(to_string = "it gets a token")]
    Token,
    /// A client that logs in through its daemon needs this link first.
    #[strum(to_string = "its daemon starts")]
    Daemon,
    #[strum(to_string = "it reaches the server with the token")]
    Serve,
    #[strum(to_string = "it shows the tool's reply")]
    Reply,
}

impl Link {
    /// The furthest link that one entry of a trace shows the client to have passed.
    pub fn passed_in(entry: &Entry) -> Option<Self> {
        match &entry.kind {
            _ if entry.actor == Role::Runner => None,
            EntryKind::Request(exchange) => Self::passed_by(exchange, entry.step),
            EntryKind::HandshakeFailed { .. } => Some(Self::Connect),
            EntryKind::Callback {
                status: Some(..400),
                ..
            } => Some(Self::Callback),
            EntryKind::Callback { .. }
            | EntryKind::BrowserOpened { .. }
            | EntryKind::Changed { .. }
            | EntryKind::Printed { .. }
            | EntryKind::ClientKilled => None,
        }
    }

    fn passed_by(exchange: &Exchange, step: Option<usize>) -> Option<Self> {
        let status = exchange.reply.as_ref()?.status;
        let worked_at = |endpoint: Endpoint| {
            *exchange.endpoint == endpoint.to_string() && status < 400 && exchange.refused.is_none()
        };
        // The first step may log in by a call, which says nothing of the call that follows it.
        let is_call = step > Some(0)
            && exchange.operation.as_deref() == Some("tools/call")
            && !exchange.presented.is_empty();
        let signs = [
            (Self::Serve, worked_at(Endpoint::Mcp) && is_call),
            (Self::Token, worked_at(Endpoint::Token)),
            (Self::Authorize, worked_at(Endpoint::Authorize)),
            (Self::Discover, worked_at(Endpoint::Register)),
            (Self::Discover, worked_at(Endpoint::AsMetadata)),
            (Self::Trust, exchange.party == Role::Resource),
        ];
        let shown = signs.into_iter().find(|(_, is_shown)| *is_shown);
        shown.map(|(link, _)| link)
    }
}
