//! A log of a stage that runs no scenario.

use std::io;

use super::Terminal;
use super::style::{DIM, Lines, paint, with_labels};
use crate::text::duration;
use crate::trace::Entry;
use crate::{Finding, ScenarioResult};

impl Terminal {
    /// Writes to stdout, in colour if it is a terminal, with no progress bar.
    pub fn stdout_log() -> Self {
        Self::coloured(anstream::AutoStream::auto(io::stdout()))
    }

    /// Prints one line of traffic.
    pub fn entry(&mut self, entry: &Entry) -> io::Result<()> {
        let time = paint(DIM, format!("{:>7}", duration(entry.at_us / 1000)));
        let mut lines = Lines::default();
        lines.line(format!("{time} {}", with_labels(&entry.to_string())));
        self.print(&lines)
    }

    /// Prints a finding, followed by an empty line.
    pub fn finding(&mut self, finding: &Finding) -> io::Result<()> {
        let mut lines = Lines::default();
        lines.finding(finding, &ScenarioResult::default());
        lines.blank();
        self.print(&lines)
    }

    /// Prints a quiet line.
    pub fn remark(&mut self, text: &crate::Redacted) -> io::Result<()> {
        let mut lines = Lines::default();
        lines.line(paint(DIM, text));
        self.print(&lines)
    }
}
