//! Judges traffic as it comes, by the rules that need nothing but the wire.

use std::collections::{BTreeMap, VecDeque};

use authstage_report::{Finding, is_leak_rule};
use authstage_scenarios::model::{Action, Call, Check, Expect, Goal, Scenario, Task, Terms};
use authstage_wire::{Event, Exchange, Ledger, RequestId};
use bytes::Bytes;

use super::callers::for_each_caller;
use super::recent;
use super::refusals::{implied_by, redeems_denial};
use super::steps::StepCounter;
use crate::judgement::judge;
use crate::record::{Planned, RunRecord, StepRecord};

/// This holds only in a step that follows a denial.
const ERROR_IGNORED: &str = "consent/error-ignored";
const STATE_IGNORED: &str = "consent/state-ignored";
/// These hold whatever the user meant the client to do, as the leak rules do. Each says whether it
/// is about a habit, such as leaving a parameter out, which is worth saying only once.
const RULES: [(&str, bool); 12] = [
    ("consent/no-pkce", true),
    ("consent/no-state", true),
    (STATE_IGNORED, true),
    ("consent/weak-verifier", true),
    ("refresh/concurrent", false),
    ("refresh/dead-token-kept", false),
    ("refresh/no-resource", true),
    ("refresh/retry-after-ignored", false),
    ("refresh/reused-token", false),
    ("retry/stream-many-resends", false),
    ("retry/stream-unbounded", false),
    ("retry/unbounded", false),
];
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
        let fresh: Vec<Event> = (events.iter().map(|it| self.steps.number(it)))
            .flat_map(|event| implied_by(&event).into_iter().chain([event]))
            .collect();
        let mut positions: Vec<usize> = fresh.iter().filter_map(|event| event.step).collect();
        positions.dedup();
        let all: Vec<Event> = self.window.iter().chain(&fresh).cloned().collect();
        let secrets = recent::for_events(ledger, &all);
        let exchanges = Exchange::collect(&all);
        let step = |position| inferred_step(position, &exchanges);
        let run = RunRecord {
            steps: positions.into_iter().map(step).collect(),
            long_bodies,
            ..RunRecord::new(all, secrets)
        };
        let known = self.findings.len();
        let judgement = judge(&Scenario::default(), &run, None);
        let mut found: Vec<_> = judgement.findings().collect();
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
            habit if RULES.contains(&(habit, true)) => String::new(),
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

/// How a scenario holds all of its steps to a rule that was broken here, unless the rule is about
/// one step, or is judged without being named.
pub fn whole_run_expect(rule: &str) -> Option<Expect> {
    let is_known = RULES.iter().any(|(id, _)| *id == rule);
    (is_known && !counts_loop(rule)).then(|| expect(rule))
}

/// Whether a rule counts the requests of one call.
pub fn counts_loop(rule: &str) -> bool {
    rule.starts_with("retry/")
}

fn expect(rule: &str) -> Expect {
    // The rule's own check takes any fault on an authorization to have spoilt its `state`.
    Expect {
        check: (rule == STATE_IGNORED).then_some(Check::StateChecked),
        ..Expect::new(rule)
    }
}

/// A step that may end in any way, and is held to [`RULES`].
fn inferred_step(position: usize, all: &[Exchange]) -> StepRecord {
    let own = Vec::from_iter(all.iter().filter(|it| it.step == Some(position)));
    let follows_denial = own.iter().any(|it| redeems_denial(it, all));
    let with_room = |rule| {
        let widened = counts_loop(rule).then(|| for_each_caller(rule, &own));
        widened.flatten().unwrap_or_else(|| expect(rule))
    };
    let rules = RULES.iter().map(|(rule, _)| *rule);
    let rules = rules.chain(follows_denial.then_some(ERROR_IGNORED));
    let terms = Terms {
        goal: Goal::Any,
        expects: rules.map(with_room).collect(),
        ..Terms::HEALTHY
    };
    let step = Action::Run(Task::Call(Call::default()), terms).into();
    StepRecord {
        position,
        planned: Planned { index: 0, step },
        ..StepRecord::default()
    }
}

#[cfg(test)]
mod tests {
    use authstage_scenarios::model::rule_book;

    use super::*;

    #[test]
    fn every_rule_has_a_test_of_its_own() {
        for (id, _) in RULES {
            let rule = rule_book().get(&id.into());
            assert!(rule.and_then(|rule| rule.test()).is_some(), "{id}");
        }
    }
}
