//! Takes a client through the steps of a scenario, and writes down what happened. The verdict is
//! the judge's. Internal to Authstage: its API may change at any time.

mod adapt;
mod answers;
mod bridge_session;
pub mod browser;
mod client;
mod clients;
mod command;
mod control_runs;
mod exit;
mod fake_host;
mod follow;
mod gate;
pub mod gather;
mod habits;
mod harness;
mod host_config;
mod launcher;
mod observer;
mod pace;
mod placeholders;
mod plan;
pub mod profile;
mod programs;
mod recorder;
pub mod scheduler;
mod slot;
mod spec;
mod stage_steps;
mod step_error;
mod step_loop;
mod survey;
mod testbed;
mod trials;
mod waiting;
mod watchdog;

pub use exit::exit_of;
pub use habits::Habits;
pub use harness::{Harness, Options, ScenarioRun};
pub use observer::ClientObserver;
pub use placeholders::unknown_placeholders;
pub use plan::Plan;
pub use recorder::{NoRecord, Recorded};
pub use slot::{Slot, Slots};
pub use spec::{Attachment, ClientSpec};
