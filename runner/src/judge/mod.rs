//! Turns evidence into findings. This is where a pass must be earned, and an accusation proved.

use authstage_scenarios::{Action, BrowserMode, Expect, Outcome, RuleId, Scenario};

use crate::checks::{self, Objection, Scope, Violation, leaks};
use crate::control::{ControlRun, unproven};
use crate::diagnosis::{Diagnosis, diagnose};
use crate::evidence::{ArmedFault, Evidence, StepRecord, Stop};
use crate::plan::Lack;
use crate::process::Exit;

pub const LOGIN_FAILED: &str = "client/login-failed";

/// A broken rule.
#[derive(Debug, Clone)]
pub struct Charge {
    pub rule: RuleId,
    pub violation: Violation,
    /// The key of the scenario file to point at, if not the step's own line.
    pub path: Option<String>,
    /// More exact than the rule's hint.
    pub advice: Option<&'static str>,
}

#[derive(Debug, Default)]
pub struct Judgement {
    pub charges: Vec<Charge>,
    /// Why the run proves nothing, if the client never met what the scenario is about.
    pub unmet: Option<Lack>,
    pub notes: Vec<String>,
    /// Why the client never got a token on a healthy stage.
    pub diagnosis: Option<Diagnosis>,
}

impl Judgement {
    /// The broken rules that only warn because they are newer than `revision`.
    pub fn softened<'a>(
        &'a self,
        scenario: &'a Scenario,
        revision: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a RuleId, &'a str)> {
        self.charges.iter().filter_map(move |charge| {
            let rule = scenario.rule(&charge.rule)?;
            let since = rule.since.as_deref()?;
            (rule.level_for(revision) != rule.level).then_some((&charge.rule, since))
        })
    }
}

pub fn judge(scenario: &Scenario, evidence: &Evidence, control: Option<&ControlRun>) -> Judgement {
    let mut court = Court {
        scenario,
        evidence,
        judgement: Judgement::default(),
    };
    if let Some(cause) = &evidence.performance.unprepared {
        court.charge("client/command-failed", Violation::new(cause), None);
        court.judgement.diagnosis = diagnose(evidence);
    } else if !court.fails_when_healthy(control) && court.applies() {
        court.steps();
    }
    court.everywhere();
    court.judgement
}

struct Court<'a> {
    scenario: &'a Scenario,
    evidence: &'a Evidence,
    judgement: Judgement,
}

