//! One scenario: its findings, its evidence and the client's output.

use std::io;

use maud::{Markup, PreEscaped, html};

use super::{GAP, anchor, labelled, prose, request_link, sequence_diagram, token_families};
use crate::text::{Piece, counted, duration, pieces};
use crate::{ClientOutput, Finding, Level, RunResult, ScenarioResult, Shelf, Verdict};

/// Only this many failures start open, so that a bad run can still be skimmed.
const OPENED_FAILURES: usize = 3;

/// A scenario's part of the page, which is rendered only when it is written.
pub(super) struct Section<'a> {
    scenario: &'a ScenarioResult,
    run_position: usize,
    open: bool,
}

impl Section<'_> {
    pub fn render(&self, shelf: &Shelf) -> io::Result<Markup> {
        let id = anchor(self.run_position, self.scenario);
        Ok(section(&*shelf.whole(self.scenario)?, &id, self.open))
    }
}

/// The failures first, then the rest by suite. Each leaves a gap, and joins `sections`.
pub(super) fn list<'a>(
    run: &'a RunResult,
    run_position: usize,
    sections: &mut Vec<Section<'a>>,
) -> Markup {
    let mut gap = |scenario, open| {
        sections.push(Section {
            scenario,
            run_position,
            open,
        });
        PreEscaped(GAP)
    };
    let fails = |scenario: &&ScenarioResult| scenario.fails_run(run.info.strict);
    let failures: Vec<_> = run.scenarios.iter().filter(fails).collect();
    let others = run.suites().into_iter().map(|(name, mut scenarios)| {
        scenarios.retain(|scenario| !fails(scenario));
        (name, scenarios, 0)
    });
    let groups = [("Failures", failures, OPENED_FAILURES)]
        .into_iter()
        .chain(others);
    html! {
        @for (name, scenarios, opened) in groups.filter(|(_, scenarios, _)| !scenarios.is_empty()) {
            section.group {
                h2 { (name) }
                @for (position, scenario) in scenarios.into_iter().enumerate() {
                    (gap(scenario, position < opened))
                }
            }
        }
    }
}

fn section(scenario: &ScenarioResult, id: &str, open: bool) -> Markup {
    let rules = scenario
        .findings
        .iter()
        .map(|finding| finding.rule.as_str());
    let terms: Vec<_> = [&*scenario.name, &*scenario.suite, &*scenario.summary]
        .into_iter()
        .chain(rules)
        .collect();
    html! {
        details.scenario id=(id) data-status=(scenario.status()) data-terms=(terms.join(" ")) open[open] {
            summary {
                span.badge { (scenario.status()) }
                span.name { (scenario.name) }
                span.about { (prose(&scenario.summary)) }
                @if scenario.verdict != Verdict::Skip { span.time { (duration(scenario.duration_ms)) } }
            }
            div.body {
                (remarks(scenario))
                (findings(&scenario.findings, id))
                @if !scenario.steps.is_empty() || !scenario.trace.entries.is_empty() { (evidence(scenario, id)) }
                @if let Some(rerun) = &scenario.rerun {
                    p.rerun { span { "Run it again" } code { (rerun) } }
                }
            }
        }
    }
}

fn remarks(scenario: &ScenarioResult) -> Markup {
    html! {
        @if let Some(reason) = &scenario.reason { p.note { (prose(reason)) } }
        @if let Some(key) = &scenario.enabled_by { p.note { "To run it, the profile needs " code { (key) } "." } }
        @if let Some(repeats) = scenario.repeats { p.note { "Repeated: it " (repeats) "." } }
        @if let Some(path) = &scenario.kept_sandbox { p.note { "The sandbox was kept, with its secrets, in " code { (path) } "." } }
        @for note in &scenario.notes { p.note { (prose(note)) } }
    }
}

fn evidence(scenario: &ScenarioResult, id: &str) -> Markup {
    html! {
        div.evidence {
            div {
                h3 { "Traffic" small { "Open a row for its headers and bodies" } }
                (sequence_diagram(&scenario.trace, &scenario.findings, &scenario.steps, id))
            }
            aside {
                @if !scenario.trace.families.is_empty() {
                    h3 { "Tokens" }
                    (token_families(&scenario.trace, id))
                }
                h3 { "Client output" }
                @let streams: Vec<_> = scenario.output.iter().filter(|output| output.bytes > 0).collect();
                @for (position, output) in streams.iter().enumerate() {
                    (stream(output, !output.leaks.is_empty() || position + 2 >= streams.len()))
                }
                @if streams.is_empty() { p.empty { "The client printed nothing." } }
            }
        }
    }
}

/// A card for each finding. It links to requests in the diagram whose ids start with `prefix`.
pub fn findings(findings: &[Finding], prefix: &str) -> Markup {
    html! {
        @if !findings.is_empty() { div.findings { @for finding in findings { (card(finding, prefix)) } } }
    }
}

fn card(finding: &Finding, prefix: &str) -> Markup {
    let status = match finding.level {
        _ if finding.known.is_some() => "known",
        Level::Error => "fail",
        Level::Warning => "warn",
        Level::Note => "skip",
    };
    let fields = [
        ("Expected", &finding.expected),
        ("Actual", &finding.actual),
        ("Hint", &finding.hint),
        ("Known", &finding.known),
    ];
    html! {
        article.finding data-status=(status) {
            p.rule { b { (finding.level) } code { (finding.rule) } span { (finding.grounds()) } }
            p.message { (prose(&finding.message)) }
            dl {
                @for (name, value) in fields {
                    @if let Some(value) = value { dt { (name) } dd { (prose(value)) } }
                }
                @if finding.request.is_some() || finding.step.is_some() {
                    dt { "At" }
                    dd {
                        @if let Some(step) = finding.step { "step " (step.saturating_add(1)) }
                        @if finding.request.is_some() && finding.step.is_some() { ", " }
                        @if let Some(request) = finding.request { "request " (request_link(prefix, request)) }
                    }
                }
                @if let Some(location) = &finding.location {
                    dt { "Scenario" }
                    dd { span.quiet { (location.file) ":" (location.line) } code.source { (location.source) } }
                }
            }
        }
    }
}

fn stream(output: &ClientOutput, open: bool) -> Markup {
    html! {
        details.output open[open] {
            summary { (labelled(&output.title())) " " span.quiet { (counted(output.bytes as usize, "byte")) } }
            @for leak in &output.leaks {
                p.leak { b { "Leak" } " " (labelled(&leak.title())) }
                @if !output.tail.contains(leak.text.as_str()) { pre tabindex="0" { (marked(&leak.text, output)) } }
            }
            pre.from-end[output.leaks.is_empty()] tabindex="0" { span { (marked(&output.tail, output)) } }
        }
    }
}

/// Marks the labels of secrets that were really found, and not text that only looks like one.
fn marked(text: &str, output: &ClientOutput) -> Markup {
    let leaked = |label: &str| {
        output
            .leaks
            .iter()
            .any(|leak| label == format!("‹{}›", leak.secret))
    };
    html! {
        @for piece in pieces(text.trim_end()) {
            @match piece {
                Piece::Label(label) if leaked(label) => mark { (label) },
                Piece::Label(text) | Piece::Text(text) => (text),
            }
        }
    }
}
