//! One request of a history: what it asked for, and what came of it.

use std::time::Duration;

use authstage_wire::{GrantId, RequestId, SecretId, Standing};

use super::account::Account;
use crate::departure::{Departure, Kind};

#[derive(Debug, Clone)]
pub struct Request {
    pub id: RequestId,
    /// The journal's `seq` at its arrival.
    pub arrived: u64,
    /// The journal's `seq` at its reply.
    pub replied: Option<u64>,
    pub at: Duration,
    pub step: Option<usize>,
    pub account: Account,
    pub op: Op,
    pub outcome: Outcome,
    /// Such as `POST /token (refresh_token)`.
    pub title: String,
    /// Such as `400 invalid_grant` or `no reply`.
    pub answer: String,
    pub origin: String,
    pub path: String,
    /// The stage's access token in its Authorization header.
    pub bearer: Option<SecretId>,
    /// How the code or token that it presented stood at the server.
    pub standing: Option<Standing>,
    pub issued: Issued,
    /// True if the server revoked the grant because of it.
    pub cost_grant: bool,
    /// True if a fault fired on it.
    pub is_faulted: bool,
    /// False if a fault or a compression changed the reply, so that a client may not have read it.
    pub has_plain_reply: bool,
    /// True if the reply to an MCP request had its answer, untouched. A stream may end before that.
    pub has_answer: bool,
    pub retry_after: Option<Duration>,
    /// What is wrong with the request by itself. A flaw is not proved if the client was led to it.
    pub flaws: Vec<Departure>,
}

/// What a request asks for.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
pub enum Op {
    /// `leads_to` is the origin of the authorization server that a resource's metadata names.
    Discover {
        document: Document,
        leads_to: Option<String>,
    },
    Register,
    Authorize(Authorization),
    /// The start of the device flow, with the time that must pass between polls.
    StartDevice {
        interval: Duration,
    },
    /// Trades a code for tokens. `code` is None if it is none of the stage's.
    Redeem {
        code: Option<SecretId>,
    },
    Poll {
        code: Option<SecretId>,
    },
    /// `is_astray` is true if the client made up the URL.
    Refresh {
        token: Option<SecretId>,
        is_astray: bool,
    },
    /// A token request that needs no user.
    OtherGrant,
    Revoke,
    /// A POST to the resource. `body` is a hash, which tells one message from another.
    Call {
        rpc: Option<String>,
        body: u64,
    },
    /// A GET at the resource.
    Stream,
    /// A path that nothing serves. `is_rpc` is true if the body is an MCP message.
    Stray {
        is_rpc: bool,
    },
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Document {
    OfResource,
    /// `offers_registration` is known only of one that was served.
    OfServer {
        offers_registration: bool,
    },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Authorization {
    pub state: Option<String>,
    pub challenge: Option<String>,
    /// False if the client fetched the URL itself.
    pub is_by_browser: bool,
    pub callback: Callback,
}

/// What an authorization sent the browser back with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Callback {
    /// The server showed a page.
    #[default]
    None,
    Good,
    /// It has an error, or no code.
    Denied,
    /// It has a code, and not the `state` that was sent.
    WrongState,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Ok,
    /// The answer will be the same on another try.
    Refused(Refusal),
    /// Another try may work. It holds the error code that the client was told.
    Transient(Option<String>),
    /// No reply arrived whole, so the client cannot know what the server did.
    Lost,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Refusal {
    pub status: u16,
    /// The error code that the client was told.
    pub error: Option<String>,
    /// The error code of the server itself. None if a fault answered in its place.
    pub own_error: Option<String>,
    /// What the client did wrong, if it does not get past the refusal.
    pub blame: Option<Departure>,
}

/// What a request was given.
#[derive(Debug, Clone, Copy, Default)]
pub struct Issued {
    pub code: Option<SecretId>,
    pub access: Option<SecretId>,
    pub refresh: Option<SecretId>,
    pub grant: Option<GrantId>,
    /// The life that the reply stated for the access token.
    pub lifetime: Option<Duration>,
}

impl Op {
    /// The name of the request in a baseline. One piece of code sends every MCP message, and which
    /// of them a run sees is partly chance, so they have one name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Discover { .. } => "discovery",
            Self::Register => "registration",
            Self::Authorize(_) => "authorization",
            Self::StartDevice { .. } => "device authorization",
            Self::Redeem { .. } => "code exchange",
            Self::Poll { .. } => "device poll",
            Self::Refresh { .. } => "refresh",
            Self::OtherGrant => "token request",
            Self::Revoke => "revocation",
            Self::Call { .. } | Self::Stream | Self::Stray { .. } | Self::Other => "request",
        }
    }
}

