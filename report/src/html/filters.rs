//! The bar that narrows the list of scenarios and the comparison.

use std::collections::HashSet;

use maud::{Markup, html};

use super::status::counts;
use crate::RunResult;

/// Hidden until the script that makes it work has run.
pub(super) fn bar(runs: &[RunResult]) -> Markup {
    let mut seen = HashSet::new();
    let suites = runs.iter().flat_map(RunResult::suites);
    let suites = suites.map(|(name, _)| name).filter(|it| seen.insert(*it));
    html! {
        div #list {}
        // The address holds the filters, so the browser must not restore them as well.
        form #filters .filters role="search" autocomplete="off" hidden {
            input #search type="search" placeholder="Filter by name or finding ( / )"
                aria-label="Filter by scenario, rule or finding";
            select #suite aria-label="Suite" {
                option value="" { "All suites" }
                @for suite in suites { option value=(suite) { (suite) } }
            }
            @for (status, count) in counts(runs) {
                label data-status=(status.name) {
                    input type="checkbox" name="status" value=(status.name) checked; (status.name) " " b { (count) }
                }
            }
            @if runs.len() > 1 { label { input #differing type="checkbox"; "only those that differ" } }
            output #count {}
            p #missing role="alert" hidden {}
        }
    }
}
