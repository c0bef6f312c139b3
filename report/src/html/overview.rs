//! The top of the page: totals, suites, filters, and the table that compares clients.

use maud::{Markup, html};

use super::{anchor, labelled};
use crate::comparison::{rows, titles};
use crate::text::{counted, duration};
use crate::{RunResult, ScenarioResult, Tally, Verdict};

const STATUSES: [&str; 7] = ["error", "fail", "flaky", "known", "warn", "pass", "skip"];

pub(super) fn heading(run: &RunResult, title: &str) -> Markup {
    let (status, outcome) = match run.exit_code(run.info.strict) {
        0 => ("pass", "Passed"),
        4 => ("skip", "Nothing ran"),
        _ => ("fail", "Failed"),
    };
    html! {
        header.run {
            p.brand { "Authstage " span { (run.info.authstage_version) } }
            div.headline {
                h1 { (title) }
                span.outcome data-status=(status) { (outcome) }
            }
            p.facts {
                strong { (run.tally()) }
                " · " (duration(run.duration_ms)) " · seed " (run.info.seed)
                @if let Some(shard) = run.info.shard { " · shard " (shard) }
                @if run.info.strict { " · strict" }
            }
            div.meter aria-hidden="true" {
                @for (status, count) in counts(run.scenarios.iter()) {
                    span data-status=(status) style={ "flex-grow:" (count) } {}
                }
            }
            @for (title, text) in run.mishaps() {
                div.finding data-status="fail" { strong { (title) } pre { (labelled(text)) } }
            }
            @for note in &run.notes { p.note { (labelled(note)) } }
        }
    }
}

/// A card for each suite, with a square for each scenario.
pub(super) fn suites(run: &RunResult) -> Markup {
    html! {
        nav.suites aria-label="Suites" {
            @for (name, scenarios) in run.suites() {
                div.suite-card {
                    div.suite-head { strong { (name) } span title=(Tally::of(scenarios.iter().copied())) { (passed_of(&scenarios)) } }
                    div.squares {
                        @for scenario in scenarios {
                            @let label = format!("{}: {}", scenario.name, scenario.status());
                            // The list below is the keyboard's way to each scenario.
                            a.square href={ "#" (anchor(0, scenario)) } data-status=(scenario.status())
                                title=(label) aria-label=(label) tabindex="-1" {}
                        }
                    }
                }
            }
        }
    }
}

fn passed_of(scenarios: &[&ScenarioResult]) -> String {
    let count = |verdict| {
        scenarios
            .iter()
            .filter(|scenario| scenario.verdict == verdict)
            .count()
    };
    match scenarios.len() - count(Verdict::Skip) {
        0 => "skipped".to_owned(),
        ran => format!("{}/{ran}", count(Verdict::Pass)),
    }
}

/// Hidden until the script that makes it work has run.
pub(super) fn filters(runs: &[RunResult]) -> Markup {
    html! {
        form #filters .filters role="search" hidden {
            input #search type="search" placeholder="Filter by scenario or rule ( / )" aria-label="Filter by scenario or rule";
            @for (status, count) in counts(runs.iter().flat_map(|run| &run.scenarios)) {
                label data-status=(status) { input type="checkbox" value=(status) checked; (status) " " b { (count) } }
            }
        }
    }
}

fn counts<'a>(
    scenarios: impl Iterator<Item = &'a ScenarioResult> + Clone,
) -> Vec<(&'static str, usize)> {
    let counted = STATUSES.map(|status| {
        (
            status,
            scenarios
                .clone()
                .filter(|scenario| scenario.status() == status)
                .count(),
        )
    });
    counted
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .collect()
}

pub(super) fn comparison(runs: &[RunResult]) -> Markup {
    html! {
        header.run {
            p.brand { "Authstage" }
            h1 { (counted(runs.len(), "client")) ", side by side" }
        }
        div.comparison tabindex="0" role="region" aria-label="Verdicts by client" {
            table {
                thead { tr {
                    th scope="col" { "Scenario" }
                    @for (run, title) in runs.iter().zip(titles(runs)) {
                        th scope="col" { (title) small { (run.tally()) } }
                    }
                } }
                tbody {
                    @for row in rows(runs) {
                        tr {
                            th scope="row" { (row.name) }
                            @for (position, cell) in row.cells.iter().enumerate() {
                                td { @if let Some(scenario) = cell {
                                    a.badge href={ "#" (anchor(position, scenario)) } data-status=(scenario.status())
                                        title=[scenario.headline()] { (scenario.status()) }
                                } }
                            }
                        }
                    }
                }
            }
        }
    }
}
