//! The table that compares runs.

use maud::{Markup, html};

use super::overview::outcome;
use super::{anchor, run_anchor};
use crate::RunResult;
use crate::changes::Changes;
use crate::comparison::{Row, titles};
use crate::problem::count_of;
use crate::text::counted;

pub(super) fn heading(
    runs: &[RunResult],
    rows: &[Row<'_>],
    changes: Option<&Changes<'_>>,
) -> Markup {
    let differing = rows.iter().filter(|row| row.differs()).count();
    html! {
        header.run {
            p.brand { "Authstage" }
            @if let Some((changes, later)) = changes.zip(runs.last()) {
                div.headline { h1 { "From " (titles(runs).join(" to ")) } (outcome(later)) }
                @let counts = changes.groups().map(|(title, it)| format!("{} {}", it.len(), title.to_lowercase()));
                p.facts { strong { "Problems: " (counts.collect::<Vec<_>>().join(", ")) } }
            } @else {
                h1 { (counted(runs.len(), "client")) ", side by side" }
            }
            p.facts { "The verdicts differ in " (differing) " of " (counted(rows.len(), "scenario")) }
        }
    }
}

pub(super) fn table(runs: &[RunResult], rows: &[Row<'_>]) -> Markup {
    html! {
        div.comparison tabindex="0" role="region" aria-label="Verdicts by client" {
            table {
                thead { tr {
                    th scope="col" { "Scenario" }
                    @for (position, (run, title)) in runs.iter().zip(titles(runs)).enumerate() {
                        th scope="col" {
                            a href={ "#" (run_anchor(position)) } { (title) }
                            small { (count_of(&run.problems())) }
                            small { (run.tally()) }
                        }
                    }
                } }
                tbody { @for row in rows { (verdicts(row)) } }
            }
        }
    }
}

fn verdicts(row: &Row<'_>) -> Markup {
    html! {
        tr.differs[row.differs()] {
            th scope="row" {
                @for part in row.name.split_inclusive('/') { (part) @if part.ends_with('/') { wbr; } }
                @if row.differs() { " " small { "differs" } }
            }
            @for (position, cell) in row.cells.iter().enumerate() {
                @if let Some(scenario) = cell {
                    td {
                        a.badge href={ "#" (anchor(position, row.name)) } data-status=(scenario.status())
                            title=[scenario.headline()] { (scenario.status()) }
                    }
                } @else { td.quiet { "not run" } }
            }
        }
    }
}
