//! Ties each failure to the departure that explains it.

use authstage_scenarios::model::{RuleId, Scenario, StepKind};
use authstage_wire::RequestId;

use crate::control_run::ControlRun;
use crate::departure::{Departure, Kind};
use crate::draft::{Draft, Origin};
use crate::evidence::{Evidence, TakenStep};
use crate::explain::{Explainer, last_error, quoting};
use crate::model::{Conduct, SeenLogin};
use crate::rules::Everywhere;
use crate::traffic::refusal;
use crate::words::gist;

pub struct Causes<'a> {
    pub scenario: &'a Scenario,
    pub evidence: &'a Evidence<'a>,
    pub conduct: &'a Conduct<'a>,
    pub control: Option<&'a ControlRun>,
}

impl Causes<'_> {
    /// Adds a draft for each cause that has none, and removes none.
    pub fn link(&self, drafts: &mut Vec<Draft>) {
        for index in 0..drafts.len() {
            let departure = self.departure_behind(&drafts[index]);
            if let Some(rule) = self.among_drafts(&drafts[index], departure.as_ref(), drafts) {
                drafts[index].cause = Some(rule);
            } else if let Some(departure) = departure {
                self.adopt(drafts, index, departure);
            } else if matches!(drafts[index].origin, Origin::Outcome | Origin::Control) {
                self.leave_unexplained(&mut drafts[index]);
            }
        }
        // Reports follow one link only, so a cause that has a cause passes its symptoms on.
        for index in 0..drafts.len() {
            let is_cause = |other: &&Draft| Some(&other.rule) == drafts[index].cause.as_ref();
            if let Some(root) = drafts
                .iter()
                .find(is_cause)
                .and_then(|middle| middle.cause.clone())
            {
                drafts[index].cause = Some(root).filter(|root| *root != drafts[index].rule);
            }
        }
    }

    /// The rule of another draft that reports what explains this one.
    fn among_drafts(
        &self,
        draft: &Draft,
        departure: Option<&Departure>,
        all: &[Draft],
    ) -> Option<RuleId> {
        let is = |draft: &Draft, rule: Everywhere| draft.rule.as_str() == rule.id();
        let is_failure = draft.origin == Origin::Outcome || draft.violation.by_absence;
        let explains = |other: &&Draft| {
            let is_here = other.violation.step == draft.violation.step;
            let marked = other
                .violation
                .request
                .filter(|_| other.origin == Origin::Test);
            // A loop that passes its count goes on until the engine ends it.
            let is_loop = is_here && marked.is_some() && other.violation.is_excess;
            if is(draft, Everywhere::RequestStorm) || (is(draft, Everywhere::Hang) && is_loop) {
                return is_loop;
            }
            if draft.violation.because.is_some_and(|rule| is(other, rule)) {
                return true;
            }
            let is_same_move = match departure {
                // A test that marks the request of a departure has seen the same move, and knows the scenario.
                Some(departure) if departure.kind.names_bug() => {
                    departure.request == marked && !other.violation.is_leak()
                }
                // A step that sent nothing has only what a test found in it to explain it.
                None if is_here && self.sent_nothing(draft) => !other.violation.is_leak(),
                _ => is_here && marked.is_some_and(|request| self.was_refused(request)),
            };
            is_failure
                && ((is_here && is(other, Everywhere::Crashed))
                    || (marked.is_some() && is_same_move))
        };
        let mut others = all.iter().filter(|other| other.rule != draft.rule);
        others.find(explains).map(|other| other.rule.clone())
    }

    fn sent_nothing(&self, draft: &Draft) -> bool {
        let step = draft
            .violation
            .step
            .and_then(|step| self.conduct.step(step));
        step.is_some_and(|step| step.requests.is_empty())
    }

    /// A 401 is how a server asks for a token, and so is no refusal.
    fn was_refused(&self, request: RequestId) -> bool {
        let mut exchanges = self.evidence.exchanges.iter();
        exchanges.any(|sent| {
            sent.request.id == request && refusal(sent).is_some() && sent.status() != Some(401)
        })
    }

    fn departure_behind(&self, draft: &Draft) -> Option<Departure> {
        let violation = &draft.violation;
        let mut logins = self.conduct.logins.iter();
        match draft.origin {
            Origin::Control => self.control?.failure.as_ref()?.cause.clone(),
            Origin::UnaskedLogin => {
                let login = logins.find(|login| Some(login.request.id) == violation.request)?;
                login.cause.clone()
            }
            Origin::Test if violation.departure.is_some() => {
                violation.departure.as_deref().cloned()
            }
            // A token that went to the wrong party may have been meant for a token endpoint there.
            Origin::Test if violation.is_leak() => {
                let mut guesses = self.conduct.departures_of(Kind::GuessedUrl);
                let is_sent = draft.rule == Everywhere::WrongPartyLeak.into();
                guesses
                    .find(|guess| is_sent && guess.request == violation.request)
                    .cloned()
            }
            Origin::Test if violation.by_absence => {
                // A refresh may be missing because a login took its place.
                let is_in_call = |login: &&SeenLogin<'_>| {
                    let step = self.evidence.step(login.request.step);
                    login.is_repeat && step.is_some_and(|step| step.kind() == StepKind::Call)
                };
                if let Some(login) = logins.find(is_in_call).filter(|_| self.is_symptom(draft)) {
                    return login.cause.clone();
                }
                let mut failed = self
                    .evidence
                    .steps
                    .iter()
                    .filter(|step| step.failure.is_some());
                let is_in_scope =
                    |step: &&TakenStep<'_>| violation.step.is_none_or(|own| own == step.position);
                self.explainer().failure(failed.rfind(is_in_scope)?)
            }
            Origin::Outcome => self
                .explainer()
                .failure(self.evidence.step(violation.step)?),
            Origin::Test | Origin::Cause { .. } => None,
        }
    }

    fn is_symptom(&self, draft: &Draft) -> bool {
        (self.scenario.rule(&draft.rule)).is_some_and(|rule| rule.symptom)
    }

    fn explainer(&self) -> Explainer<'_> {
        Explainer {
            evidence: self.evidence,
            conduct: self.conduct,
            works_when_healthy: self.control.is_some_and(|control| !control.has_failed()),
        }
    }

    /// Says that the cause of a failure is not known, and quotes the client in its place.
    fn leave_unexplained(&self, draft: &mut Draft) {
        let Some(step) = self.evidence.step(draft.violation.step) else {
            return;
        };
        let said = match self.control.and_then(|control| control.failure.as_ref()) {
            Some(failure) if draft.origin == Origin::Control => failure.said.clone(),
            _ => last_error(self.evidence.run, step),
        };
        let words = said.as_deref().or(step.failure.as_deref());
        // A client may say the same, such as a banner, wherever it stops.
        let seen = self.conduct.step(step.position);
        let last = seen.and_then(|seen| seen.requests.iter().rfind(|sent| sent.leads_on()));
        let place = last.map_or("", |last| (&last.op).into());
        draft.signature = words.map(|words| format!("{} {place} {}", step.kind(), gist(words)));
        let mut message = std::mem::take(&mut draft.violation.message);
        if self.is_symptom(draft) && step.kind().reaches_stage() {
            message += ". The trace shows no cause";
        }
        let speaker = match step.kind() {
            StepKind::Run => "the command",
            _ => "the client",
        };
        draft.violation.message = quoting(message, speaker, said.as_ref());
    }

    fn adopt(&self, drafts: &mut Vec<Draft>, index: usize, departure: Departure) {
        let names_bug = departure.kind.names_bug();
        let is_better = names_bug || self.is_symptom(&drafts[index]);
        let draft = &mut drafts[index];
        let rule = departure.kind.rule_id();
        let Some(rule) = rule.clone().filter(|rule| is_better && *rule != draft.rule) else {
            let is_same_rule = rule.as_ref() == Some(&draft.rule);
            if draft.violation.by_absence && !is_same_rule {
                // The request that is missing says what is wrong better than how the step then failed.
                draft.violation.request = departure.request;
            } else if is_same_rule || draft.origin != Origin::UnaskedLogin {
                draft.reword(departure);
            }
            return;
        };
        draft.cause = Some(rule.clone());
        let step = departure.step.or(draft.violation.step);
        if drafts.iter().all(|known| known.rule != rule) {
            let origin = Origin::Cause {
                stands_alone: names_bug,
            };
            drafts.push(Draft::of(rule, Departure { step, ..departure }, origin));
        }
    }
}
