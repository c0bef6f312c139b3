//! Authstage's scenario format, its loader, the rule book and the built-in catalogue.

mod catalogue;
mod format;
mod provider;
mod rules;
pub mod text;
mod validate;
mod warnings;

pub use catalogue::{Catalogue, Entry, Loaded, SelectError, Selection};
pub use format::*;
pub use provider::{Evidence, Provider, Quirk, providers};
pub use rules::{Basis, Level, Rule, RuleId, rule_book};
