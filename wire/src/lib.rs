//! What Authstage's fake servers share: listener, journal, secret ledger, clock and fault rules.
//!
//! A fake implements [`Server`]. A [`Listener`] carries each request to it through a [`Wire`], which
//! records the request, fires the faults that match it, and records the reply and its delivery.

mod access;
mod address;
mod clock;
mod credentials;
mod event_stream;
mod fault;
mod journal;
mod ledger;
mod listener;
mod network;
#[doc(hidden)]
pub mod placeholder;
pub mod pointer;
#[doc(hidden)]
pub mod proxy;
mod response;
mod secret;
mod server;
mod table;
mod tls;
#[doc(hidden)]
pub mod user;

pub use access::*;
pub use address::*;
pub use clock::*;
pub use event_stream::EventData;
pub use fault::*;
pub use futures_util::future::BoxFuture;
pub use journal::*;
pub use ledger::*;
pub use listener::*;
pub use network::Network;
pub use response::*;
pub use secret::*;
pub use server::*;
pub use table::*;
pub use tls::*;