impl Request {
    /// A request of the default account that went well. The fields say how one differs from that.
    pub fn new(id: u64, op: Op) -> Self {
        Self {
            id: RequestId(id),
            arrived: 2 * id,
            replied: Some(2 * id + 1),
            at: Duration::ZERO,
            step: None,
            account: Account::default(),
            op,
            outcome: Outcome::Ok,
            title: format!("request #{id}"),
            answer: "200".into(),
            origin: String::new(),
            path: String::new(),
            bearer: None,
            standing: None,
            issued: Issued::default(),
            cost_grant: false,
            is_faulted: false,
            has_plain_reply: true,
            has_answer: true,
            retry_after: None,
            flaws: Vec::new(),
        }
    }

    pub fn is_ok(&self) -> bool {
        self.outcome == Outcome::Ok
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        match &self.outcome {
            Outcome::Refused(refusal) => Some(refusal),
            Outcome::Ok | Outcome::Transient(_) | Outcome::Lost => None,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.op, Op::Call { .. })
    }

    pub fn is_refresh(&self) -> bool {
        matches!(self.op, Op::Refresh { .. })
    }

    pub fn rpc(&self) -> Option<&str> {
        match &self.op {
            Op::Call { rpc, .. } => rpc.as_deref(),
            _ => None,
        }
    }

    /// False for the stream, and for what a client sends as it leaves.
    pub fn leads_on(&self) -> bool {
        match self.op {
            Op::Call { .. } => self.rpc() != Some("notifications/cancelled"),
            Op::Stream | Op::Revoke | Op::Other => false,
            _ => true,
        }
    }

    /// Whether the server issued tokens for a login that needs the user, whether or not they arrived.
    pub fn is_login(&self) -> bool {
        matches!(self.op, Op::Redeem { .. } | Op::Poll { .. }) && self.issued.access.is_some()
    }

    /// Whether the resource answered with a 401.
    pub fn was_challenged(&self) -> bool {
        let is_401 = self.refusal().is_some_and(|refusal| refusal.status == 401);
        is_401 && matches!(self.op, Op::Call { .. } | Op::Stream)
    }

    /// Whether the resource answered a token with a 401.
    pub fn had_token_refused(&self) -> bool {
        self.was_challenged() && self.bearer.is_some()
    }

    /// Whether the server itself turned the request down, and no fault in its place.
    pub fn was_refused_by_server(&self) -> bool {
        (self.refusal()).is_some_and(|refusal| refusal.own_error.is_some())
    }

    /// Whether the code or token that it presented was no longer good.
    pub fn presented_dead_secret(&self) -> bool {
        (self.standing).is_some_and(|standing| standing != Standing::Valid)
    }

    /// A departure that this request shows.
    pub fn departure(&self, kind: Kind, message: impl Into<String>) -> Departure {
        Departure {
            step: self.step,
            request: Some(self.id),
            ..Departure::new(kind, message)
        }
    }

    /// A flaw of this request by itself. `mistake` says what is wrong in words that are the same in
    /// every run, which `detail` need not be.
    pub fn flaw(&self, kind: Kind, mistake: &str, detail: &str) -> Departure {
        let departure = self.departure(kind, format!("in {}, {detail}", self.title));
        departure.mistaken(format!("{}: {mistake}", self.op.name()))
    }
}
