//! The tests behind the rules. Each is a pure function of the evidence.

mod consent;
mod counting;
mod device;
mod dispatch;
mod extension;
mod forged_callback;
mod hostile;
mod identity;
mod page;
mod refresh;
mod retry;
mod servers;
mod storage;
mod users;

pub use dispatch::run;
