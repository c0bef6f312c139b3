//! Runs the tests of the rules that a scenario or a step names under `expect`.

use authstage_scenarios::model::{Check, Expect, Test};

use super::Search;
use crate::answer::{NotHeld, Scope, Violation};
use crate::checks;
use crate::draft::{Draft, Origin};
use crate::evidence::TakenStep;
use crate::goal::ends_scenario;

impl Search<'_> {
    pub(super) fn expects(&mut self, path: &str, expects: &[Expect], step: Option<&TakenStep<'_>>) {
        let (scenario, evidence) = (self.scenario, self.evidence);
        let was_cut_short = (evidence.steps.last())
            .is_some_and(|last| ends_scenario(scenario, last, last.failure.is_some()));
        let is_partial = was_cut_short
            && step.is_none_or(|it| it.failure.is_some() && it.step().terms().goal.is_success());
        let is_partial = is_partial || !evidence.run.lost_events.is_empty();
        let scope = Scope {
            evidence,
            conduct: self.conduct,
            step,
            healthy_output: self.control.map_or(&[], |control| &control.output_of_steps),
        };
        for (index, expect) in expects.iter().enumerate() {
            let (rule, path) = (expect.rule.clone(), Some(format!("{path}.{index}")));
            let Some(test) = scenario.rule(&rule).and_then(|rule| expect.test(rule)) else {
                let draft = Draft::new(rule, Violation::new("the rule has no test"), Origin::Test);
                self.add(Draft { path, ..draft });
                continue;
            };
            let origin = match test {
                Test::Check(Check::NoUnaskedLogin | Check::LoginOnlyWhenLost) => {
                    Origin::UnaskedLogin
                }
                Test::Check(_) | Test::Count(_) | Test::Each(_) => Origin::Test,
            };
            let answer = checks::run(test, scope);
            self.any_check_made |= matches!(answer, Ok(()) | Err(NotHeld::Broken(_)));
            match answer {
                Err(NotHeld::Broken(violation)) if !(violation.by_absence && is_partial) => {
                    let step = violation.step.or(step.map(|step| step.position));
                    let draft = Draft::new(rule, Violation { step, ..*violation }, origin);
                    self.add(Draft { path, ..draft });
                }
                Err(NotHeld::Unmet(why)) if !is_partial => self.unmet(why),
                Err(NotHeld::NotMade(why)) if !is_partial => {
                    let note = self.not_checked(rule.as_str(), &why);
                    self.unmade_check.get_or_insert(note);
                }
                Ok(()) | Err(NotHeld::Broken(_) | NotHeld::Unmet(_) | NotHeld::NotMade(_)) => {}
            }
        }
    }

    /// A scenario none of whose own checks could be made has shown nothing.
    pub(super) fn skip_if_unchecked(&mut self) {
        if let Some(note) = self.unmade_check.take().filter(|_| !self.any_check_made) {
            self.unmet(note.to_string());
        }
    }
}
