//! What became of an earlier run's problems, in a run that was made to see whether they are fixed.

use serde::{Deserialize, Serialize};

use crate::{Redacted, RunResult, ScenarioResult, Verdict};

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
        let again = |name: &Redacted| self.scenarios.iter().find(|it| it.name == *name);
        let mut fixes = Vec::from_iter(earlier.problems().iter().map(|problem| {
            let shows = |scenario: &&ScenarioResult| {
                scenario.all_findings().any(|it| it.rule == problem.rule)
            };
            let before = Vec::from_iter(earlier.scenarios.iter().filter(shows));
            let remaining = Vec::from_iter(self.scenarios.iter().filter(shows));
            // A scenario that now fails for a new reason may not have come as far as the old one.
            let is_tested = |old: &&ScenarioResult| {
                again(&old.name).is_some_and(|new| {
                    let is_old = |rule: &Redacted| old.all_findings().any(|it| it.rule == *rule);
                    match new.verdict {
                        Verdict::Pass | Verdict::Warn => true,
                        Verdict::Fail => new.findings.iter().all(|it| is_old(&it.rule)),
                        Verdict::Skip | Verdict::Error => false,
                    }
                })
            };
            let (tested, untested): (Vec<_>, Vec<_>) = before.into_iter().partition(is_tested);
            // What the wire shows everywhere is gone if it is gone in one place.
            let is_fixed =
                untested.is_empty() || (problem.is_only_observed() && !tested.is_empty());
            let (state, scenarios) = match (remaining.is_empty(), is_fixed) {
                (false, _) => (FixState::Remains, remaining),
                (true, true) => (FixState::Fixed, Vec::new()),
                (true, false) => (FixState::NotTested, untested),
            };
            Fix {
                rule: problem.example.1.rule.clone(),
                state,
                scenarios: scenarios.iter().map(|it| it.name.clone()).collect(),
            }
        }));
        fixes.sort_by(|one, other| (one.state, &one.rule).cmp(&(other.state, &other.rule)));
        fixes.dedup();
        fixes
    }
}
