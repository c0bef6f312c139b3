//! The facts that a stage records. Nothing here is redacted, and nothing here is a judgement.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Change, Effect, FaultId, GrantId, Reply, Request};

/// One fact, in the order that it happened.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    /// Rises by one for each event, dropped ones included.
    pub seq: u64,
    /// Real time since the journal began.
    pub at: Duration,
    /// The scenario step that was running, counted from 0.
    pub step: Option<usize>,
    pub actor: Actor,
    pub kind: EventKind,
}

/// Who caused an event.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Actor {
    Client,
    Browser,
    Runner,
}

/// The origin that a request reached.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Party {
    As,
    Resource,
    /// An origin that no secret should ever reach.
    Stranger,
    /// The authorization server that a resource moves to.
    SecondAs,
    /// The scripted model that an agent asks.
    #[schemars(skip)]
    Model,
}

/// What a request asked for, whichever path serves it on this stage.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Endpoint {
    ResourceMetadata,
    AsMetadata,
    Register,
    Authorize,
    Token,
    Revoke,
    Introspect,
    Jwks,
    Userinfo,
    Device,
    ClientMetadata,
    Mcp,
    /// Any path of the scripted model.
    #[schemars(skip)]
    Model,
    /// A path that nothing serves.
    Unknown,
}

/// Ties a request's arrival, effects, reply and delivery together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequestId(pub u64);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum EventKind {
    /// A TLS handshake did not complete, as when a client distrusts the certificate.
    HandshakeFailed {
        party: Party,
        reason: String,
    },
    Arrived(Arc<Request>),
    FaultFired {
        request: RequestId,
        fault: FaultId,
        description: String,
    },
    /// What a server did or saw while it worked; without a request, the result of a [`Change`].
    Effect {
        request: Option<RequestId>,
        effect: Effect,
    },
    /// The reply as it was handed to the connection, after any fault.
    Replied {
        request: RequestId,
        reply: Arc<Reply>,
    },
    /// More of a streamed reply. An empty chunk stands for a mebibyte of filler.
    Streamed {
        request: RequestId,
        #[serde(serialize_with = "crate::body_text::serialize")]
        chunk: Bytes,
    },
    /// Whether the whole reply was written to a connection that was still open.
    Ended {
        request: RequestId,
        delivered: bool,
    },
    Changed(Change),
    /// A change that was made to some grants only.
    GrantsChanged {
        change: Change,
        grants: Vec<GrantId>,
        /// Whose grants they are, for the reader: some users, a resource's URL or `grant 2`.
        owner: String,
    },
    /// The machine was suspended. `may_end_login` is true if a refresh token or a client's secret has run out.
    Slept {
        seconds: u32,
        may_end_login: bool,
    },
    /// The proxy was asked for a host that is not the stage's. Each host is recorded once.
    ProxyRefused {
        host: String,
    },
    /// Something else that was done to the stage by hand, in words that only people read.
    Noted(String),
    /// The runner killed the client, or gave up waiting for it.
    ClientKilled,
    /// The client asked for a URL to be opened. `visited` is false for one that the browser refuses.
    BrowserOpened {
        url: String,
        visited: bool,
    },
    /// The browser took the redirect of `request` to the client. No `status`: nothing answered.
    Callback {
        request: Option<RequestId>,
        url: String,
        status: Option<u16>,
    },
}
