//! Judges traffic as it comes. It finds what a scenario would show beside its own point: leaks, and
//! the departures that the wire proves.

use std::collections::{BTreeMap, VecDeque};

use authstage_report::{Finding, is_leak_rule};
use authstage_scenarios::model::{Action, Call, Goal, Scenario, Task, Terms};
use authstage_wire::{Event, Ledger, RequestId};
use bytes::Bytes;

use super::recent;
use super::steps::StepCounter;
use crate::departure::Kind;
use crate::judgement::judge;
use crate::record::{Planned, RunRecord, StepRecord};

/// How far back a rule can look: about 500 requests.
pub const WINDOW: usize = 2500;
const WINDOW_BYTES: usize = 8 << 20;
const MAX_FINDINGS: usize = 50;

/// The findings so far, and the traffic that the next ones may rest on.
#[derive(Default)]
pub struct Review {
    window: VecDeque<Event>,
    steps: StepCounter,
    /// Each with what tells it from another finding of its rule.
    findings: Vec<(String, Finding)>,
    /// How often a finding did not fit.
    pub left_out: u64,
}

impl Review {
    /// What has been found, oldest first.
    pub fn findings(&self) -> Vec<Finding> {
        self.findings.iter().map(|(_, it)| it.clone()).collect()
    }

    /// Judges up to [`WINDOW`] more events, and returns the findings that are new.
    pub fn take(
        &mut self,
        events: &[Event],
        long_bodies: BTreeMap<RequestId, Bytes>,
        ledger: &Ledger,
    ) -> Vec<Finding> {
        let fresh = Vec::from_iter(events.iter().map(|event| self.steps.number(event)));
        let all = Vec::from_iter(self.window.iter().chain(&fresh).cloned());
        let secrets = recent::for_events(ledger, &all);
        let steps = all.chunk_by(|event, next| event.step == next.step);
        let run = RunRecord {
            steps: steps.map(|events| inferred_step(&events[0])).collect(),
            steps_are_inferred: true,
            long_bodies,
            ..RunRecord::new(all, secrets)
        };
        let known = self.findings.len();
        let judgement = judge(&Scenario::default(), &run, None);
        let mut found: Vec<_> = judgement.findings().chain(&judgement.observed).collect();
        found.sort_by_key(|finding| finding.request);
        found.into_iter().for_each(|finding| self.keep(finding));
        self.remember(fresh);
        self.findings().split_off(known)
    }

    /// Their bodies have been scanned for leaks, and no other rule here reads a large one.
    fn remember(&mut self, mut events: Vec<Event>) {
        events.iter_mut().for_each(Event::lighten);
        self.window.extend(events);
        let mut bytes: usize = self.window.iter().map(Event::weight).sum();
        while self.window.len() > WINDOW || bytes > WINDOW_BYTES {
            bytes -= self.window.pop_front().map_or(0, |oldest| oldest.weight());
        }
    }

    fn keep(&mut self, finding: &Finding) {
        let occasion = match finding.rule.as_str() {
            leak if is_leak_rule(leak) => finding.message.to_string(),
            habit if Kind::breaking(habit).all(Kind::is_habit) => String::new(),
            _ => format!("{:?}", finding.step),
        };
        let mut all = self.findings.iter_mut();
        if let Some((_, known)) = all.find(|(at, it)| it.rule == finding.rule && *at == occasion) {
            // A loop is caught while it runs, and its count goes on rising.
            if known.request == finding.request {
                *known = standing_alone(finding);
            }
            return;
        }
        let is_repeat = self.findings.iter().any(|(_, it)| it.rule == finding.rule);
        // A flood of one finding must leave room for the first of another rule.
        if is_repeat && self.findings.len() >= MAX_FINDINGS {
            self.left_out += 1;
        } else {
            self.findings.push((occasion, standing_alone(finding)));
        }
    }
}

/// The findings in a record that has no steps, such as the leaks in a command's output.
pub fn judge_whole(run: &RunRecord) -> Vec<Finding> {
    let judgement = judge(&Scenario::default(), run, None);
    judgement.findings().map(standing_alone).collect()
}

/// A finding for a stage that runs no scenario. Its step was inferred, so the user could not look
/// it up, and its cause may not be among the findings that are kept.
fn standing_alone(finding: &Finding) -> Finding {
    let mut finding = finding.clone();
    (finding.step, finding.cause) = (None, None);
    finding
}

/// Whether a rule counts the requests of one call.
pub fn counts_loop(rule: &str) -> bool {
    Kind::breaking(rule).any(Kind::is_loop)
}

/// The step that begins with this event. It may end in any way.
fn inferred_step(first: &Event) -> StepRecord {
    let terms = Terms {
        goal: Goal::Any,
        ..Terms::HEALTHY
    };
    let step = Action::Run(Task::Call(Call::default()), terms).into();
    StepRecord {
        position: first.step.unwrap_or_default(),
        first_seq: first.seq,
        planned: Planned { index: 0, step },
        ..StepRecord::default()
    }
}
