//! A run at a glance: its outcome, its totals and its suites.

use std::slice;

use maud::{Markup, html};

use super::status::counts;
use super::{anchor, labelled, run_anchor};
use crate::text::duration;
use crate::{RunResult, ScenarioResult, Tally, Verdict};

pub(super) fn heading(run: &RunResult, title: &str, run_position: usize) -> Markup {
    html! {
        header.run id=(run_anchor(run_position)) tabindex="-1" {
            p.brand { "Authstage " span { (run.info.authstage_version) } }
            div.headline {
                h1 { (title) }
                (outcome(run))
            }
            p.facts {
                strong { (run.tally()) }
                " · " (duration(run.duration_ms)) " · seed " (run.info.seed)
                @if let Some(shard) = run.info.shard { " · shard " (shard) }
                @if run.info.strict { " · strict" }
            }
            (meter(run))
            @for (title, text) in run.mishaps() {
                div.finding data-status="fail" { strong { (title) } pre { (labelled(text)) } }
            }
        }
    }
}

pub(super) fn outcome(run: &RunResult) -> Markup {
    let (status, outcome) = match run.exit_code(run.info.strict) {
        0 => ("pass", "Passed"),
        4 => ("skip", "Nothing ran"),
        130 => ("fail", "Interrupted"),
        _ => ("fail", "Failed"),
    };
    html! { span.outcome data-status=(status) { (outcome) } }
}

/// It is all green only if the run passed, so it also has what went wrong with the run itself.
fn meter(run: &RunResult) -> Markup {
    let verdicts = counts(slice::from_ref(run)).map(|(status, count)| (status.name, count));
    let parts = [("error", run.mishaps().len())].into_iter().chain(verdicts);
    let parts = parts.chain([("not-run", run.tally().not_run)]);
    html! {
        div.meter aria-hidden="true" {
            @for (status, count) in parts.filter(|(_, count)| *count > 0) {
                span data-status=(status) style={ "flex-grow:" (count) } {}
            }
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
                            a.square href={ "#" (anchor(0, &scenario.name)) } data-status=(scenario.status())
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
