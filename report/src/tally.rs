//! Counts of verdicts.

use std::fmt;

use crate::{ScenarioResult, Verdict};

/// Scenarios counted by how they ended. `Display` gives `6 passed, 2 failed`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub passed: usize,
    pub warned: usize,
    /// Warnings that the baseline lists; they do not count as `warned`.
    pub warned_as_known: usize,
    pub failed: usize,
    /// Failures that the baseline lists; they do not count as `failed`.
    pub known: usize,
    pub broken: usize,
    pub skipped: usize,
    pub not_run: usize,
}

impl Tally {
    /// Counts `scenarios`.
    pub fn of<'a>(scenarios: impl IntoIterator<Item = &'a ScenarioResult>) -> Self {
        let mut tally = Self::default();
        for scenario in scenarios {
            *match scenario.verdict {
                Verdict::Pass => &mut tally.passed,
                Verdict::Warn if !scenario.fails_run(true) => &mut tally.warned_as_known,
                Verdict::Warn => &mut tally.warned,
                Verdict::Fail if scenario.is_known_failure() => &mut tally.known,
                Verdict::Fail => &mut tally.failed,
                Verdict::Error => &mut tally.broken,
                Verdict::Skip => &mut tally.skipped,
            } += 1;
        }
        tally
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let others = [
            (self.warned, "warned"),
            (self.warned_as_known, "warned as known"),
            (self.failed, "failed"),
            (self.known, "failed as known"),
            (self.broken, "broke the harness"),
            (self.skipped, "skipped"),
            (self.not_run, "not run"),
        ];
        let mut present = others.into_iter().filter(|(count, _)| *count > 0);
        present.try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}
