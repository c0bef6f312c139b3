//! `core`, the suite for pull requests. It is chosen by rule, so a new scenario joins it by itself.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::built_in;
use super::loaded::Loaded;
use super::rules::{Basis, Level};
use super::step::Step;

/// Whether the built-in scenario of this name is in `core`.
pub(super) fn has(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let all = built_in::entries(|_| true).filter_map(|entry| entry.load().ok());
        all.filter(belongs).map(|loaded| loaded.name).collect()
    });
    NAMES.contains(name)
}

/// A scenario is left out only if it merely warns of how the client bears with trouble. One that names
/// no rule or only notes, or that tempts the client to leak, is there for the errors that are judged everywhere.
fn belongs(loaded: &Loaded) -> bool {
    let scenario = &loaded.scenario;
    let rules = scenario.named_rules().into_iter();
    let rules = Vec::from_iter(rules.filter_map(|id| scenario.rule(id)));
    let warnings = || rules.iter().filter(|rule| rule.level == Level::Warning);
    rules.iter().any(|rule| rule.level == Level::Error)
        || warnings().next().is_none()
        || warnings().any(|rule| rule.basis == Basis::Spec)
        || scenario.steps.iter().all(Step::is_untroubled)
        || loaded.is_acceptance()
        || loaded.suites.iter().any(|suite| suite == "leaks")
}
