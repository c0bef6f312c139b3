//! What Authstage's fake servers share: listener, journal, secret ledger, clock and fault rules.
//!
//! A fake implements [`Server`]. A [`Listener`] carries each request to it through a [`Wire`], which
//! records the request, fires the faults that match it, and records the reply and its delivery.

mod access;
mod address;
pub mod body_text;
mod clock;
mod credentials;
mod event_stream;
mod fault;
mod journal;
mod ledger;
mod listener;
mod network;
pub mod placeholder;
pub mod pointer;
pub mod proxy;
mod response;
pub mod seconds;
mod secret;
mod server;
mod table;
mod tls;
pub mod user;

pub use access::{Access, Denial, TokenChecker};
pub use address::{check_path, check_scopes, is_loopback};
pub use clock::Clock;
pub use event_stream::EventData;
pub use fault::{
    Change, Fault, FaultId, Faults, Hold, Holds, Moment, PLAIN_GRANTS, Patch, Pattern,
    ScriptedReply, Stream, Trigger, Wanted,
};
pub use futures_util::future::BoxFuture;
pub use journal::{
    Actor, Deviation, Effect, Endpoint, Event, EventKind, Exchange, GrantId, Journal, ModelTurn,
    Party, RECORDED_BODY_LIMIT, Reply, Request, RequestId, Sender, Standing,
};
pub use ledger::{Ledger, SECRETS_PER_KIND, random_text};
pub use listener::{BasicCredentials, FLOOD_LIMIT, Listener, Listening, REQUEST_BODY_LIMIT};
pub use network::Network;
pub use response::{EVENT_STREAM, FORM, Pace, Response, error_description, header_value};
pub use secret::{Secret, SecretId, SecretKind};
pub use server::{
    BROWSER_HEADER, NO_LIMIT, Notes, Observer, SECOND_TRY, Server, Wire, browser_key,
};
pub use table::Table;
pub use tls::{Certificate, TlsSettings};
