//! Takes a client through the steps of a scenario, and writes down what happened. The verdict is
//! the judge's. Internal to Authstage: its API may change at any time.

pub mod browser;
mod clients;
mod desktop;
pub mod gather;
mod harness;
mod machine;
mod plan;
pub mod profile;
mod recording;
pub mod scheduler;
mod sharing;
mod step_loop;
mod survey;
mod testbed;

pub use desktop::Installed;
pub use harness::running::ScenarioRun;
pub use harness::surveying::Selection;
pub use harness::{Harness, Options};
pub use machine::port::{check_free, free_port};
pub use machine::shortage::{TASKS_OF_SCENARIO, check_files_for_scenario};
pub use machine::slot::{Slot, Slots};
pub use plan::Plan;
pub use plan::habits::Habits;
pub use profile::placeholders::unknown_placeholders;
pub use profile::spec::{Attachment, ClientSpec};
pub use recording::follow::Follower;
pub use recording::recorder::{NoRecord, Recorded, RunContext};
pub use survey::answers::Survey;
pub use testbed::debugger::Debugger;
pub use testbed::observer::ClientObserver;
pub use testbed::watching::{WatchMode, Watching};
