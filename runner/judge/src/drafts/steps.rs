//! Holds each step to its goal, once the client has met what the scenario is about.

use authstage_scenarios::model::{Goal, RuleId, StepKind};
use authstage_wire::Pattern;
use authstage_wire::placeholder::Fill;

use super::Search;
use crate::answer::Violation;
use crate::control_run::unproven;
use crate::diagnosis::{Diagnosis, diagnose_evidence};
use crate::draft::{Draft, Origin};
use crate::evidence::{Evidence, TakenStep};
use crate::exposure::has_met_difference;
use crate::model::Loss;
use crate::record::{ArmedFault, Ending, Stop};
use crate::rules::Everywhere;

const OWN_COMMAND_ADVICE: &str = "This is the scenario's own command, and not the client's. Run the scenario with `--debug` to see all that it printed.";

impl Search<'_> {
    pub(super) fn fails_when_healthy(&mut self) -> bool {
        let Some(failure) = self.control.and_then(|control| control.failure.as_ref()) else {
            return false;
        };
        let kind = failure.kind;
        // A client that cannot call may still be judged on its logins.
        let Some(step) = unproven(self.scenario, self.evidence)
            .find(|step| kind == StepKind::Login || step.kind() == kind)
        else {
            return false;
        };
        let message = format!(
            "{kind} fails even when the servers do nothing wrong: {}",
            failure.why
        );
        self.healthy_step_failed(
            kind,
            step,
            message,
            failure.diagnosis.clone(),
            Origin::Control,
        );
        self.found.blames_control = true;
        true
    }

    pub(super) fn steps(&mut self) {
        let (evidence, faults) = (self.evidence, &self.evidence.run.faults);
        // A fault that is armed throughout may be meant for a later step.
        let mut met = faults.iter().all(|armed| armed.fault.optional)
            || faults.iter().any(|armed| armed.fired);
        let mut broke_down = false;
        for step in &evidence.steps {
            match &step.ending {
                Ending::LeftOut => continue,
                Ending::Inapplicable(skip) => {
                    self.found.unmet.get_or_insert(skip.clone());
                    return;
                }
                Ending::Done | Ending::Failed(_) | Ending::Stopped(_) => {}
            }
            if step.is_lost {
                self.unmet(
                    "there was too much traffic to record, so some steps cannot be judged".into(),
                );
                continue;
            }
            if let Some(loss) = self.excuse(step) {
                self.unmet(format!("a call failed, but {loss}"));
                continue;
            }
            met &= self.has_browsed(step) & self.have_fired(&step.faults);
            broke_down |= self.outcome(step, met);
            if met || broke_down {
                let path = format!("step.{}.expect", step.planned.index);
                self.expects(&path, &step.step().terms().expects, Some(step));
            }
        }
        met &= self.have_fired(faults) & self.were_seen(&self.scenario.meets);
        if met || broke_down {
            self.expects("expect", &self.scenario.expects, None);
        }
    }

    /// Why a correct client, too, might have failed this `unless_lost` call.
    fn excuse(&self, step: &TakenStep<'_>) -> Option<Loss> {
        let stop = step.ending.stop();
        let has_failed = step.failure.is_some() && stop != Some(Stop::Storm);
        if !(step.step().call()?.unless_lost && has_failed) {
            return None;
        }
        let seen = self.conduct.step(step.position)?;
        // The engine ends a client that hangs, and that is no excuse for having hung.
        (seen.loss_during).or(seen.loss_at_end.filter(|_| stop.is_none()))
    }

    /// Holds a step to its goal. True if the client failed where nothing had gone wrong yet.
    fn outcome(&mut self, step: &TakenStep<'_>, met: bool) -> bool {
        let (kind, stop) = (step.kind(), step.ending.stop());
        if stop == Some(Stop::Storm) {
            return false;
        }
        self.any_check_made |= met && !step.step().terms().goal.rules().is_empty();
        match (&step.step().terms().goal, &step.failure) {
            (Goal::Success { rule, if_waiting }, Some(why)) => {
                let has_met = |rule: &&RuleId| {
                    met && has_met_difference(
                        self.scenario,
                        self.evidence,
                        self.conduct,
                        step,
                        rule,
                    )
                };
                let Some(rule) = rule.as_ref().filter(has_met) else {
                    let first = self.evidence.first_failure();
                    let is_first = first.is_some_and(|first| first.position == step.position);
                    // A diagnosis gives advice about the profile, which is not at fault once such a step has worked.
                    let has_worked =
                        (self.evidence.steps.iter()).any(|it| it.kind() == kind && it.succeeded());
                    let diagnosis =
                        diagnose_evidence(self.evidence).filter(|_| is_first && !has_worked);
                    self.healthy_step_failed(kind, step, why.clone(), diagnosis, Origin::Outcome);
                    return true;
                };
                // A store that the runner cannot read may still hold tokens.
                let has_tokens = step.disk.holds_token() || !self.evidence.run.has_store();
                let is_waiting = stop.is_some() && has_tokens;
                let rule = if_waiting.as_ref().filter(|_| is_waiting).unwrap_or(rule);
                let violation = Violation::new(format!("{kind} failed: {why}")).during(step);
                self.explained.push(step.position);
                self.add(Draft::new(rule.clone(), violation, Origin::Outcome));
            }
            (Goal::Failure { rule }, None) if met => {
                let mut sent = self.evidence.exchanges.iter();
                let last = sent.rfind(|sent| sent.step == Some(step.position));
                let message = match last
                    .and_then(|last| self.evidence.last_alteration(last.seq + 1))
                {
                    Some(altered) => format!("{kind} went through, although {altered}"),
                    None => format!("{kind} went through, where the client should have refused"),
                };
                self.explained.push(step.position);
                self.add(Draft::new(
                    rule.clone(),
                    Violation::new(message).during(step),
                    Origin::Test,
                ));
            }
            (Goal::Success { .. }, None) | (Goal::Failure { .. } | Goal::Any, _) => {}
        }
        false
    }

    fn healthy_step_failed(
        &mut self,
        kind: StepKind,
        step: &TakenStep<'_>,
        message: String,
        diagnosis: Option<Diagnosis>,
        origin: Origin,
    ) {
        let rule = [
            (StepKind::Login, Everywhere::LoginFailed),
            (StepKind::Call, Everywhere::CallFailed),
        ];
        let rule = rule.into_iter().find(|(own, _)| *own == kind);
        self.explained.push(step.position);
        let rule = rule.map_or(Everywhere::CommandFailed, |(_, rule)| rule);
        let violation = Violation {
            actual: diagnosis
                .as_ref()
                .map(|diagnosis| diagnosis.seen.to_string()),
            ..Violation::new(message).during(step)
        };
        self.found.drafts.push(Draft {
            advice: match kind {
                StepKind::Run => Some(OWN_COMMAND_ADVICE),
                _ => diagnosis.as_ref().map(|diagnosis| diagnosis.advice),
            },
            ..Draft::new(rule, violation, origin)
        });
        self.found.diagnosis = diagnosis.filter(|_| kind == StepKind::Login);
    }

    fn has_browsed(&mut self, step: &TakenStep<'_>) -> bool {
        // An adapter that reads the redirect itself gets the bad callback all the same.
        let has_browsed = step.browsing.mode_applied || !step.step().terms().browser.acts();
        if !has_browsed {
            self.unmet("the client did not go through the browser".into());
        }
        has_browsed
    }

    fn have_fired(&mut self, faults: &[ArmedFault]) -> bool {
        let missed = faults.iter().find(|armed| armed.was_missed());
        if let Some(armed) = missed {
            let (on, like) = (&armed.fault.on, armed.fault.on.pattern.describe());
            let why = match on.nth.or(on.from) {
                Some(number @ 2..) => format!(
                    "it waits for {like} no. {number}, and fewer were sent while it was armed"
                ),
                _ => format!("it sent no {like}"),
            };
            self.unmet(format!("the client never met the fault: {why}"));
        }
        missed.is_none()
    }

    pub(super) fn were_seen(&mut self, patterns: &[Pattern]) -> bool {
        let Evidence { run, exchanges, .. } = self.evidence;
        let mut patterns = patterns.iter().map(|it| run.values.fill_pattern(it));
        let missing = patterns.find(|pattern| !exchanges.iter().any(|it| pattern.matches(it)));
        if let Some(pattern) = &missing {
            let failed = self.evidence.first_failure();
            let because = failed.map(|step| format!(", and its {} failed", step.kind()));
            let (wanted, because) = (pattern.describe(), because.unwrap_or_default());
            self.unmet(format!("the client sent no {wanted}{because}"));
        }
        missing.is_none()
    }
}
