//! What became of an earlier run's problems, for `--rerun` and for a comparison of two results.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::rule_group::{is_client_rule, is_leak_rule};
use crate::{Finding, Redacted, RunResult, ScenarioResult};

/// One problem of the earlier run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub rule: Redacted,
    pub state: FixState,
    /// Of the scenarios that showed it, those that still do, or else those that were not judged again.
    pub scenarios: Vec<Redacted>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum FixState {
    #[strum(to_string = "fixed")]
    Fixed,
    #[strum(to_string = "remains")]
    Remains,
    #[strum(to_string = "not tested")]
    NotTested,
}

impl RunResult {
    pub fn fixes_since(&self, earlier: &Self) -> Vec<Fix> {
        let after = self.problems();
        let fix_of = |old| Fix::of(old, earlier, self, &after);
        let before = earlier.problems();
        let mut fixes = Vec::from_iter(before.iter().map(fix_of));
        fixes.sort_by(|one, other| (one.state, &one.rule).cmp(&(other.state, &other.rule)));
        fixes.dedup();
        fixes
    }
}

impl Fix {
    /// What became of `old`, a problem of the `earlier` run. `after` has the problems of the `later`.
    pub(crate) fn of(
        old: &Problem<'_>,
        earlier: &RunResult,
        later: &RunResult,
        after: &[Problem<'_>],
    ) -> Self {
        let same = after.iter().filter(|new| old.is_same_as(new));
        let remaining = Vec::from_iter(same.flat_map(|new| new.scenarios.iter().copied()));
        let (tested, mut untested): (Vec<&str>, Vec<&str>) =
            (old.scenarios.iter()).partition(|name| was_retested(old.rule, name, earlier, later));
        // What was only observed may show in every scenario, so one retest stands for those.
        if !tested.is_empty() {
            untested.retain(|name| !was_only_observed(old.rule, name, earlier));
        }
        let (state, run, names) = match (remaining.is_empty(), untested.is_empty()) {
            (false, _) => (FixState::Remains, later, remaining),
            (true, true) => (FixState::Fixed, later, Vec::new()),
            (true, false) => (FixState::NotTested, earlier, untested),
        };
        let names = HashSet::<&str>::from_iter(names);
        let scenarios = run.scenarios.iter().map(|scenario| &scenario.name);
        Self {
            rule: old.example.1.rule.clone(),
            state,
            scenarios: Vec::from_iter(
                scenarios
                    .filter(|name| names.contains(name.as_str()))
                    .cloned(),
            ),
        }
    }
}

/// Whether a scenario that broke `rule` was judged again. A new cause in it may only be hiding the
/// old one, unless that was a crash or a failed step, which ends a scenario before any other.
fn was_retested(rule: &str, name: &str, earlier: &RunResult, later: &RunResult) -> bool {
    let before = earlier.scenarios.iter().filter(|old| old.name == name);
    let is_new = |cause: &Finding| {
        let mut old_findings = before.clone().flat_map(ScenarioResult::all_findings);
        !is_leak_rule(&cause.rule) && old_findings.all(|old| old.rule != cause.rule)
    };
    later.reached(name).is_some_and(|again| {
        is_client_rule(rule)
            || !again
                .causes()
                .any(|cause| cause.fails(true) && is_new(cause))
    })
}

fn was_only_observed(rule: &str, name: &str, run: &RunResult) -> bool {
    let has_rule = |findings: &[Finding]| findings.iter().any(|finding| finding.rule == rule);
    let mut named = run
        .scenarios
        .iter()
        .filter(|scenario| scenario.name == name);
    named.all(|scenario| has_rule(&scenario.observed) && !has_rule(&scenario.findings))
}
