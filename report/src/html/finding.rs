//! Findings as cards, each cause with its symptoms under it.

use std::{iter, ptr};

use maud::{Markup, html};

use super::output::{label_of, leak_link, marked};
use super::{prose, request_link};
use crate::{Finding, Level, ScenarioResult, is_leak_rule};

/// A card for each finding. It links to requests in the diagram whose ids start with `prefix`.
pub fn findings(findings: &[Finding], prefix: &str) -> Markup {
    html! {
        @if !findings.is_empty() {
            div.findings { @for finding in findings { (card(finding, &[], None, prefix)) } }
        }
    }
}

/// A card for each cause, the gravest new one first.
pub(super) fn causes(scenario: &ScenarioResult, prefix: &str) -> Markup {
    let all = || scenario.findings.iter();
    let mut groups: Vec<_> = (all().filter(|it| !is_symptom(scenario, it)))
        .map(|cause| {
            let follows = |it: &&Finding| origin(scenario, it).is_some_and(|it| ptr::eq(it, cause));
            (cause, all().filter(follows).collect::<Vec<_>>())
        })
        .collect();
    let gravity = |it: &Finding| (it.level == Level::Note, it.known.is_some(), it.level);
    groups.sort_by_key(|(cause, symptoms)| {
        (symptoms.iter().map(|it| gravity(it))).fold(gravity(cause), Ord::min)
    });
    html! {
        @if !groups.is_empty() {
            div.findings {
                @for (cause, symptoms) in groups { (card(cause, &symptoms, Some(scenario), prefix)) }
            }
        }
        @if !scenario.observed.is_empty() {
            h3 { "Also found in passing" }
            div.findings { @for finding in &scenario.observed { (card(finding, &[], Some(scenario), prefix)) } }
        }
    }
}

pub(super) fn is_symptom(scenario: &ScenarioResult, finding: &Finding) -> bool {
    origin(scenario, finding).is_some()
}

/// The start of a symptom's chain of causes. Findings that go round in a circle have none.
fn origin<'a>(scenario: &'a ScenarioResult, finding: &Finding) -> Option<&'a Finding> {
    let chain = iter::successors(scenario.cause_of(finding), |it| scenario.cause_of(it));
    let last = chain.take(scenario.findings.len()).last();
    last.filter(|it| scenario.cause_of(it).is_none())
}

/// The status whose colour a finding or a problem takes.
pub(super) fn status_of(level: Level, known: bool) -> &'static str {
    match level {
        _ if known => "known",
        Level::Error => "fail",
        Level::Warning => "warn",
        Level::Note => "skip",
    }
}

fn card(
    cause: &Finding,
    symptoms: &[&Finding],
    scenario: Option<&ScenarioResult>,
    prefix: &str,
) -> Markup {
    let status = |it: &Finding| status_of(it.level, it.known.is_some());
    html! {
        article.finding data-status=(status(cause)) {
            (account(cause, cause.hint.as_deref(), scenario, prefix))
            @if !symptoms.is_empty() {
                div.symptoms {
                    h3 { "What followed from it" }
                    // A symptom's hint would send the reader after the wrong bug.
                    @for symptom in symptoms {
                        article.symptom data-status=(status(symptom)) { (account(symptom, None, scenario, prefix)) }
                    }
                }
            }
        }
    }
}

fn account(
    finding: &Finding,
    hint: Option<&str>,
    scenario: Option<&ScenarioResult>,
    prefix: &str,
) -> Markup {
    let fields = [
        ("Expected", finding.expected.as_deref().map(prose)),
        ("Actual", actual(finding)),
        ("Hint", hint.map(prose)),
        ("Remark", finding.remark().map(prose)),
        ("Known", finding.known.as_deref().map(prose)),
        ("At", place(finding, scenario, prefix)),
    ];
    html! {
        p.rule {
            b { @if finding.known.is_some() { "known " } (finding.level) } " "
            code { (finding.rule) } " " span { (finding.grounds()) }
        }
        p.message { (prose(&finding.message)) }
        dl {
            @for (name, value) in fields {
                @if let Some(value) = value { dt { (name) } dd { (value) } }
            }
            @if let Some(location) = &finding.location {
                dt { "Scenario" }
                dd { span.quiet { (location.file) ":" (location.line) } code.source { (location.source) } }
            }
        }
    }
}

/// For a leak this is an excerpt of what the client wrote, and no prose.
fn actual(finding: &Finding) -> Option<Markup> {
    let actual = finding.actual.as_deref()?;
    let is_leaked = |label: &str| {
        finding
            .leaked
            .iter()
            .any(|secret| label == label_of(secret))
    };
    Some(match is_leak_rule(&finding.rule) {
        true => html! { pre.excerpt { (marked(actual, is_leaked)) } },
        false => prose(actual),
    })
}

fn place(finding: &Finding, scenario: Option<&ScenarioResult>, prefix: &str) -> Option<Markup> {
    let step = (finding.step).map(|step| html! { "step " (step.saturating_add(1)) });
    let request = (finding.request).map(|id| html! { "request " (request_link(prefix, id)) });
    let excerpt = scenario.and_then(|it| leak_link(finding, &it.output, prefix));
    let families = scenario.iter().flat_map(|it| &it.trace.families);
    let mut tokens = families.flat_map(|family| &family.tokens);
    let origin = tokens.find(|token| finding.leaked.contains(&token.label));
    let origin = origin.and_then(|token| token.issued_by);
    let origin =
        origin.map(|id| html! { "a secret from the reply to " (request_link(prefix, id)) });
    let parts = [step, request, excerpt, origin];
    let joined = |all, part| html! { (all) ", " (part) };
    parts.into_iter().flatten().reduce(joined)
}
