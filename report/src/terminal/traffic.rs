//! The part of a trace that explains a failure.

use std::collections::BTreeSet;

use super::WIDTH;
use super::style::{DIM, Lines, RED, YELLOW, paint, with_labels};
use crate::text::one_line;
use crate::trace::{Entry, Exchange};
use crate::{Finding, ScenarioResult};

const LAST_ENTRIES: usize = 10;
const LEAD_UP: usize = 3;
const LINES_BETWEEN: usize = 4;

impl ScenarioResult {
    /// Whether a race is behind a finding, or was run in the step of one.
    fn is_about_race(&self) -> bool {
        (self.findings.iter())
            .any(|it| it.fingerprint.race.is_some() || self.trace.has_race_in(it.step))
    }
}

impl Lines {
    /// The request that a finding marks, after the `lead_up` entries before it.
    pub(super) fn marked(&mut self, finding: &Finding, scenario: &ScenarioResult, lead_up: usize) {
        let entries = &scenario.trace.entries;
        let is_marked = |it: &Entry| {
            it.exchange()
                .is_some_and(|it| Some(it.id) == finding.request)
        };
        if let Some(at) = entries.iter().position(is_marked) {
            entries[at.saturating_sub(lead_up)..at]
                .iter()
                .for_each(|entry| self.entry("  ", entry));
            self.entry(&paint(RED, " ✗"), &entries[at]);
        }
    }

    /// The last entries, the first fault and the lead-up to each offence, with one request opened.
    pub(super) fn traffic(&mut self, scenario: &ScenarioResult) {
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
        let explains = |it: &Exchange| scenario.causes().any(|cause| cause.request == Some(it.id));
        let causes = matching(&explains);
        let opened = causes.first().copied().or(matching(&|_| true).pop());
        let mut shown: BTreeSet<usize> =
            (entries.len().saturating_sub(LAST_ENTRIES)..entries.len()).collect();
        shown.extend(matching(&|exchange| !exchange.faults.is_empty()).first());
        shown.extend(
            causes
                .iter()
                .flat_map(|at| at.saturating_sub(LEAD_UP)..=*at),
        );
        shown.extend(offenders);
        // A race may show only in a later step, and any request of it may be the one that decided it.
        if scenario.is_about_race() {
            let mut races = BTreeSet::from_iter(entries.iter().map(|entry| entry.step));
            races.retain(|step| scenario.trace.has_race_in(*step));
            shown.extend((0..entries.len()).filter(|at| races.contains(&entries[*at].step)));
        }

        self.heading("Traffic");
        let mut next = 0;
        for at in shown {
            match at - next {
                0 => {}
                1 => self.entry("  ", &entries[next]),
                left_out => self.line(paint(DIM, format!("     ⋮ {left_out} more entries"))),
            }
            next = at + 1;
            let before = at.checked_sub(1).map(|at| &entries[at]);
            self.printed(scenario.trace.lines_between(before, Some(&entries[at])));
            let mark = if causes.contains(&at) {
                paint(RED, " ✗")
            } else {
                "  ".to_owned()
            };
            self.entry(&mark, &entries[at]);
            if let Some(exchange) = entries[at].exchange().filter(|_| opened == Some(at)) {
                self.messages(exchange);
            }
        }
        self.printed(scenario.trace.lines_between(entries.last(), None));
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

    /// The last of the lines that the client printed between two entries.
    fn printed(&mut self, lines: &[Entry]) {
        for line in &lines[lines.len().saturating_sub(LINES_BETWEEN)..] {
            let text = String::from_iter(line.to_string().chars().take(WIDTH));
            self.line(paint(DIM, format!("  {text}")));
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
}
