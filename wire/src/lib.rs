//! What Authstage's fake servers share: listener, journal, secret ledger, clock and fault rules.

mod fault;
mod journal;
mod secret;

pub use fault::*;
pub use journal::*;
pub use secret::*;