impl Court<'_> {
    fn applies(&mut self) -> bool {
        self.were_seen(&self.scenario.applies_if)
    }

    fn fails_when_healthy(&mut self, control: Option<&ControlRun>) -> bool {
        let Some((action, why, diagnosis)) = control.and_then(|control| control.failure.clone())
        else {
            return false;
        };
        // A client that cannot call may still be judged on its logins.
        let Some(record) = unproven(self.scenario, self.evidence)
            .find(|record| action == Action::Login || record.planned.step.action == action)
        else {
            return false;
        };
        let violation = Violation::new(format!(
            "{action} fails on this stage even with nothing wrong: {why}"
        ));
        self.healthy_step_failed(
            action,
            Violation {
                step: Some(record.position),
                ..violation
            },
            diagnosis,
        );
        true
    }

    fn steps(&mut self) {
        let performance = &self.evidence.performance;
        // A fault that is armed throughout may be meant for a later step.
        let mut met = performance.faults.iter().all(|armed| armed.fault.optional)
            || performance.faults.iter().any(|armed| armed.fired);
        let mut broke_down = false;
        for record in self
            .evidence
            .steps()
            .iter()
            .filter(|record| !record.left_out)
        {
            if let Some(lack) = &record.lack {
                self.judgement.unmet.get_or_insert(lack.clone());
                return;
            }
            if let Some(loss) = checks::grant::excuse(self.evidence, record) {
                self.unmet(format!("a call failed, but {loss}"));
                continue;
            }
            met &= self.step_was_met(record);
            broke_down |= self.outcome(record, met);
            if met || broke_down {
                self.expects(
                    &format!("step.{}.expect", record.planned.index),
                    &record.planned.step.expects,
                    Some(record),
                );
            }
        }
        met &= self.fired(&performance.faults) & self.were_seen(&self.scenario.meets);
        if met || broke_down {
            self.expects("expect", &self.scenario.expects, None);
        }
    }

    fn step_was_met(&mut self, record: &StepRecord) -> bool {
        // An adapter that reads the redirect itself gets the bad callback all the same.
        let needs_browser = !matches!(
            record.planned.step.browser,
            BrowserMode::Follow | BrowserMode::BadThenGood
        );
        let has_browsed = !needs_browser || record.browsing.mode_applied;
        if !has_browsed {
            self.unmet("the client did not go through the browser".into());
        }
        self.fired(&record.faults) && has_browsed
    }

    fn fired(&mut self, faults: &[ArmedFault]) -> bool {
        let missed = faults.iter().find(|armed| armed.was_missed());
        missed
            .inspect(|armed| {
                self.unmet(format!(
                    "the client never met the fault: it sent no request like {}",
                    armed.fault.on.pattern.describe()
                ))
            })
            .is_none()
    }

    fn were_seen(&mut self, patterns: &[authstage_wire::Pattern]) -> bool {
        let mut patterns = patterns
            .iter()
            .map(|pattern| checks::filled(pattern, &self.evidence.values));
        let missing = patterns.find(|pattern| {
            !self
                .evidence
                .exchanges
                .iter()
                .any(|exchange| pattern.matches(exchange))
        });
        missing
            .inspect(|pattern| {
                self.unmet(format!(
                    "the client sent no request like {}",
                    pattern.describe()
                ))
            })
            .is_none()
    }

    /// Judges how a step ended. True if the client failed where nothing had gone wrong yet.
    fn outcome(&mut self, record: &StepRecord, met: bool) -> bool {
        let step = &record.planned.step;
        let here = |message: String| Violation {
            step: Some(record.position),
            ..Violation::new(message)
        };
        match (
            record.stop,
            step.outcome,
            &record.failure,
            step.rule.as_ref().filter(|_| met),
        ) {
            (Some(Stop::Storm), ..) => {
                let requests = self
                    .evidence
                    .exchanges
                    .iter()
                    .filter(|exchange| exchange.step == Some(record.position))
                    .count();
                self.charge(
                    "client/request-storm",
                    here(format!(
                        "the client sent at least {requests} requests during {}",
                        step.action
                    )),
                    None,
                );
            }
            (_, Outcome::Success, Some(why), Some(rule)) => {
                let is_waiting = record.stop.is_some() && record.disk.holds_token();
                let rule = step
                    .if_waiting
                    .as_ref()
                    .filter(|_| is_waiting)
                    .unwrap_or(rule);
                let violation = here(format!("{} failed: {why}", step.action));
                self.charge(
                    rule.as_str(),
                    checks::with_cause(violation, self.evidence),
                    None,
                );
            }
            (_, Outcome::Success, Some(why), None) => {
                let is_first_trouble = self
                    .evidence
                    .steps()
                    .iter()
                    .find(|earlier| earlier.failure.is_some())
                    .is_some_and(|first| first.position == record.position);
                let diagnosis = diagnose(self.evidence)
                    .filter(|_| is_first_trouble && !self.evidence.got_token());
                self.healthy_step_failed(step.action, here(why.clone()), diagnosis);
                return true;
            }
            (_, Outcome::Failure, None, Some(rule)) => self.charge(
                rule.as_str(),
                here(format!(
                    "{} went through, where the client should have refused",
                    step.action
                )),
                None,
            ),
            (Some(stop @ Stop::TimedOut(_)), ..) if step.patience.is_none() => self.charge(
                "client/hang",
                here(format!("{} did not end: {stop}", step.action)),
                None,
            ),
            _ => {}
        }
        false
    }

    fn healthy_step_failed(
        &mut self,
        action: Action,
        violation: Violation,
        diagnosis: Option<Diagnosis>,
    ) {
        let rule = match action {
            Action::Login => LOGIN_FAILED,
            Action::Call => "client/call-failed",
            _ => "client/command-failed",
        };
        let violation = Violation {
            actual: diagnosis.as_ref().map(|diagnosis| diagnosis.seen.clone()),
            ..violation
        };
        self.judgement.charges.push(Charge {
            rule: rule.into(),
            violation,
            path: None,
            advice: diagnosis.as_ref().map(|diagnosis| diagnosis.advice),
        });
        self.judgement.diagnosis = diagnosis.filter(|_| action == Action::Login);
    }

    fn expects(&mut self, path: &str, expects: &[Expect], step: Option<&StepRecord>) {
        let performance = &self.evidence.performance;
        let is_partial = performance.cut_short
            && step.is_none_or(|record| {
                record.failure.is_some() && record.planned.step.outcome == Outcome::Success
            });
        for (index, expect) in expects.iter().enumerate() {
            let Some(test) = self
                .scenario
                .rule(&expect.rule)
                .and_then(|rule| expect.test(rule))
            else {
                continue;
            };
            match checks::run(
                test,
                Scope {
                    evidence: self.evidence,
                    step,
                },
            ) {
                Err(Objection::Violated(violation)) if !(violation.by_absence && is_partial) => {
                    let violation = Violation {
                        step: violation.step.or(step.map(|record| record.position)),
                        ..violation
                    };
                    self.charge(
                        expect.rule.as_str(),
                        violation,
                        Some(format!("{path}.{index}")),
                    );
                }
                Err(Objection::Unmet(why)) if !is_partial => self.unmet(why),
                Err(Objection::NotMade(why)) => self
                    .judgement
                    .notes
                    .push(format!("{} was not checked: {why}", expect.rule)),
                _ => {}
            }
        }
    }

    fn everywhere(&mut self) {
        for (verb, step, exit) in &self.evidence.exits {
            if let Exit::Crashed(_) = exit {
                self.charge(
                    "client/crashed",
                    Violation {
                        step: *step,
                        ..Violation::new(format!("`{verb}` was {exit}"))
                    },
                    None,
                );
            }
        }
        let leaks = leaks::find(self.evidence);
        self.judgement
            .charges
            .extend(
                leaks
                    .violations
                    .into_iter()
                    .map(|(rule, violation)| Charge {
                        rule: rule.into(),
                        violation,
                        path: None,
                        advice: None,
                    }),
            );
        self.judgement.notes.extend(leaks.notes);
        if self
            .evidence
            .steps()
            .iter()
            .any(|record| record.browsing.from_output)
        {
            self.judgement
                .notes
                .push("the client ran no browser, so the URL that it printed was followed".into());
        }
        self.judgement.notes.dedup();
    }

    /// A rule is charged once for each step. A test of the wire says more than a failed step does.
    fn charge(&mut self, rule: &str, violation: Violation, path: Option<String>) {
        let charges = &mut self.judgement.charges;
        charges
            .retain(|known| known.rule.as_str() != rule || known.violation.step != violation.step);
        charges.push(Charge {
            rule: rule.into(),
            violation,
            path,
            advice: None,
        });
    }

    fn unmet(&mut self, why: String) {
        self.judgement.unmet.get_or_insert(Lack::unmet(why));
    }
}
