//! A failed scenario, with enough to fix the bug from.

use super::WIDTH;
use super::style::{self, BOLD, CYAN, DIM, Lines, RED, paint};
use crate::text::one_line;
use crate::{ClientOutput, Finding, ScenarioResult, StepOutcome, Verdict};

const LAST_STREAMS: usize = 3;
const LAST_LINES: usize = 8;
const LEAKS_PER_STREAM: usize = 3;

impl ScenarioResult {
    /// The failure as the terminal shows it, without colours.
    pub(crate) fn in_full(&self) -> String {
        let mut lines = Lines::default();
        lines.failure(self, true);
        lines.plain()
    }
}

impl Lines {
    /// The findings, then the evidence if `in_full`, then the command that reruns it.
    pub(crate) fn failure(&mut self, scenario: &ScenarioResult, in_full: bool) {
        let status = paint(
            style::of_scenario(scenario),
            scenario.status().to_uppercase(),
        );
        self.line(format!(
            "{} {status} {}",
            paint(DIM, "───"),
            paint(BOLD, one_line(&scenario.name, WIDTH))
        ));
        if !scenario.summary.is_empty() {
            self.line(paint(DIM, one_line(&scenario.summary, WIDTH)));
        }
        self.field("reason", scenario.reason.as_deref());
        self.field(
            "flaky",
            scenario
                .flaky()
                .map(|repeats| repeats.to_string())
                .as_deref(),
        );
        for cause in scenario.causes() {
            self.blank();
            self.finding(cause, scenario);
        }
        if !scenario.observed.is_empty() {
            self.heading("Also found in passing");
        }
        for observed in &scenario.observed {
            let title = format!("{}[{}]", observed.level, one_line(&observed.rule, WIDTH));
            let title = paint(style::of_level(observed.level), title);
            self.hanging(format!("  {title}: "), &observed.message);
        }
        let ran = scenario.verdict != Verdict::Error || !scenario.trace.entries.is_empty();
        if in_full && ran {
            self.steps(scenario);
            self.traffic(scenario);
            self.output(scenario);
        }
        self.blank();
        for note in &scenario.notes {
            self.field("note", Some(&note.to_string()));
        }
        self.field("rerun", scenario.rerun.as_deref());
    }

    pub(super) fn finding(&mut self, finding: &Finding, scenario: &ScenarioResult) {
        let title = format!("{}[{}]", finding.level, one_line(&finding.rule, WIDTH));
        self.hanging(
            format!("{}: ", paint(style::of_level(finding.level), title)),
            &finding.message,
        );
        if let Some(location) = &finding.location {
            self.line(format!(
                "  {} {}:{}",
                paint(CYAN, "-->"),
                one_line(&location.file, WIDTH),
                location.line
            ));
            for (offset, line) in location.source.lines().enumerate() {
                let number = location.line.saturating_add(offset);
                self.line(format!("{} {line}", paint(CYAN, format!("{number:>5} |"))));
            }
        }
        self.field("basis", Some(&finding.grounds()));
        self.field("expected", finding.expected.as_deref());
        self.field("actual", finding.actual.as_deref());
        self.field("at", scenario.place_of(finding).as_deref());
        self.symptoms(finding, scenario);
        self.field("hint", finding.hint.as_deref());
        self.field("remark", finding.remark());
        self.field("known", finding.known.as_deref());
    }

    pub(super) fn symptoms(&mut self, cause: &Finding, scenario: &ScenarioResult) {
        for symptom in scenario.symptoms_of(cause) {
            let title = format!("{}[{}]: {}", symptom.level, symptom.rule, symptom.message);
            self.field("and so", Some(&one_line(&title, WIDTH)));
        }
    }

    fn steps(&mut self, scenario: &ScenarioResult) {
        if !scenario.steps.is_empty() {
            self.heading("Steps");
        }
        for (number, step) in (1..).zip(&scenario.steps) {
            let style = if step.outcome == StepOutcome::NotRun {
                DIM
            } else {
                style::PLAIN
            };
            let detail = step
                .detail
                .as_deref()
                .map(|detail| format!(" ({})", one_line(detail, WIDTH)));
            let (title, detail) = (one_line(&step.title, WIDTH), detail.unwrap_or_default());
            self.line(paint(
                style,
                format!("  {number:>4} {title}: {}{detail}", step.outcome),
            ));
        }
    }

    fn output(&mut self, scenario: &ScenarioResult) {
        let spoke = |it: &&ClientOutput| {
            !it.is_log_file() && (!it.tail.trim().is_empty() || !it.leaks.is_empty())
        };
        let streams: Vec<_> = scenario.output.iter().filter(spoke).collect();
        if streams.is_empty() {
            return self.heading("The client printed nothing");
        }
        for (position, output) in streams.iter().enumerate() {
            if output.leaks.is_empty() && position + LAST_STREAMS < streams.len() {
                continue;
            }
            self.heading(output.title());
            for leak in output.leaks.iter().take(LEAKS_PER_STREAM) {
                self.hanging(format!("  {} ", paint(RED, "✗")), &leak.title());
                let label = format!("‹{}›", leak.secret);
                let mut lines = leak.text.lines().filter(|line| line.contains(&label));
                self.quoted(&one_line(lines.next().unwrap_or(&leak.text), 2 * WIDTH));
            }
            if !output.leaks.is_empty() {
                self.line(paint(DIM, "    It ends:"));
            }
            let lines: Vec<_> = output.tail.trim_end().lines().collect();
            for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
                match line.char_indices().nth(WIDTH) {
                    Some((cut, _)) => self.quoted(&format!("{}…", &line[..cut])),
                    None => self.quoted(line),
                }
            }
        }
    }
}
