//! Scenarios, rules and provider presets as types.
//!
//! The file format is stable, and these types may change in any release. Their enums are
//! exhaustive, so that the compiler finds each place which a new step or check must be added to.

mod ability;
mod built_in;
mod cases;
mod catalogue;
mod check;
mod core;
mod entry;
mod expect;
mod file_kind;
mod foundations;
mod generated;
mod given;
mod is_default;
mod loaded;
mod provider;
mod request_tests;
mod rules;
mod scenario;
mod second;
mod selection;
mod settings;
mod step;
mod step_table;
mod step_words;
mod templates;
mod users;
mod validate;
mod warnings;

pub use ability::{Ability, Via};
pub use cases::file_schema;
pub use catalogue::Catalogue;
pub use check::{Check, Prerequisite, Test};
pub use entry::Entry;
pub use expect::Expect;
pub use file_kind::FileKind;
pub use generated::{covered_errors, covered_fields, covered_settings};
pub use given::Given;
pub use loaded::Loaded;
pub use provider::{Evidence, Provider, Quirk, providers};
pub use request_tests::{Count, Each, Since};
pub use rules::{Basis, Harm, Level, Rule, RuleId, built_in_rule, built_in_rule_ids, rule_book};
pub use scenario::{Scenario, ScenarioFile};
pub use second::{Resource, Second, Sharing};
pub use selection::{SelectError, Selection};
pub use settings::{Control, SettingsTables};
pub use step::{Action, Call, Callers, Goal, Login, Patience, ServerAction, Step, Task, Terms};
pub use step_table::{BadKey, StepTable};
pub use step_words::{BrowserMode, Damage, HostKind, Outcome, StepKind};
pub use templates::templates_of;
pub use users::{DEFAULT_USER, Users};
pub use validate::MAX_SLEEP;
