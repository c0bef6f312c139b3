//! Runs one scenario on a client that has been surveyed: plan, record, judge.

use std::time::{Duration, Instant};

use authstage_judge::record::{SkipReason, StepRecord};
use authstage_judge::{Diagnosis, Judgement, blank_result, judge, skipped_result};
use authstage_report::{Note, Redacted, ScenarioResult};
use authstage_scenarios::model::Loaded;

use super::Harness;
use crate::plan::adapt::{life_too_short, refresh_withheld};
use crate::recording::recorder::{NoRecord, Recorded, RunContext};
use crate::recording::subject::{Fitted, Subject};
use crate::survey::answers::{Answers, Program};
use crate::survey::question::Question;
use crate::survey::surveyor::{Case, Opening};

/// A scenario's result, with what its caller needs in order to go on.
#[derive(Debug, Default)]
pub struct ScenarioRun {
    pub result: ScenarioResult,
    /// Why the client never got a token, if it failed for that reason.
    pub diagnosis: Option<Diagnosis>,
    /// The faults of steps that fired, each as the index of its step and its own.
    pub fired: Vec<(usize, usize)>,
    pub client_version: Option<Redacted>,
}

impl ScenarioRun {
    fn of(result: ScenarioResult) -> Self {
        Self {
            result,
            ..Self::default()
        }
    }
}

/// Why a scenario gets no verdict from the judge.
pub(super) enum Unjudged {
    Skipped(SkipReason),
    NoRecord(NoRecord),
}

impl From<SkipReason> for Unjudged {
    fn from(reason: SkipReason) -> Self {
        Self::Skipped(reason)
    }
}

impl From<NoRecord> for Unjudged {
    fn from(why: NoRecord) -> Self {
        Self::NoRecord(why)
    }
}

impl Harness {
    /// None if the run was interrupted. A failure of the harness is a result too.
    pub async fn run(&self, written: &Loaded, context: RunContext<'_>) -> Option<ScenarioRun> {
        let (started, opening) = (Instant::now(), self.take_opening(written));
        let took_before = opening
            .as_ref()
            .map_or(Duration::ZERO, |opening| opening.took);
        let mut run = match self.try_run(written, opening, context).await {
            Ok(run) => run,
            Err(Unjudged::Skipped(reason)) => {
                ScenarioRun::of(skipped_result(written, &reason, self.secrets()))
            }
            Err(Unjudged::NoRecord(NoRecord::Broken(reason))) => self.broken(written, reason),
            Err(Unjudged::NoRecord(NoRecord::Interrupted)) => return None,
        };
        run.result.duration_ms = (took_before + started.elapsed()).as_millis() as u64;
        Some(run)
    }

    pub(crate) fn broken(&self, written: &Loaded, reason: Redacted) -> ScenarioRun {
        ScenarioRun::of(ScenarioResult {
            reason: Some(reason),
            ..blank_result(written, self.secrets())
        })
    }

    async fn try_run(
        &self,
        written: &Loaded,
        opening: Option<Opening>,
        context: RunContext<'_>,
    ) -> Result<ScenarioRun, Unjudged> {
        let (program, case) = self.case_of(written)?;
        let proxy_proof = &self.subject(program).recorder.proxy_proof;
        proxy_proof.check().map_err(NoRecord::Broken)?;
        let (subject, fitted) = self.fit_case(written, program, case)?;
        let answers = self.answers(program)?;

        let recorded = match opening.and_then(|opening| opening.into_record(answers)) {
            Some(recorded) => recorded?,
            None => subject.record(&fitted, context).await?,
        };
        proxy_proof.check().map_err(NoRecord::Broken)?;

        let (scenario, record) = (&fitted.loaded.scenario, &recorded.record);
        let (mut judgement, mut control_record) = (judge(scenario, record, None), None);
        if judgement.needs_control {
            let control = subject.control_run(written, &fitted, context).await?;
            judgement = judge(scenario, record, Some(&control.run));
            control_record = control.record;
        }
        let spoilt = refresh_withheld(&written.scenario, scenario, &judgement)
            .or_else(|| life_too_short(scenario, fitted.plan.refreshes_by_clock, &judgement));
        if let Some(reason) = spoilt {
            return Err(reason.into());
        }
        if let Err(error) = recorded.keep(scenario, control_record.as_deref()) {
            let note = format!("the record could not be kept: {error}");
            judgement.notes.push(self.redact(note).into());
        }
        Ok(self.write_up(written, &fitted, &recorded, judgement))
    }

    /// A scenario as the surveyed client is to meet it.
    pub(super) fn fit(&self, written: &Loaded) -> Result<(&Subject, Fitted), Unjudged> {
        let (program, case) = self.case_of(written)?;
        self.fit_case(written, program, case)
    }

    fn fit_case(
        &self,
        written: &Loaded,
        program: Program,
        case: Case,
    ) -> Result<(&Subject, Fitted), Unjudged> {
        let subject = self.subject(program);
        let fitted = plan(subject, written, case, self.answers(program)?)?;
        let mut foundations = written.foundations.iter().map(|loaded| &loaded.name);
        if let Some(name) = foundations.find(|name| self.foundation_held(name) == Some(false)) {
            let why = format!(
                "the client does not get through {name}, a simpler scenario that this builds on"
            );
            return Err(SkipReason::unmet(why).into());
        }
        Ok((subject, fitted))
    }

    pub(super) fn write_up(
        &self,
        written: &Loaded,
        fitted: &Fitted,
        recorded: &Recorded,
        mut judgement: Judgement,
    ) -> ScenarioRun {
        let adapted = fitted.habits.bearing_on(&written.scenario);
        let adapted = adapted.filter(|habit| habit.about().owner != Some(&written.name));
        judgement.notes.extend(adapted.map(|habit| Note::Adapted {
            how: self.redact(habit.describe()),
        }));
        let Recorded {
            record,
            kept_sandbox,
            ..
        } = recorded;
        ScenarioRun {
            diagnosis: judgement.diagnosis.take(),
            result: ScenarioResult {
                kept_sandbox: (kept_sandbox.as_ref())
                    .map(|path| record.secrets.redact(path.display().to_string())),
                ..judgement.into_result(&fitted.loaded, record)
            },
            fired: record.steps.iter().flat_map(fired_faults).collect(),
            client_version: record.client_version(),
        }
    }

    fn take_opening(&self, written: &Loaded) -> Option<Opening> {
        let mut openings = self.openings.lock();
        let index = openings.iter().position(|opening| opening.is_of(written))?;
        Some(openings.swap_remove(index))
    }
}

/// Fits a scenario to the answers that bear on it.
fn plan(
    subject: &Subject,
    written: &Loaded,
    case: Case,
    answers: &Answers,
) -> Result<Fitted, SkipReason> {
    let habits = answers.to(&case.questions);
    let mut fitted = match habits.is_empty() {
        true => case.fitted,
        false => subject.fit(written, &habits)?,
    };
    fitted.plan.runs_alone |=
        case.questions.contains(&Question::Port) && !answers.has(Question::Port);
    Ok(fitted)
}

fn fired_faults(step: &StepRecord) -> impl Iterator<Item = (usize, usize)> {
    let fired = step
        .faults
        .iter()
        .enumerate()
        .filter(|(_, armed)| armed.fired);
    fired.map(|(index, _)| (step.planned.index, index))
}
