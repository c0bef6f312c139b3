//! Turns evidence into findings. This is where a pass must be earned, and an accusation proved.

mod met;
mod outcome;

use authstage_scenarios::{Expect, Outcome, RuleId, Scenario};

use crate::checks::{self, Objection, Scope, Violation, leaks};
use crate::control_run::ControlRun;
use crate::diagnosis::{Diagnosis, diagnose};
use crate::evidence::{Evidence, StepRecord};
use crate::plan::Lack;
use crate::process::Exit;

const LOGIN_FAILED: &str = "client/login-failed";
const CALL_FAILED: &str = "client/call-failed";
const COMMAND_FAILED: &str = "client/command-failed";
/// The rules for a step that fails with nothing wrong.
pub const HEALTHY_STEP_FAILED: [&str; 3] = [LOGIN_FAILED, CALL_FAILED, COMMAND_FAILED];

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
        court.charge(COMMAND_FAILED, Violation::new(cause), None);
        court.judgement.diagnosis = diagnose(evidence);
    } else if !court.fails_when_healthy(control) && court.were_seen(&scenario.applies_if) {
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
}
