//! A failed scenario, with enough to fix the bug from.

use std::collections::BTreeSet;

use super::style::{self, BOLD, CYAN, DIM, Lines, RED, YELLOW, paint, with_labels};
use crate::text::one_line;
use crate::trace::{Entry, Exchange};
use crate::{ClientOutput, Finding, ScenarioResult, StepOutcome, Verdict};

const LAST_ENTRIES: usize = 10;
const LEAD_UP: usize = 3;
const LAST_STREAMS: usize = 3;
const LAST_LINES: usize = 8;
const LEAKS_PER_STREAM: usize = 3;
const WIDTH: usize = 240;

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
        for finding in &scenario.findings {
            self.blank();
            self.finding(finding, scenario);
        }
        let ran = scenario.verdict != Verdict::Error || !scenario.trace.entries.is_empty();
        if in_full && ran {
            self.steps(scenario);
            self.traffic(scenario);
            self.output(scenario);
        }
        self.blank();
        scenario
            .notes
            .iter()
            .for_each(|note| self.field("note", Some(note)));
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
        self.field("hint", finding.hint.as_deref());
        self.field("known", finding.known.as_deref());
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

    /// The last entries, the first fault and the lead-up to each offence, with one request opened.
    fn traffic(&mut self, scenario: &ScenarioResult) {
        let entries = &scenario.trace.entries;
        if entries.is_empty() {
            return self.heading("No request reached the stage");
        }
        let matching = |test: &dyn Fn(&Exchange) -> bool| -> Vec<usize> {
            (0..entries.len())
                .filter(|at| entries[*at].exchange().is_some_and(test))
                .collect()
        };
        let offenders = matching(&|exchange| scenario.blames(exchange.id));
        let opened = offenders.first().copied().or(matching(&|_| true).pop());
        let mut shown: BTreeSet<usize> =
            (entries.len().saturating_sub(LAST_ENTRIES)..entries.len()).collect();
        shown.extend(matching(&|exchange| !exchange.faults.is_empty()).first());
        shown.extend(
            offenders
                .iter()
                .flat_map(|at| at.saturating_sub(LEAD_UP)..=*at),
        );

        self.heading("Traffic");
        let mut next = 0;
        for at in shown {
            match at - next {
                0 => {}
                1 => self.entry("  ", &entries[next]),
                left_out => self.line(paint(DIM, format!("     ⋮ {left_out} more"))),
            }
            next = at + 1;
            let mark = if offenders.contains(&at) {
                paint(RED, " ✗")
            } else {
                "  ".to_owned()
            };
            self.entry(&mark, &entries[at]);
            if let Some(exchange) = entries[at].exchange().filter(|_| opened == Some(at)) {
                self.messages(exchange);
            }
        }
        if scenario.trace.dropped > 0 {
            self.line(paint(
                DIM,
                format!(
                    "     {} events in the middle were not kept",
                    scenario.trace.dropped
                ),
            ));
        }
    }

    /// One entry of a trace after `lead`, with a line for each fault that it set off.
    pub(crate) fn entry(&mut self, lead: &str, entry: &Entry) {
        self.line(format!("{lead}{}", with_labels(&entry.to_string())));
        for fault in entry
            .exchange()
            .iter()
            .flat_map(|exchange| &exchange.faults)
        {
            self.hanging(
                format!("         {} ", paint(YELLOW, "! fault:")),
                &one_line(fault, WIDTH),
            );
        }
    }

    fn messages(&mut self, exchange: &Exchange) {
        let query = exchange
            .url
            .split_once('?')
            .map(|(_, query)| format!("?{query}"));
        let header =
            |name: &str, value: Option<&str>| value.map(|value| format!("{name}: {value}"));
        let mut shown = vec![
            (">", query),
            (
                ">",
                header("authorization", exchange.request.header("authorization")),
            ),
            (">", Some(exchange.request.body.to_string())),
        ];
        if let Some(reply) = &exchange.reply {
            for name in ["www-authenticate", "location", "retry-after"] {
                shown.push(("<", header(name, reply.message.header(name))));
            }
            shown.push(("<", Some(reply.message.body.to_string())));
        }
        shown.extend(
            exchange
                .effects
                .iter()
                .map(|effect| ("=", Some(effect.to_string()))),
        );
        for (mark, text) in shown {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                self.hanging(
                    format!("         {} ", paint(DIM, mark)),
                    &one_line(&text, 2 * WIDTH),
                );
            }
        }
    }

    fn output(&mut self, scenario: &ScenarioResult) {
        let spoke =
            |output: &&ClientOutput| !output.tail.trim().is_empty() || !output.leaks.is_empty();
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
