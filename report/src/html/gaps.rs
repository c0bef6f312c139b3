//! What a run does not show: what was not reached, not checked, adapted or skipped.

use maud::{Markup, html};

use super::{prose, scenario_links};
use crate::note::other_notes;
use crate::text::counted;
use crate::{RunResult, Verdict};

pub(super) fn left_open(run: &RunResult, run_position: usize) -> Markup {
    let row = |kind: &str, text: &str, scenarios: &[&str]| {
        html! { dt { (kind) } dd { p { (prose(text)) } (scenario_links(run_position, scenarios)) } }
    };
    let not_run = run.tally().not_run;
    let broken = (run.scenarios.iter()).filter(|scenario| scenario.verdict == Verdict::Error);
    let rows = html! {
        @if not_run > 0 { (row("Not run", &format!("the run stopped with {} to go", counted(not_run, "scenario")), &[])) }
        @for scenario in broken {
            (row("No verdict", scenario.reason.as_deref().unwrap_or("the harness broke"), &[&scenario.name]))
        }
        @for gap in run.gaps() { (row(&gap.kind.to_string(), &gap.text, &gap.scenarios)) }
        @for (why, scenarios) in run.skips() { (row("Skipped", &why, &scenarios)) }
        @for note in other_notes(&run.notes) { (row("Note", note, &[])) }
    };
    html! {
        @if !rows.0.is_empty() { section.gaps { h2 { "What this run does not show" } dl { (rows) } } }
    }
}
