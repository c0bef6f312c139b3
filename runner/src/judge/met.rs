//! Whether the client met what the scenario is about. One that did not has not passed.

use authstage_scenarios::BrowserMode;

use super::Court;
use crate::checks;
use crate::evidence::{ArmedFault, StepRecord};
use crate::plan::Lack;

impl Court<'_> {
    pub(super) fn step_was_met(&mut self, record: &StepRecord) -> bool {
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

    pub(super) fn fired(&mut self, faults: &[ArmedFault]) -> bool {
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

    pub(super) fn were_seen(&mut self, patterns: &[authstage_wire::Pattern]) -> bool {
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

    pub(super) fn unmet(&mut self, why: String) {
        self.judgement.unmet.get_or_insert(Lack::unmet(why));
    }
}
