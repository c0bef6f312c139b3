//! A test harness for the OAuth side of MCP clients.

#[doc(hidden)]
pub mod cli;
pub mod stage;

mod browser;
mod checks;
mod client;
mod control;
mod diagnosis;
mod driver;
mod evidence;
mod explore;
mod harness;
mod judge;
mod launcher;
mod live;
mod plan;
mod process;
mod profile;
mod sandbox;
mod secrets;
mod slot;
mod standin;
mod suite;
mod template;
mod verdict;
