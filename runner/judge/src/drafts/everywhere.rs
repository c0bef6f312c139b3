//! Judges the rules that no scenario needs to name: leaks, crashes, hangs and storms of requests.

use authstage_report::is_client_rule;
use authstage_scenarios::model::{Ability, Level, StepKind};

use super::Search;
use crate::answer::Violation;
use crate::draft::{Draft, Origin};
use crate::evidence::TakenStep;
use crate::record::{CommandRecord, Exit, RunRecord, ServiceTrouble, Stop, Verb};
use crate::rules::Everywhere;
use crate::{leaks, timing};

impl Search<'_> {
    pub(super) fn everywhere(&mut self) {
        let (evidence, run) = (self.evidence, self.evidence.run);
        for step in &evidence.steps {
            self.stopped(
                step.ending.stop(),
                Some(step.position),
                &step.kind().to_string(),
            );
        }
        self.stopped(run.stop_at_end, None, "`stop`");
        for violation in run
            .commands
            .iter()
            .filter_map(|command| crash(command, run))
        {
            self.add(Draft::new(Everywhere::Crashed, violation, Origin::Test));
        }
        let leaks = leaks::find(evidence);
        let drafts = leaks.violations.into_iter().map(|(rule, violation)| {
            let is_usual = self
                .control
                .is_some_and(|control| control.leaks.contains(&rule));
            let needs_debug = !self.scenario.given.debug.is_empty()
                && Everywhere::LOGGED.contains(&rule)
                && !is_usual;
            let told = if needs_debug {
                Everywhere::DebugLeak
            } else {
                rule
            };
            // A client may mix up two servers by their host or by their issuer, which are two bugs.
            let second =
                (self.scenario.second.as_ref()).filter(|_| rule == Everywhere::WrongPartyLeak);
            Draft {
                mistake: second
                    .map(|it| format!("second server: {} host, {} issuer", it.host, it.issuer)),
                ..Draft::new(told, violation, Origin::Test)
            }
        });
        let drafts = Vec::from_iter(drafts);
        self.found.drafts.extend(drafts);
        leaks.notes.into_iter().for_each(|note| self.note(note));
        if self.scenario.needs.contains(&Ability::Store)
            && evidence.got_token()
            && !run.has_store()
            && run.disks().all(|(_, it)| it.sealed.is_empty())
            && !run.watched.files.iter().any(|it| it.file.holds_token())
        {
            let what = Everywhere::ReadableStore.id();
            let note = self.not_checked(what, "no token was found in any file of the sandbox");
            // A scenario that names no rule is there for the store alone.
            if self.scenario.named_rules().is_empty() {
                self.unmade_check.get_or_insert(note);
            }
        }
        if run.steps.iter().any(|step| step.browsing.from_output) {
            self.note("the client ran no browser, so the URL that it printed was followed".into());
        }
    }

    /// Reports a call that the runner had to cut off, and a login that it cut off and blamed on a rule.
    /// Beside another failure this is a symptom, but a baseline that knows the one must not hide it.
    pub(super) fn unanswered(&mut self) {
        let (scenario, evidence, drafts) = (self.scenario, self.evidence, &self.found.drafts);
        let is_unanswered = |step: &&TakenStep<'_>| {
            let mut here =
                (drafts.iter()).filter(|draft| draft.violation.step == Some(step.position));
            (step.kind() == StepKind::Call || self.explained.contains(&step.position))
                && timing::was_left_unanswered(evidence, step)
                && !here.any(|draft| is_client_rule(draft.rule.as_str()))
        };
        let Some(step) = evidence.steps.iter().find(is_unanswered) else {
            return;
        };
        let failures = drafts.iter().filter(|draft| {
            let rule = scenario.rule(&draft.rule);
            draft.violation.leak.is_none() && rule.is_some_and(|rule| rule.level != Level::Note)
        });
        let nearest = failures.min_by_key(|draft| draft.violation.step != Some(step.position));
        let cause = nearest.map(|draft| draft.cause.clone().unwrap_or(draft.rule.clone()));
        // If the failure was allowed, as refusing a provider is, then so is failing in silence.
        if cause.is_none() && self.explained.contains(&step.position) {
            return;
        }
        let kind = step.kind();
        let message =
            format!("the {kind} had no answer when its time ran out, and Authstage ended it");
        let violation = Violation::new(message).during(step);
        self.add(Draft {
            cause,
            ..Draft::new(Everywhere::NoAnswer, violation, Origin::Test)
        });
    }

    /// Reports a storm of requests, and a hang that no other draft covers.
    fn stopped(&mut self, stop: Option<Stop>, step: Option<usize>, what: &str) {
        let taken = self.evidence.step(step);
        // A service that never gets ready fails the first login or call, here or in the control run.
        let is_explained = taken.is_some_and(|it| {
            self.explained.contains(&it.position)
                || (it.service.is_some() && !self.found.drafts.is_empty())
        });
        let (rule, message, origin) = match stop {
            Some(Stop::Storm) => {
                let exchanges = self.evidence.exchanges.iter();
                let requests = exchanges.filter(|exchange| exchange.step == step).count();
                let message = format!("the client sent at least {requests} requests during {what}");
                (Everywhere::RequestStorm, message, Origin::Test)
            }
            Some(stop @ Stop::TimedOut(_)) if !is_explained => (
                Everywhere::Hang,
                format!(
                    "{what} did not end: {}",
                    taken
                        .and_then(|it| it.complaint())
                        .unwrap_or(stop.to_string())
                ),
                Origin::Outcome,
            ),
            Some(Stop::TimedOut(_) | Stop::OutOfPatience | Stop::Abandoned) | None => return,
        };
        let violation = Violation::new(message);
        self.add(Draft::new(rule, Violation { step, ..violation }, origin));
    }
}

/// Reports a command that crashed. A service should run until it is stopped, so any exit counts.
fn crash(command: &CommandRecord, run: &RunRecord) -> Option<Violation> {
    let troubled = (run.steps.iter())
        .find(|it| Some(it.position) >= command.step && it.service.is_some())
        .filter(|_| command.verb == Verb::Service);
    let was_ready = troubled.is_none_or(|it| it.service == Some(ServiceTrouble::Ended));
    let message = match command.exit? {
        exit @ Exit::Crashed(_) => format!("`{}` was {exit}", command.verb),
        exit @ Exit::Code(_) if command.verb == Verb::Service && was_ready => {
            format!("the service ended by itself ({exit})")
        }
        Exit::Code(_) | Exit::Ended => return None,
    };
    // A bridge outlives the step that started it, and its crash belongs to the step that it died in.
    let mut later = (run.steps.iter()).filter(|step| Some(step.position) >= command.step);
    let died_in = later.find(|step| command.verb == Verb::Bridge && step.exit == command.exit);
    Some(Violation {
        step: (troubled.or(died_in).map(|step| step.position)).or(command.step),
        ..Violation::new(message)
    })
}
