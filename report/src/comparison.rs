//! The results of several clients, lined up by scenario.

use std::collections::HashMap;

use crate::text::one_line;
use crate::{RunResult, ScenarioResult, Verdict};

/// One scenario, with its result in each run that has one.
pub(crate) struct Row<'a> {
    pub name: &'a str,
    pub cells: Vec<Option<&'a ScenarioResult>>,
}

impl Row<'_> {
    /// Whether the runs that judged this scenario disagree on it.
    pub fn differs(&self) -> bool {
        let judged = self
            .cells
            .iter()
            .flatten()
            .filter(|it| it.verdict != Verdict::Skip);
        let mut statuses = judged.map(|it| it.status());
        let first = statuses.next();
        statuses.any(|status| Some(status) != first)
    }
}

/// A row for each scenario, in the order that they first appear.
pub(crate) fn rows(runs: &[RunResult]) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    let mut positions = HashMap::new();
    for (column, run) in runs.iter().enumerate() {
        for scenario in &run.scenarios {
            let name = scenario.name.as_str();
            let position = *positions.entry(name).or_insert(rows.len());
            if position == rows.len() {
                rows.push(Row {
                    name,
                    cells: vec![None; runs.len()],
                });
            }
            rows[position].cells[column] = Some(scenario);
        }
    }
    rows
}

/// A heading for each run, numbered where two would be alike.
pub(crate) fn titles(runs: &[RunResult]) -> Vec<String> {
    let plain: Vec<_> = runs
        .iter()
        .map(|run| one_line(&run.info.client_title(), 60))
        .collect();
    let numbered = (1..).zip(&plain).map(|(number, title)| {
        match plain.iter().filter(|other| *other == title).count() {
            1 => title.clone(),
            _ => format!("{title} ({number})"),
        }
    });
    numbered.collect()
}
