//! Turns the record of a run into findings. Internal to Authstage: its API may change at any time.
//!
//! [`judge`] is a pure function: nothing here starts a process, opens a file or reads a clock. All
//! the text that it gives out has passed through the scanner of the run that it came from.

mod answer;
mod causes;
mod checks;
mod control_run;
mod departure;
mod diagnosis;
mod disk;
mod draft;
mod drafts;
mod evidence;
mod explain;
mod exposure;
mod finding;
mod goal;
pub mod history;
mod judgement;
mod leaks;
pub mod live;
mod log_text;
pub mod model;
mod owners;
mod races;
mod recipients;
pub mod record;
mod redirects;
mod relayed;
mod replay;
mod rules;
mod secrets;
mod stall;
mod store;
mod timing;
pub mod traffic;
mod users;
mod words;

pub use control_run::{ControlRun, every_step_worked};
pub use departure::{Departure, Kind};
pub use diagnosis::{Diagnosis, Link, diagnose};
pub use goal::{Progress, is_past_count, progress};
pub use judgement::{Judgement, blank_result, judge, skipped_result};
pub use log_text::reads_as_log;
pub use owners::Owners;
pub use replay::Replay;
pub use rules::{Everywhere, is_healthy_step_rule};
pub use secrets::{Secrets, Sighting};
pub use store::{LearnedStore, Role, Store, generalised};
pub use timing::awaits_user;
pub use users::Users;
