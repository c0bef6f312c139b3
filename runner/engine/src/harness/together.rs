//! Runs several scenarios as one, and says which of them that run has passed.

use std::sync::Arc;
use std::time::Instant;

use authstage_judge::{Judgement, judge};
use authstage_report::{Note, ScenarioResult, StepOutcome, Verdict};
use authstage_scenarios::model::Loaded;

use super::Harness;
use super::running::ScenarioRun;
use super::shown::{Broken, Footing, breaches_of};
use crate::recording::recorder::{NoRecord, RunContext};
use crate::recording::subject::{Fitted, Subject};
use crate::sharing::footprint::Footprint;
use crate::sharing::merging::{merged, view_as};

/// What a shared run means for one of its scenarios.
pub enum Fate {
    Judged(Box<ScenarioRun>),
    /// Something went wrong that it may have caused.
    Suspect,
    /// The client did not come across it, maybe because of another.
    Unmet,
    /// Its own test failed, which counts only in a run of its own.
    Alone,
}

impl Harness {
    pub(crate) fn footprint(&self, written: &Loaded) -> Option<Footprint> {
        let has_run = self
            .openings
            .lock()
            .iter()
            .any(|opening| opening.is_of(written));
        let (subject, fitted) = self.fit(written).ok().filter(|_| !has_run)?;
        let mut footprint = Footprint::of(&fitted, &subject.common().spec)?;
        footprint.ground += &format!("{:?}", self.shown.inherited_by(written));
        Some(footprint)
    }

    pub(crate) fn foundation_held(&self, name: &str) -> Option<bool> {
        (self.shown.foundations.lock().get(name)).map(|it| matches!(it, Footing::Held(_)))
    }

    pub(crate) fn note_foundation(&self, name: &str, result: &ScenarioResult) {
        let footing = match result.verdict {
            _ if result.is_flawless_in_itself() => Footing::Held(breaches_of(&result.findings)),
            Verdict::Skip => Footing::Skipped,
            _ => Footing::Flawed,
        };
        (self.shown.foundations.lock()).insert(name.to_owned(), footing);
    }

    /// The scenarios whose findings kept others from running. They must be reported, selected or not.
    pub fn flawed_foundations(&self) -> Vec<String> {
        let foundations = self.shown.foundations.lock();
        let flawed = foundations.iter().filter(|(_, it)| **it == Footing::Flawed);
        flawed.map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn note_observed(&self, result: &ScenarioResult) {
        self.shown
            .observed
            .lock()
            .extend(breaches_of(&result.observed));
    }

    /// A fate for each member. None if the run was interrupted.
    pub(crate) async fn run_together(
        &self,
        members: &[Arc<Loaded>],
        context: RunContext<'_>,
    ) -> Option<Vec<Fate>> {
        let started = Instant::now();
        let mut fates = match self.try_together(members, context).await {
            Ok(fates) => fates,
            Err(NoRecord::Interrupted) => return None,
            // Each then says for itself how the harness broke.
            Err(NoRecord::Broken(_)) => members.iter().map(|_| Fate::Alone).collect(),
        };
        for fate in &mut fates {
            if let Fate::Judged(run) = fate {
                run.result.duration_ms =
                    started.elapsed().as_millis() as u64 / members.len() as u64;
                run.result.shared_with = members.len() - 1;
            }
        }
        Some(fates)
    }

    async fn try_together(
        &self,
        members: &[Arc<Loaded>],
        context: RunContext<'_>,
    ) -> Result<Vec<Fate>, NoRecord> {
        let all = |fate: fn() -> Fate| Ok(members.iter().map(|_| fate()).collect());
        let fitted = members.iter().map(|written| self.fit(written).ok());
        let Some((subjects, fitted)) = fitted.collect::<Option<(Vec<_>, Vec<_>)>>() else {
            return all(|| Fate::Alone);
        };
        let (Some(subject), Some(whole)) = (subjects.first(), merged(&fitted)) else {
            return all(|| Fate::Suspect);
        };
        let mut recorded = subject.record(&whole, context).await?;
        let of_whole = judge(&whole.loaded.scenario, &recorded.record, None);
        let armed = std::mem::take(&mut recorded.record.faults);
        let has_failed = of_whole.verdict == Verdict::Error
            || recorded.record.unprepared.is_some()
            || (of_whole.steps.iter())
                .any(|step| matches!(step.outcome, StepOutcome::Failed | StepOutcome::TimedOut));
        let reported = self.shown.observed.lock().clone();
        let is_edited = whole.loaded.scenario.combines || armed.iter().any(|it| it.fired);
        let shown = Broken::in_run(&of_whole).without(&reported);
        let is_sound = !has_failed
            && ((!is_edited && shown.is_empty()) || {
                let unedited = self.unedited(subject, &members[0], &fitted[0], context);
                shown.holds_for_all(&unedited.await?, &self.shown.inherited_by(&members[0]))
            });

        let fate = |(written, member): (&Arc<Loaded>, &Fitted)| {
            view_as(member, &mut recorded.record, &armed);
            if !is_sound {
                let was_missed = recorded.record.faults.iter().all(|it| it.was_missed());
                return match was_missed && !recorded.record.faults.is_empty() {
                    true => Fate::Unmet,
                    false => Fate::Suspect,
                };
            }
            let mut judgement = judge(&member.loaded.scenario, &recorded.record, None);
            if judgement.needs_control || judgement.findings().any(|it| !it.is_incidental) {
                return Fate::Alone;
            }
            if is_edited && is_unmet(&judgement) {
                return Fate::Unmet;
            }
            // Another member may have brought these on, and a run of its own has reported them.
            judgement
                .observed
                .retain(|seen| !reported.contains(&seen.breach()));
            Fate::Judged(self.write_up(written, member, &recorded, judgement).into())
        };
        Ok(tokio::task::block_in_place(|| {
            members.iter().zip(&fitted).map(fate).collect()
        }))
    }

    /// The rules that the client breaks where a member has made no edit. Such a rule, as for a
    /// store that others can read, is no reason to split a run.
    async fn unedited(
        &self,
        subject: &Subject,
        written: &Loaded,
        member: &Fitted,
        context: RunContext<'_>,
    ) -> Result<Broken, NoRecord> {
        let mut bare = written.clone();
        bare.scenario
            .faults
            .retain(|fault| fault.optional && !written.scenario.combines);
        if bare.scenario.combines {
            (bare.settings, bare.scenario.grant) = Default::default();
        }
        let bare = subject.fit(&bare, &member.habits).ok();
        let footprint = Footprint::of(member, &subject.common().spec);
        let (Some(bare), Some(footprint)) = (bare.and_then(|it| merged(&[it])), footprint) else {
            return Ok(Broken::default());
        };
        let cell = self
            .shown
            .unedited
            .lock()
            .entry(footprint.ground)
            .or_default()
            .clone();
        // Another group may already be making this run, and need the job slot to finish it.
        context.slot.lend();
        let run = || async {
            let record = subject.record(&bare, context).await?.record;
            let judgement = judge(&bare.loaded.scenario, &record, None);
            Ok(Broken::in_run(&judgement))
        };
        cell.get_or_try_init(run).await.cloned()
    }
}

fn is_unmet(judgement: &Judgement) -> bool {
    let is_not_reached = |note: &Note| matches!(note, Note::NotReached { .. });
    judgement.verdict == Verdict::Skip || judgement.notes.iter().any(is_not_reached)
}
