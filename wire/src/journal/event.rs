//! The facts that a stage records. Nothing here is redacted, and nothing here is a judgement.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Change, FaultId, SecretId};

/// One fact, in the order that it happened.
#[derive(Debug, Clone)]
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
}

/// What a request asked for, whichever path serves it on this stage.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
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
    /// A path that nothing serves.
    Unknown,
}

/// Ties a request's arrival, effects, reply and delivery together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequestId(pub u64);

#[derive(Debug, Clone)]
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
        chunk: Bytes,
    },
    /// Whether the whole reply was written to a connection that was still open.
    Ended {
        request: RequestId,
        delivered: bool,
    },
    Changed(Change),
    /// Something else that was done to the stage by hand, in words.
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

/// A request as it arrived, with what the listener and the server's router read from it.
#[derive(Debug, Clone)]
pub struct Request {
    pub id: RequestId,
    pub party: Party,
    pub endpoint: Endpoint,
    pub method: http::Method,
    /// Absolute, with its query.
    pub url: url::Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The query, then the fields of a form body, decoded and in order.
    pub params: Vec<(String, String)>,
    /// The body, if it is JSON.
    pub json: Option<serde_json::Value>,
    /// The ledger's secrets in the Authorization header or as the whole value of a parameter.
    pub presented: Vec<SecretId>,
    /// The one of them that is an access token in the Authorization header.
    pub bearer: Option<SecretId>,
}

impl Request {
    /// The first value of a query or form parameter. An empty one counts as absent.
    pub fn param(&self, name: &str) -> Option<&str> {
        let mut named = self
            .params
            .iter()
            .filter(|(key, value)| key == name && !value.is_empty());
        named.next().map(|(_, value)| value.as_str())
    }

    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The credentials in the Authorization header, if it uses `scheme`, in any case.
    pub fn authorization(&self, scheme: &str) -> Option<&str> {
        let (used, credentials) = self.header("authorization")?.split_once(' ')?;
        used.eq_ignore_ascii_case(scheme)
            .then(|| credentials.trim())
    }

    /// The OAuth grant type.
    pub fn grant(&self) -> Option<&str> {
        self.param("grant_type")
    }

    /// The JSON-RPC method.
    pub fn rpc(&self) -> Option<&str> {
        self.json.as_ref()?.get("method")?.as_str()
    }

    /// The tool that a `tools/call` names.
    pub fn tool(&self) -> Option<&str> {
        let name = self.json.as_ref()?.pointer("/params/name")?.as_str();
        name.filter(|_| self.rpc() == Some("tools/call"))
    }
}

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Empty for a stream, whose chunks follow as events.
    pub body: Bytes,
}

/// One login and every token that descends from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GrantId(pub u32);

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Registered {
        client_id: String,
    },
    /// A code or token was handed out. `parent` is the code or refresh token that bought it.
    Issued {
        secret: SecretId,
        grant: GrantId,
        parent: Option<SecretId>,
    },
    /// A code or token was looked up, and this is how it stood just before.
    Presented {
        secret: SecretId,
        standing: Standing,
    },
    /// A token stopped being valid.
    Retired {
        secret: SecretId,
        standing: Standing,
    },
    GrantRevoked {
        grant: GrantId,
        reason: String,
    },
    /// The request was turned down, with this OAuth or bearer error code.
    Refused {
        error: String,
        detail: String,
    },
    /// The client strayed in a way that the server put up with.
    Tolerated {
        deviation: Deviation,
        detail: String,
    },
    /// The resource served an MCP request that carried a good token.
    Served {
        rpc: String,
    },
    /// A protocol revision was agreed, by `initialize` or by a stateless request.
    Negotiated {
        revision: String,
        session: Option<String>,
    },
    ToolRan {
        tool: String,
        text: String,
        receipt: String,
    },
    /// The client read an endless reply all the way to the cap.
    FloodRead {
        bytes: usize,
    },
}

/// Whether a code or token is still good, and if not, why.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Standing {
    Valid,
    Expired,
    Revoked,
    /// A refresh token that has a successor, whether or not the server forgives its use.
    Rotated,
    /// A code that was already redeemed.
    Spent,
}

/// The lesser faults that the fakes record and let pass, for the scenario that owns the rule.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Deviation {
    NoResource,
    /// A `resource` other than the one published.
    OtherResource,
    NoState,
    NoPkce,
    PlainPkce,
    /// A verifier outside 43 to 128 unreserved characters.
    MalformedVerifier,
    UnknownScope,
    /// A refresh under a client id other than the one that the token was issued to.
    OtherClient,
    NoSession,
    NoVersionHeader,
    /// An Accept header that lacks JSON or SSE.
    NarrowAccept,
    /// The published `resource`, but in another case or with a final slash added or dropped.
    RespelledResource,
    /// An authorization request with no `scope`, which is legal.
    NoScope,
    /// A loopback redirect on a port other than the registered one, which is legal.
    OtherPort,
    /// A grant type that the client's registration does not list.
    UnregisteredGrant,
    /// The right client secret, sent by a method that is not on offer.
    OtherAuthMethod,
    /// A client secret in both the Authorization header and the body.
    TwoAuthMethods,
    /// A `client_id` in the body beside Basic credentials, which is legal.
    RepeatedClientId,
    /// Basic credentials that were not form-encoded first.
    UnencodedBasic,
    /// A bearer token where a DPoP-bound one was on offer.
    NoDpop,
    /// A device code polled sooner than the interval allows.
    FastPoll,
    /// An `MCP-Protocol-Version` other than the one negotiated.
    OtherVersionHeader,
    /// A request in a session before `notifications/initialized`.
    NotInitialized,
    /// A JSON-RPC id that is null, or that this session has already answered.
    BadRpcId,
    /// A stream resumed sooner than its `retry` field allows.
    EarlyReconnect,
    /// A stateless request whose `_meta` does not name the client.
    NoClientInfo,
}
