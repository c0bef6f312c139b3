//! Builds the record of a run, once its processes have ended and its ledger is complete.

pub(crate) mod lines;
mod logs;
mod output;
mod record;
mod watch;

pub use record::from_processes;
pub(crate) use record::{Steps, from_testbed};
