//! `core`, the suite for pull requests. It is chosen by rule, so a new scenario joins it by itself.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::catalogue::Catalogue;
use super::loaded::Loaded;
use super::rules::Level;

/// The scenarios that belong to `core` for a reason that their own rules do not show.
const ADDED: &str = include_str!("../../core.txt");

/// Whether the built-in scenario of this name is in `core`.
pub(super) fn has(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let catalogue = Catalogue::built_in();
        let all = (catalogue.entries().iter()).filter_map(|entry| entry.load().ok());
        all.filter(belongs).map(|loaded| loaded.name).collect()
    });
    NAMES.contains(name)
}

/// A scenario is left out only if the gravest rule that it names is a warning. One that names none or
/// only notes, or that tempts the client to leak, is there for the errors that are judged everywhere.
fn belongs(loaded: &Loaded) -> bool {
    let scenario = &loaded.scenario;
    let names_level = |level| {
        let mut rules = scenario
            .named_rules()
            .into_iter()
            .filter_map(|id| scenario.rule(id));
        rules.any(|rule| rule.level == level)
    };
    names_level(Level::Error)
        || !names_level(Level::Warning)
        || loaded.is_acceptance()
        || loaded.suites.iter().any(|suite| suite == "leaks")
        || ADDED.lines().any(|line| line == loaded.name)
}
