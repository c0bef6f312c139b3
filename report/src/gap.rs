//! What a run does not show: checks that were not made, scenarios whose subject the client never
//! reached, and habits that the stage adapted to.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::own_verdict::OwnVerdict;
use crate::text::{counted, some_of};
use crate::{Note, RunResult, ScenarioResult, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GapKind {
    #[strum(serialize = "Not reached")]
    NotReached,
    #[strum(serialize = "Not checked")]
    NotChecked,
    Adapted,
}

/// One thing that was left open, with all the scenarios that it holds for.
#[derive(Debug, Serialize)]
pub(crate) struct Gap<'a> {
    pub kind: GapKind,
    pub text: String,
    /// Empty if it holds for the run as a whole.
    pub scenarios: Vec<&'a str>,
}

impl Gap<'_> {
    /// The gap's text, with the names of up to `most` of its scenarios.
    pub fn told(&self, most: usize) -> String {
        match (self.kind, self.scenarios.len()) {
            (_, 0) => self.text.clone(),
            (GapKind::Adapted, count) => {
                format!("{} (in {})", self.text, counted(count, "scenario"))
            }
            _ => format!("{} (in {})", self.text, some_of(&self.scenarios, most)),
        }
    }
}

impl RunResult {
    /// The gaps of the run and of its scenarios. Skipped scenarios are listed by `skips` instead.
    pub(crate) fn gaps(&self) -> Vec<Gap<'_>> {
        let of_run = self.notes.iter().filter_map(gap_in);
        let mut gaps: BTreeMap<_, Vec<&str>> = of_run.map(|gap| (gap, Vec::new())).collect();
        for scenario in &self.scenarios {
            for gap in scenario.gaps() {
                gaps.entry(gap).or_default().push(&scenario.name);
            }
        }
        let gaps = gaps.into_iter().map(|((kind, text), scenarios)| Gap {
            kind,
            text,
            scenarios,
        });
        gaps.collect()
    }
}

impl ScenarioResult {
    pub(crate) fn gaps(&self) -> impl Iterator<Item = (GapKind, String)> {
        let not_reached = match self.own_verdict() {
            OwnVerdict::NotReached if self.verdict != Verdict::Skip => self.why_not_reached(),
            _ => None,
        };
        let not_reached = not_reached.map(|why| (GapKind::NotReached, why));
        (not_reached.into_iter()).chain(self.notes.iter().filter_map(gap_in))
    }
}

fn gap_in(note: &Note) -> Option<(GapKind, String)> {
    match note {
        Note::NotChecked { what, why } => Some((GapKind::NotChecked, format!("{what}: {why}"))),
        Note::Adapted { how } => Some((GapKind::Adapted, how.to_string())),
        Note::NotReached { .. } | Note::Other { .. } => None,
    }
}
