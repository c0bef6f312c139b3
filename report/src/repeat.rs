//! Folds several runs of one scenario into one result.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Finding, Note, ScenarioResult, Verdict, link_to_cause, own_text};

/// How often a repeated scenario failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeats {
    pub runs: u32,
    pub failed: u32,
}

impl fmt::Display for Repeats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = 100.0 * f64::from(self.failed) / f64::from(self.runs.max(1));
        write!(
            f,
            "failed {} of {} runs ({percent:.0}%)",
            self.failed, self.runs
        )
    }
}

impl ScenarioResult {
    /// Folds in another run of the same scenario, keeping the evidence of the gravest.
    pub fn add_repeat(&mut self, mut other: Self, strict: bool) {
        let count = |run: &Self| {
            let has_failed =
                run.verdict <= Verdict::Fail || (strict && run.verdict == Verdict::Warn);
            run.repeats.unwrap_or(Repeats {
                runs: 1,
                failed: has_failed.into(),
            })
        };
        let (ours, theirs) = (count(self), count(&other));
        if other.verdict < self.verdict {
            std::mem::swap(self, &mut other);
        }
        for finding in &mut self.findings {
            finding.flaky |= other.same_as(finding).is_none_or(|same| same.flaky);
        }
        self.under_load &= other.under_load;
        self.take_in(other);
        self.repeats = Some(Repeats {
            runs: ours.runs + theirs.runs,
            failed: ours.failed + theirs.failed,
        });
    }

    /// Its repeats, if some failed and some did not.
    pub fn flaky(&self) -> Option<Repeats> {
        self.repeats
            .filter(|repeats| (1..repeats.runs).contains(&repeats.failed))
    }

    /// Whether a new failure of it rests on timing, and so must be confirmed before it counts.
    pub fn needs_second_look(&self) -> bool {
        let mut findings = self.findings.iter();
        findings.any(|finding| {
            finding.rests_on_timing && finding.fails(true) && finding.known.is_none()
        })
    }

    /// Drops the findings that rest on timing, unless a second run, made alone, shows them too.
    pub fn confirm_by(&mut self, mut second: Self) {
        let is_unconfirmed =
            |finding: &mut Finding| finding.rests_on_timing && second.same_as(finding).is_none();
        let dropped = Vec::from_iter(self.findings.extract_if(.., is_unconfirmed));
        // The second run's evidence is the cleaner, unless only the first shows a fault on the wire.
        let is_shown_again =
            |finding: &Finding| !finding.fails(true) || second.same_as(finding).is_some();
        if second.verdict == Verdict::Error || self.findings.iter().all(is_shown_again) {
            std::mem::swap(self, &mut second);
            // The first run's notes and causes explain a failure that the second run's evidence lacks.
            second.notes.clear();
            for finding in &mut second.findings {
                finding.cause = None;
            }
        }
        self.take_in(second);
        if matches!(self.verdict, Verdict::Fail | Verdict::Warn) {
            self.verdict = Verdict::of(&self.findings);
        }
        if let Some(first) = dropped.iter().find(|finding| finding.fails(true)) {
            self.notes.push(Note::from(own_text(format!(
                "{} broke {} once, but not when it was run again alone, so that does not count: {}",
                self.name, first.rule, first.message
            ))));
        }
    }

    /// A finding that says all that `finding` says.
    fn same_as(&self, finding: &Finding) -> Option<&Finding> {
        self.findings.iter().find(|ours| {
            ours.rule == finding.rule
                && ours.level <= finding.level
                && ours.fingerprint == finding.fingerprint
        })
    }

    /// Adds what only another run of the scenario showed. A baseline must not excuse one failure
    /// and so hide another.
    fn take_in(&mut self, other: Self) {
        let other_sandbox = other
            .kept_sandbox
            .map(|path| format!("another run's sandbox was kept, with its secrets, in {path}"));
        let notes = (other.notes.into_iter()).chain(other_sandbox.map(own_text).map(Note::from));
        let new_notes: Vec<_> = notes.filter(|note| !self.notes.contains(note)).collect();
        self.notes.extend(new_notes);
        for finding in &mut self.observed {
            let same = other
                .observed
                .iter()
                .find(|same| same.breach() == finding.breach());
            finding.flaky |= same.is_none_or(|same| same.flaky);
        }
        for finding in other.observed {
            if !self
                .all_findings()
                .any(|ours| ours.breach() == finding.breach())
            {
                self.observed.push(Finding {
                    request: None,
                    flaky: true,
                    ..finding
                });
            }
        }
        let both = [&self.findings[..], &other.findings].concat();
        for finding in other.findings {
            if self.same_as(&finding).is_none() {
                self.findings.push(Finding {
                    request: None,
                    cause: None,
                    flaky: true,
                    ..finding
                });
            }
        }
        // A cause that either run found holds for the folded result. This run's comes first.
        for symptom in &both {
            if let Some(cause) = &symptom.cause {
                link_to_cause(&mut self.findings, &symptom.rule, symptom.step, cause);
            }
        }
    }
}
