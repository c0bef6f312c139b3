//! Finds the rules that a run broke. This is where a pass must be earned, and an accusation proved.

use authstage_report::{Note, is_client_rule};
use authstage_scenarios::model::{
    Ability, Check, Expect, Goal, Level, RuleId, Scenario, StepKind, Test,
};
use authstage_wire::Pattern;
use authstage_wire::placeholder::Fill;

use crate::answer::{NotHeld, Scope, Violation};
use crate::causes::Causes;
use crate::control_run::{ControlRun, unproven};
use crate::diagnosis::{Diagnosis, diagnose_evidence};
use crate::draft::{Draft, Origin};
use crate::evidence::{Evidence, TakenStep};
use crate::exposure::has_met_difference;
use crate::goal::ends_scenario;
use crate::history::History;
use crate::model::{Conduct, Loss};
use crate::record::{
    ArmedFault, CommandRecord, Ending, Exit, RunRecord, ServiceTrouble, SkipReason, Stop, Verb,
};
use crate::rules::Everywhere;
use crate::{checks, leaks, timing};

#[derive(Debug, Default)]
pub struct Drafts {
    pub drafts: Vec<Draft>,
    /// What the wire shows to be wrong, beside what the scenario tests.
    pub observed: Vec<Draft>,
    /// Why the run proves nothing, if the client never met what the scenario is about.
    pub unmet: Option<SkipReason>,
    pub notes: Vec<Note>,
    /// Why the client never got a token on a healthy stage.
    pub diagnosis: Option<Diagnosis>,
    /// True if a finding rests on the control run having failed.
    pub blames_control: bool,
}

pub fn find(scenario: &Scenario, evidence: &Evidence<'_>, control: Option<&ControlRun>) -> Drafts {
    let history = History::of(evidence);
    let conduct = &Conduct::of(&history);
    let mut search = Search {
        scenario,
        evidence,
        conduct,
        control,
        explained: Vec::new(),
        any_check_made: false,
        unmade_check: None,
        found: Drafts::default(),
    };
    if let Some(cause) = &evidence.run.unprepared {
        search.add(Draft::new(
            Everywhere::CommandFailed,
            Violation::new(cause),
            Origin::Outcome,
        ));
        search.found.diagnosis = diagnose_evidence(evidence);
    } else if !search.fails_when_healthy() && search.were_seen(&scenario.applies_if) {
        search.steps();
    }
    search.everywhere();
    search.skip_if_unchecked();
    let causes = Causes {
        scenario,
        evidence,
        conduct,
        control,
    };
    causes.link(&mut search.found.drafts);
    search.found.observed = causes.observed(&search.found.drafts);
    search.unanswered();
    for note in timing::mark(&mut search.found.drafts, evidence) {
        search.note(evidence.run.secrets.redact(note).into());
    }
    search.found
}

struct Search<'a> {
    scenario: &'a Scenario,
    evidence: &'a Evidence<'a>,
    conduct: &'a Conduct<'a>,
    control: Option<&'a ControlRun>,
    /// The positions of the steps whose ending a draft already reports.
    explained: Vec<usize>,
    /// Whether any of the scenario's own checks had something to judge. A step's `rule` is one.
    any_check_made: bool,
    /// The note on the first of the scenario's own checks that had nothing to judge.
    unmade_check: Option<Note>,
    found: Drafts,
}

impl Search<'_> {
    fn fails_when_healthy(&mut self) -> bool {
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
            "{kind} fails on this stage even with nothing wrong: {}",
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

    fn steps(&mut self) {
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
                self.unmet("the journal was full, so some steps cannot be judged".into());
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
            advice: diagnosis.as_ref().map(|diagnosis| diagnosis.advice),
            ..Draft::new(rule, violation, origin)
        });
        self.found.diagnosis = diagnosis.filter(|_| kind == StepKind::Login);
    }

    fn expects(&mut self, path: &str, expects: &[Expect], step: Option<&TakenStep<'_>>) {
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

    fn everywhere(&mut self) {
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
            Draft::new(
                if needs_debug {
                    Everywhere::DebugLeak
                } else {
                    rule
                },
                violation,
                Origin::Test,
            )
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
    fn unanswered(&mut self) {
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
            format!("the {kind} had no answer when its time ran out, and the runner ended it");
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
            let like = armed.fault.on.pattern.describe();
            self.unmet(format!("the client never met the fault: it sent no {like}"));
        }
        missed.is_none()
    }

    fn were_seen(&mut self, patterns: &[Pattern]) -> bool {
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

    fn unmet(&mut self, why: String) {
        self.found.unmet.get_or_insert(SkipReason::unmet(why));
    }

    /// Notes that a check was not made, and returns the note.
    fn not_checked(&mut self, what: &str, why: &str) -> Note {
        let secrets = &self.evidence.run.secrets;
        let (what, why) = (secrets.redact(what), secrets.redact(why));
        let note = Note::NotChecked { what, why };
        self.note(note.clone());
        note
    }

    /// A scenario none of whose own checks could be made has shown nothing.
    fn skip_if_unchecked(&mut self) {
        if let Some(note) = self.unmade_check.take().filter(|_| !self.any_check_made) {
            self.unmet(note.to_string());
        }
    }

    fn note(&mut self, note: Note) {
        if !self.found.notes.contains(&note) {
            self.found.notes.push(note);
        }
    }

    /// Keeps one draft for each rule and step. The later wins, since a test of the wire comes after
    /// the step's outcome and says more.
    fn add(&mut self, new: Draft) {
        let drafts = &mut self.found.drafts;
        drafts.retain(|known| known.rule != new.rule || known.violation.step != new.violation.step);
        drafts.push(new);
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
