//! What the page opens on: the problems, worst first, or what became of them between two runs.

use std::ptr;

use maud::{Markup, html};

use super::finding::status_of;
use super::{prose, scenario_link, scenario_links};
use crate::changes::Changes;
use crate::problem::{Problem, count_of};
use crate::{RunResult, Verdict};

pub(super) fn ranked(run: &RunResult, problems: &[Problem<'_>], run_position: usize) -> Markup {
    let is_judged = |verdict| !matches!(verdict, Verdict::Skip | Verdict::Error);
    let judged = run.scenarios.iter().filter(|it| is_judged(it.verdict));
    let (judged, selected) = (judged.count(), run.info.selected);
    html! {
        section.problems {
            h2 {
                (count_of(problems))
                @if judged < selected { " " small { "in the " (judged) " of " (selected) " scenarios that were judged" } }
            }
            (cards(problems, run_position, false))
        }
    }
}

pub(super) fn changes(changes: &Changes<'_>) -> Markup {
    html! {
        @for (title, problems) in changes.groups().filter(|(_, it)| !it.is_empty()) {
            @let fixed = ptr::eq(problems, &changes.fixed[..]);
            // Only the earlier run has an example of a problem that is gone.
            @let gone = fixed || ptr::eq(problems, &changes.not_retested[..]);
            section.problems {
                h2 {
                    (title) ": " (problems.len())
                    @if gone { " " small { "as the earlier run showed them" } }
                }
                (cards(problems, usize::from(!gone), fixed))
            }
        }
    }
}

fn cards(problems: &[Problem<'_>], run_position: usize, fixed: bool) -> Markup {
    html! {
        @if !problems.is_empty() {
            ol { @for problem in problems { (card(problem, run_position, fixed)) } }
        }
    }
}

fn card(problem: &Problem<'_>, run_position: usize, fixed: bool) -> Markup {
    let (example, cause) = problem.example;
    let mut findings = [cause].into_iter().chain(example.symptoms_of(cause));
    let excuse = findings.find_map(|it| it.known.as_deref().filter(|_| problem.known));
    let (status, standing) = match fixed {
        true => ("pass", "fixed "),
        false if problem.known => ("known", "known "),
        false => (status_of(problem.level, false), ""),
    };
    html! {
        li.problem data-status=(status) {
            p.rule {
                b { (standing) (problem.level) } " " code { (problem.rule) } " " span.reach { (problem.reach()) }
            }
            p.message { (prose(problem.message)) }
            dl {
                @if let Some(hint) = problem.hint.filter(|_| !fixed) { dt { "Hint" } dd { (prose(hint)) } }
                @if let Some(remark) = cause.remark() { dt { "Remark" } dd { (remark) } }
                @if let Some(excuse) = excuse { dt { "Known" } dd { (prose(excuse)) } }
                @if !problem.symptoms.is_empty() {
                    dt { "Symptoms" }
                    dd.names { @for rule in &problem.symptoms { code { (rule) } " " } }
                }
                dt { "Example" }
                dd { (scenario_link(run_position, &example.name)) }
                @if let [_, others @ ..] = &problem.scenarios[..] {
                    @if !others.is_empty() { dt { "Also in" } dd { (scenario_links(run_position, others)) } }
                }
            }
        }
    }
}
