//! The list of scenarios, and in each its findings and evidence.

use std::io;

use maud::{Markup, PreEscaped, html};

use super::diagram::diagram;
use super::finding::{causes, is_symptom};
use super::output::streams;
use super::packed::Packer;
use super::{SLOT, anchor, prose, token_families};
use crate::own_verdict::OwnVerdict;
use crate::problem::Problem;
use crate::text::duration;
use crate::{RunResult, ScenarioResult, Verdict};

/// A scenario's part of the page, which is rendered only when it is written.
pub(super) struct Section<'a> {
    scenario: &'a ScenarioResult,
    suite: &'a str,
    run_position: usize,
    evidence: Evidence,
}

/// How a scenario's evidence is written. Only the first makes elements when the page opens.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Open,
    /// In `<noscript>`, which is text to a browser that runs scripts, and markup to any other.
    Plain,
    Packed,
}

/// The failures first, led by the problems' examples, then the rest by suite.
/// Each leaves a slot, and joins `sections`.
pub(super) fn list<'a>(
    run: &'a RunResult,
    problems: &[Problem<'_>],
    run_position: usize,
    open_first_failure: bool,
    sections: &mut Vec<Section<'a>>,
) -> Markup {
    let rank = |scenario: &ScenarioResult| {
        (problems.iter()).position(|problem| problem.example.0.name == scenario.name)
    };
    let mut groups = vec![("Failures", Vec::new())];
    for (suite, scenarios) in run.suites() {
        let sections = scenarios.into_iter().map(|scenario| Section {
            scenario,
            suite,
            run_position,
            evidence: rank(scenario).map_or(Evidence::Packed, |_| Evidence::Plain),
        });
        let (failures, others): (Vec<_>, _) =
            sections.partition(|section| section.scenario.fails_run(run.info.strict));
        groups[0].1.extend(failures);
        groups.push((suite, others));
    }
    let failures = &mut groups[0].1;
    failures.sort_by_key(|section| rank(section.scenario).unwrap_or(usize::MAX));
    if let Some(first) = failures.first_mut().filter(|_| open_first_failure) {
        first.evidence = Evidence::Open;
    }
    groups.retain(|(_, group)| !group.is_empty());
    let list = html! {
        @for (name, group) in &groups {
            section.group { h2 { (name) } (PreEscaped(SLOT.repeat(group.len()))) }
        }
    };
    sections.extend(groups.into_iter().flat_map(|(_, group)| group));
    list
}

impl Section<'_> {
    pub fn render(&self, packer: &mut Packer) -> io::Result<Markup> {
        let scenario = &*self.scenario.with_evidence()?;
        let id = &anchor(self.run_position, &scenario.name);
        Ok(html! {
            details.scenario id=(id) data-status=(scenario.status()) data-suite=(self.suite)
                open[self.evidence == Evidence::Open] {
                (summary(scenario))
                div.body {
                    (causes(scenario, id))
                    (notes(scenario))
                    (actions(scenario, id))
                    @if let Some(evidence) = evidence(scenario, id) {
                        @match self.evidence {
                            Evidence::Open => (evidence),
                            Evidence::Plain => noscript { (evidence) },
                            Evidence::Packed => {
                                p.empty.unscripted { "The traffic and output of this scenario need scripts." }
                                (packer.pack(evidence))
                            },
                        }
                    }
                }
            }
        })
    }
}

fn summary(scenario: &ScenarioResult) -> Markup {
    let point = scenario.own_verdict();
    html! {
        summary {
            span.badge { (scenario.status()) }
            span.name { (scenario.name) }
            span.about { (prose(&scenario.summary)) }
            span.point.broke[point == OwnVerdict::Broke].unreached[point == OwnVerdict::NotReached] { "point " (point) }
            span.time { @if scenario.verdict != Verdict::Skip { (duration(scenario.duration_ms)) } }
        }
    }
}

fn notes(scenario: &ScenarioResult) -> Markup {
    html! {
        @if let (OwnVerdict::NotReached, Some(why)) = (scenario.own_verdict(), scenario.why_cut_short()) {
            p.note { "Its point was not reached: " (prose(&why)) "." }
        }
        @if let Some(reason) = &scenario.reason { p.note { (prose(reason)) } }
        @if let Some(key) = &scenario.enabled_by { p.note { "To run it, the profile needs " code { (key) } "." } }
        @if let Some(repeats) = scenario.repeats { p.note { "Repeated: it " (repeats) "." } }
        @if let Some(path) = &scenario.kept_sandbox { p.note { "The sandbox was kept, with its secrets, in " code { (path) } "." } }
        @for note in &scenario.notes { p.note { (prose(&note.to_string())) } }
    }
}

fn actions(scenario: &ScenarioResult, id: &str) -> Markup {
    html! {
        p.actions {
            a href={ "#" (id) } { "Link to this scenario" }
            @if let Some(rerun) = &scenario.rerun {
                span.rerun { code { (rerun) } button.copy type="button" aria-live="polite" { "Copy command" } }
            }
        }
    }
}

fn evidence(scenario: &ScenarioResult, id: &str) -> Option<Markup> {
    let ScenarioResult {
        trace,
        steps,
        output,
        findings,
        ..
    } = scenario;
    if steps.is_empty() && trace.entries.is_empty() && output.is_empty() {
        return None;
    }
    Some(html! {
        div.evidence {
            div {
                h3 { "Traffic" small { "Open a row for its headers and bodies" } }
                (diagram(trace, findings, &|finding| is_symptom(scenario, finding), steps, id))
            }
            aside {
                @if !trace.families.is_empty() {
                    h3 { "Tokens" }
                    (token_families(trace, id))
                }
                h3 { "Client output" }
                (streams(output, id))
            }
        }
    })
}
