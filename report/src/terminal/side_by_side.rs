//! A table of verdicts, with a column for each client.

use std::io;

use super::Terminal;
use super::style::{self, BOLD, DIM, Lines, RED, paint};
use crate::RunResult;
use crate::changes::Changes;
use crate::comparison::{rows, titles};
use crate::text::one_line;

impl Terminal {
    /// Prints the verdicts of several runs next to each other.
    pub fn side_by_side(&mut self, runs: &[RunResult]) -> io::Result<()> {
        let (rows, titles) = (rows(runs), titles(runs));
        let names: Vec<_> = rows.iter().map(|row| one_line(row.name, 80)).collect();
        let name_width = names
            .iter()
            .map(|name| name.chars().count())
            .max()
            .unwrap_or(0);
        let widths: Vec<_> = titles
            .iter()
            .map(|title| title.chars().count().max(5))
            .collect();
        let cell = |style, text: &str, width: usize| {
            let padding = width.saturating_sub(text.chars().count());
            format!("  {}{:padding$}", paint(style, text), "")
        };

        let mut lines = Lines::default();
        let heads = titles
            .iter()
            .zip(&widths)
            .map(|(title, width)| cell(BOLD, title, *width));
        lines.line(format!("{:name_width$}{}", "", heads.collect::<String>()));
        for (row, name) in rows.iter().zip(&names) {
            let cells = row
                .cells
                .iter()
                .zip(&widths)
                .map(|(scenario, width)| match scenario {
                    Some(scenario) => {
                        cell(style::of_scenario(scenario), &scenario.status(), *width)
                    }
                    None => cell(DIM, "-", *width),
                });
            lines.line(format!("{name:name_width$}{}", cells.collect::<String>()));
        }
        lines.blank();
        for (run, title) in runs.iter().zip(&titles) {
            lines.line(format!("{}: {}", paint(BOLD, title), run.tally()));
            for (problem, text) in run.mishaps() {
                lines.hanging(format!("  {} ", paint(RED, format!("{problem}:"))), text);
            }
        }
        if let Some(changes) = Changes::among(runs) {
            lines.changes(&changes);
        }
        self.print(&lines)
    }
}
