//! The format as it is today, for Authstage's own crates. It reads every stored file, and new keys
//! and steps go here.
//!
//! None of it is public API. That lets its enums stay exhaustive, so that the compiler finds each
//! place which a new step or check must be added to.

mod ability;
mod catalogue;
mod check;
mod core;
mod entry;
mod expect;
mod file_kind;
mod given;
mod loaded;
mod provider;
mod rules;
mod scenario;
mod second;
mod selection;
mod step;
mod step_table;
mod step_words;
mod unknown_keys;
mod users;
mod validate;
mod warnings;

pub use ability::Ability;
pub use catalogue::Catalogue;
pub use check::{Check, Prerequisite, Test};
pub use entry::Entry;
pub use expect::Expect;
pub use file_kind::FileKind;
pub use given::Given;
pub use loaded::Loaded;
pub(crate) use provider::overlaid;
pub use provider::{Provider, providers};
pub use rules::{Rule, rule_book};
pub use scenario::{Control, Scenario, ScenarioFile};
pub use second::{Resource, Second, Sharing};
pub use selection::{SelectError, Selection};
pub use step::{Action, Call, Callers, Goal, Login, Patience, ServerAction, Step, Task, Terms};
pub use step_table::{BadKey, StepTable};
pub use step_words::{BrowserMode, Damage, StepKind};
pub use users::{DEFAULT_USER, Users};

pub use crate::shared::{Basis, Count, Each, HostKind, Level, Outcome, RuleId, Since, Via};
