//! What a run does not show: checks that were not made, points not reached, a stage that adapted.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::point::Point;
use crate::text::{counted, some_of};
use crate::{Remark, RunResult, ScenarioResult, Verdict};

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
    /// Its text, with up to `most` of its scenarios.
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
    /// Skipped scenarios are not among them; see `skips`.
    pub(crate) fn gaps(&self) -> Vec<Gap<'_>> {
        let of_run = self.notes.iter().filter_map(|note| gap(Remark::of(note)));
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

    /// The run's notes that are no gaps.
    pub(crate) fn other_notes(&self) -> impl Iterator<Item = &str> {
        let notes = self.notes.iter().map(|note| note.as_str());
        notes.filter(|note| gap(Remark::of(note)).is_none())
    }
}

impl ScenarioResult {
    pub(crate) fn gaps(&self) -> impl Iterator<Item = (GapKind, String)> {
        let is_unreached = self.point() == Point::NotReached && self.verdict != Verdict::Skip;
        let unreached = self.obstacle().filter(|_| is_unreached);
        let unreached = unreached.map(|why| (GapKind::NotReached, why));
        unreached.into_iter().chain(self.remarks().filter_map(gap))
    }
}

fn gap(remark: Remark<'_>) -> Option<(GapKind, String)> {
    match remark {
        Remark::NotChecked { what, why } => Some((GapKind::NotChecked, format!("{what}: {why}"))),
        Remark::Adapted(how) => Some((GapKind::Adapted, how.to_owned())),
        Remark::NotReached(_) | Remark::Follows { .. } | Remark::Other(_) => None,
    }
}
