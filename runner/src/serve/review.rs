//! Judges traffic as it comes, by the rules that need nothing but the wire.

use std::collections::VecDeque;
use std::time::Duration;

use authstage_report::Finding;
use authstage_scenarios::{Check, RuleId, Test, rule_book};
use authstage_wire::{Actor, Effect, Endpoint, Event, EventKind, Exchange, FaultId};
use url::Url;

use crate::checks::{self, Objection, Scope, Violation, leaks};
use crate::evidence::{Evidence, StepRecord};
use crate::secrets::Secrets;
use crate::verdict::stated;

/// These hold whatever the user meant the client to do. So do the leak rules.
const RULES: [&str; 9] = [
    "consent/no-pkce",
    "consent/no-state",
    "consent/weak-verifier",
    "refresh/dead-token-kept",
    "refresh/no-resource",
    "refresh/retry-after-ignored",
    "refresh/reused-token",
    "retry/stream-unbounded",
    "retry/unbounded",
];
/// The wire does not show where a call ends, so a pause this long is taken to end a step.
pub const PAUSE: Duration = Duration::from_secs(1);
/// How far back a rule can look: about 500 requests.
pub const WINDOW: usize = 2500;
const MAX_FINDINGS: usize = 50;

/// The findings so far, and the traffic that the next ones may rest on.
#[derive(Default)]
pub struct Review {
    window: VecDeque<Event>,
    step: usize,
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

    /// Has later requests count as another step.
    pub fn end_step(&mut self) {
        self.step += 1;
    }

    /// Judges up to [`WINDOW`] more events, and returns the findings that are new.
    pub fn take(&mut self, events: &[Event], secrets: Secrets) -> Vec<Finding> {
        let Some(first_seq) = events.first().map(|event| event.seq) else {
            return Vec::new();
        };
        let (first_step, known) = (self.step, self.findings.len());
        events.iter().for_each(|event| self.remember(event));
        let mut evidence = Evidence {
            exchanges: Exchange::collect(self.window.make_contiguous()),
            secrets,
            ..Evidence::default()
        };
        self.judge_state(&mut evidence);
        evidence.exchanges.retain(is_clients);
        for position in first_step..=self.step {
            self.judge_step(position, &evidence);
        }

        evidence.exchanges.retain(|it| it.seq >= first_seq);
        evidence.events = events.to_vec();
        for (rule, violation) in leaks::find(&evidence).violations {
            self.record(rule, violation.message.clone(), &violation, &evidence);
        }
        self.findings().split_off(known)
    }

    fn remember(&mut self, event: &Event) {
        let paused = |last: &Event| event.at.saturating_sub(last.at) >= PAUSE;
        self.step += usize::from(self.window.back().is_some_and(paused));
        if self.window.len() == WINDOW {
            self.window.pop_front();
        }
        self.window.push_back(Event {
            step: Some(self.step),
            ..event.clone()
        });
        if let EventKind::Effect { effect, .. } = &event.kind {
            self.step += usize::from(matches!(effect, Effect::ToolRan { .. }));
        }
    }

    /// The rule takes any fault on an authorization to have spoilt its `state`. Here a fault may do
    /// something else, and the consent page spoils it with none.
    fn judge_state(&mut self, evidence: &mut Evidence) {
        for exchange in &mut evidence.exchanges {
            if exchange.request.endpoint == Endpoint::Authorize {
                exchange.faults = Vec::from_iter(spoilt_state(exchange).then_some(FaultId(0)));
            }
        }
        let (evidence, step) = (&*evidence, None);
        let checked = checks::run(Test::Check(Check::NoTamperedCode), Scope { evidence, step });
        if let Err(Objection::Violated(violation)) = checked {
            self.record("consent/state-ignored", String::new(), &violation, evidence);
        }
    }

    fn judge_step(&mut self, position: usize, evidence: &Evidence) {
        let record = StepRecord {
            position,
            ..StepRecord::default()
        };
        let step = Some(&record);
        for rule in RULES {
            let Some(test) = rule_book().get(&rule.into()).and_then(|rule| rule.test()) else {
                continue;
            };
            if let Err(Objection::Violated(violation)) = checks::run(test, Scope { evidence, step })
            {
                // A habit, such as leaving a parameter out, is worth saying once.
                let is_habit = matches!(test, Test::Each(_));
                let occasion = if is_habit { 0 } else { position };
                self.record(rule, occasion.to_string(), &violation, evidence);
            }
        }
    }

    fn record(&mut self, rule: &str, occasion: String, violation: &Violation, evidence: &Evidence) {
        let is_same = |(known, it): &(String, Finding)| it.rule == rule && *known == occasion;
        if self.findings.iter().any(is_same) {
            return;
        }
        // A flood of one finding must leave room for the first of another rule.
        let is_repeat = self.findings.iter().any(|(_, it)| it.rule == rule);
        if is_repeat && self.findings.len() >= MAX_FINDINGS {
            self.left_out += 1;
        } else if let Some(finding) = finding(rule, violation, evidence) {
            self.findings.push((occasion, finding));
        }
    }
}

/// A breach of a built-in rule, on a stage that has no steps to point at.
pub fn finding(rule: &str, violation: &Violation, evidence: &Evidence) -> Option<Finding> {
    let id = RuleId::from(rule);
    let rule = rule_book().get(&id)?;
    Some(Finding {
        step: None,
        ..stated(&id, rule, violation, &evidence.secrets, evidence.revision())
    })
}

fn spoilt_state(authorization: &Exchange) -> bool {
    let request = &authorization.request;
    let location = (authorization.reply.as_ref())
        .and_then(|reply| Url::parse(reply.headers.get("location")?.to_str().ok()?).ok());
    let lacks_state = |(sent, callback): (&str, Url)| {
        !callback
            .query_pairs()
            .any(|(name, value)| name == "state" && value == sent)
    };
    request.param("decision") == Some("wrong-state")
        || request
            .param("state")
            .zip(location)
            .is_some_and(lacks_state)
}

/// What the consent page posts is the user's doing.
fn is_clients(exchange: &Exchange) -> bool {
    let request = &exchange.request;
    let is_consent = request.endpoint == Endpoint::Authorize && request.param("ticket").is_some();
    exchange.actor != Actor::Runner && !is_consent
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_a_test_of_its_own() {
        for id in RULES {
            let rule = rule_book().get(&id.into());
            assert!(rule.and_then(|rule| rule.test()).is_some(), "{id}");
        }
    }
}
