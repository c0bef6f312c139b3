//! What a run does not show: what was not reached, not checked, adapted or skipped.

use std::collections::BTreeMap;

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
    let mut notes: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for scenario in &run.scenarios {
        for note in other_notes(&scenario.notes) {
            notes.entry(note).or_default().push(&scenario.name);
        }
    }
    let flaky = run.scenarios.iter().filter_map(|scenario| {
        let repeats = scenario
            .repeats
            .filter(|it| (1..it.runs).contains(&it.failed))?;
        Some((repeats, scenario.name.as_str()))
    });
    let rows = html! {
        @for (repeats, name) in flaky { (row("Flaky", &format!("it {repeats}"), &[name])) }
        @if not_run > 0 { (row("Not run", &format!("the run stopped with {} to go", counted(not_run, "scenario")), &[])) }
        @for scenario in broken {
            (row("No verdict", scenario.reason.as_deref().unwrap_or("the harness broke"), &[&scenario.name]))
        }
        @for gap in run.gaps() { (row(&gap.kind.to_string(), &gap.text, &gap.scenarios)) }
        @for (why, scenarios) in run.skips() { (row("Skipped", &why, &scenarios)) }
        @for note in other_notes(&run.notes) { (row("Note", note, &[])) }
        @for (note, scenarios) in &notes { (row("Note", note, scenarios)) }
    };
    html! {
        @if !rows.0.is_empty() { section.gaps { h2 { "What this run does not show" } dl { (rows) } } }
    }
}
