//! Authstage's scenario format, its loader, the rule book and the built-in catalogue.

mod catalogue;
mod entry;
mod format;
mod provider;
mod rules;
mod selection;
pub mod text;
mod validate;
mod warnings;

pub use catalogue::Catalogue;
pub use entry::{Entry, Loaded};
pub use format::*;
pub use provider::{Evidence, Provider, Quirk, providers};
pub use rules::{Basis, Level, Rule, RuleId, rule_book};
pub use selection::{SelectError, Selection};
