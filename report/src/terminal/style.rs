//! The terminal's few colours, and a buffer that lays out untrusted text with them.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};

use crate::text::{Piece, pieces};
use crate::{Level, ScenarioResult, Verdict};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default().bold();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();
const LABEL: Style = AnsiColor::Magenta.on_default();

pub(crate) fn of_level(level: Level) -> Style {
    match level {
        Level::Error => RED,
        Level::Warning => YELLOW,
        Level::Note => CYAN,
    }
}

pub(crate) fn of_scenario(scenario: &ScenarioResult) -> Style {
    match scenario.verdict {
        _ if scenario.is_known_failure() => YELLOW,
        Verdict::Error | Verdict::Fail => RED,
        Verdict::Warn => YELLOW,
        Verdict::Pass => GREEN,
        Verdict::Skip => DIM,
    }
}

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// `text` with the labels of secrets picked out.
pub(crate) fn with_labels(text: &str) -> String {
    let painted = pieces(text).into_iter().map(|piece| match piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Label(label) => paint(LABEL, label),
    });
    painted.collect()
}

/// Lines of coloured text.
#[derive(Default)]
pub(crate) struct Lines(pub String);

impl Lines {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.0.push_str(text.as_ref().trim_end());
        self.0.push('\n');
    }

    /// Leaves one empty line, however often it is called.
    pub fn blank(&mut self) {
        if !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// `lead` and then `text`, whose further lines get a gutter so that none can pass for ours.
    pub fn hanging(&mut self, lead: impl AsRef<str>, text: &str) {
        let mut lines = text.lines();
        self.line(format!(
            "{}{}",
            lead.as_ref(),
            with_labels(lines.next().unwrap_or_default())
        ));
        lines.for_each(|line| self.quoted(line));
    }

    /// One line of somebody else's text.
    pub fn quoted(&mut self, line: &str) {
        self.line(format!("    {} {}", paint(DIM, "│"), with_labels(line)));
    }

    /// A value with its name in a column to the left.
    pub fn field(&mut self, name: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.hanging(format!("  {} ", paint(DIM, format!("{name:<9}"))), value);
        }
    }

    pub fn heading(&mut self, text: impl Display) {
        self.blank();
        self.line(format!("  {}", paint(BOLD, text)));
    }

    /// The text without its colours.
    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }
}
