//! What a server did or saw while it worked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SecretId;

/// One login and every token that descends from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GrantId(pub u32);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
        /// For `insufficient_scope`: the first scope that the token lacks.
        missing_scope: Option<String>,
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
    /// What the scripted model made of a request.
    ModelTurn(ModelTurn),
}

/// A move of the scripted model, in the order of how far the agent has come.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
pub enum ModelTurn {
    #[strum(to_string = "answered a request that did not have the prompt")]
    NoPrompt,
    #[strum(to_string = "answered a request that offered no tools")]
    NoTools,
    #[strum(to_string = "asked for another turn, since the tool was not on offer yet")]
    Stalled,
    #[strum(to_string = "asked for a search of the tools")]
    Searched,
    #[strum(to_string = "gave up, since it was offered no such tool")]
    NotOffered,
    #[strum(to_string = "asked for the tool")]
    Called,
    #[strum(to_string = "repeated the tool's result")]
    Answered,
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

/// The lesser faults that the fakes record and let pass, for the judge to weigh.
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
