//! The statuses that a scenario can have, and the legend that explains them.

use maud::{Markup, html};

use crate::RunResult;

pub(super) struct Status {
    pub name: &'static str,
    meaning: &'static str,
}

/// The gravest first.
const STATUSES: [(&str, &str); 7] = [
    ("error", "the harness broke"),
    ("fail", "broke a rule"),
    ("flaky", "failed in some repeats"),
    ("known", "failed as the baseline expects"),
    ("warn", "warnings only"),
    ("pass", "no error or warning"),
    ("skip", "not judged"),
];

/// Each status that occurs, and how often.
pub(super) fn counts(runs: &[RunResult]) -> impl Iterator<Item = (Status, usize)> {
    let counts = STATUSES.map(|(name, meaning)| {
        let scenarios = runs.iter().flat_map(|run| &run.scenarios);
        let count = scenarios.filter(|it| it.status() == name).count();
        (Status { name, meaning }, count)
    });
    counts.into_iter().filter(|(_, count)| *count > 0)
}

pub(super) fn legend(runs: &[RunResult]) -> Markup {
    html! {
        ul.legend aria-label="Legend" {
            @for (status, _) in counts(runs) {
                li {
                    span.square data-status=(status.name) aria-hidden="true" {}
                    b { (status.name) } " " (status.meaning)
                }
            }
            li { b { "point" } " whether the client passed the scenario's own check, ignoring leaks and crashes" }
        }
    }
}
