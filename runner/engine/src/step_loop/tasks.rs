//! When a task is asked for, and when it is asked for again, as a user would.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use authstage_judge::progress;
use authstage_judge::record::{ArmedFault, Ending, Proof, StepRecord};
use authstage_judge::traffic::is_login;
use authstage_scenarios::model::{BrowserMode, Step, Task};

use super::{StepLoop, Work, arm, disarm};
use crate::clients::client::{Approach, Assignment, Open, Round};
use crate::step_loop::answers;
use crate::step_loop::background_login::Aftermath;
use crate::testbed::waiting::Limits;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

impl StepLoop<'_> {
    /// Tries a task until it works, or is not worth trying again. Its faults last through the tries.
    pub(super) async fn take_task(
        &mut self,
        task: &Task,
        blank: &StepRecord,
    ) -> Result<StepRecord> {
        let (bed, position, step) = (self.bed, blank.position, &blank.planned.step);
        let actors = self.servers.actors_of(bed, step);
        let assignment = Assignment {
            task,
            position,
            actors: &actors,
            round: Round::First,
        };
        let approach = match self.client.approach(bed, assignment) {
            Some(approach) if !self.is_needless_login(step) => approach,
            Some(_) | None => {
                return Ok(StepRecord {
                    ending: Ending::LeftOut,
                    ..blank.clone()
                });
            }
        };
        let terms = step.terms();
        let limits = Limits {
            callers: step.callers(),
            ..Limits::of_task(terms, self.scenario, self.timeout, bed.pace.longest_pause())
        };
        let (first_try, throughout) = (Instant::now(), self.done.faults.clone());
        let mut own_faults = None;
        let mut record = loop {
            let (began_at, mut record) = (first_try.elapsed(), blank.clone());
            let user = &assignment.actor().user;
            bed.browser.set_user(user);
            (bed.browser).set_other_user(self.scenario.user_beside(step).unwrap_or(user));
            bed.browser.set_mode(terms.browser);
            let has_opener = terms.browser != BrowserMode::NoOpener;
            bed.programs
                .launcher
                .provide_opener(has_opener)
                .context("cannot hide the openers")?;
            record.ending = self.lead_in(step, assignment, approach, limits).await?;

            self.begin(&mut record);
            let faults = own_faults.get_or_insert_with(|| arm(&bed.stage, &terms.faults));
            if record.ending == Ending::Done {
                let to_meet = if faults.is_empty() {
                    &throughout
                } else {
                    &*faults
                };
                record.ending = self.watch(Work::Task(assignment), limits, to_meet).await?;
                self.bear_with_login(assignment, approach.proof, &mut record, limits, to_meet)
                    .await?;
                self.client.interrupt(bed, Open::ForTask).await;
            }
            self.finish(&mut record, Some(approach.proof)).await;

            let failed = self.progress(&record).failed;
            if !failed && terms.faults.is_empty() && step.kind().reaches_stage() {
                bed.pace.note_healthy(&self.clocks);
            }
            if !failed || !self.is_worth_retrying(&record, began_at) {
                break record;
            }
            self.slot.sleep(RETRY_PAUSE).await;
        };
        record.faults = own_faults.unwrap_or_default();
        disarm(&bed.stage, &mut record.faults);
        Ok(record)
    }

    /// Waits for a login that the client goes on with after its answer. If the task must succeed,
    /// it is then asked for again. That is done for one login only, so a client that never recovers fails.
    async fn bear_with_login(
        &mut self,
        assignment: Assignment<'_>,
        proof: Proof,
        record: &mut StepRecord,
        limits: Limits,
        faults: &[ArmedFault],
    ) -> Result<()> {
        let (bed, task) = (self.bed, assignment.task);
        let may_go_on =
            matches!(task, Task::Login(_) | Task::Call(_)) && self.shape.logs_in_unattended;
        if !may_go_on || !self.has_answered_in_vain(task, proof, record) {
            return Ok(());
        }
        let aftermath = Aftermath {
            bed,
            slot: self.slot,
            limits,
            first_seq: record.first_seq,
            answered_seq: self.answered_seq,
        };
        if let Some(pause) = aftermath.until_login().await {
            if faults.is_empty() {
                bed.pace.note_pause(pause);
            }
            for silence in [bed.pace.short_wait(), bed.pace.default_patience()] {
                aftermath.settle(silence).await;
                let must_succeed = record.planned.step.terms().goal.is_success();
                if !must_succeed || !self.has_answered_in_vain(task, proof, record) {
                    break;
                }
                self.slot.hold().await;
                let asked_seq = bed.stage.journal().next_seq();
                let again = Work::Task(assignment.in_round(Round::Again));
                record.ending = self.watch(again, limits, faults).await?;
                // Only a client that sent nothing may still be busy with its new tokens.
                if !bed.exchanges_from(asked_seq).is_empty() {
                    break;
                }
            }
        }
        self.slot.hold().await;
        Ok(())
    }

    /// Whether the client has ended a task by itself, and short of its goal as things stand.
    fn has_answered_in_vain(&self, task: &Task, proof: Proof, record: &StepRecord) -> bool {
        let exchanges = self.bed.exchanges_from(record.first_seq);

        let so_far = StepRecord {
            answer: answers::read(self.bed, task, record, proof, &exchanges),
            ..record.clone()
        };
        record.ending.stop().is_none() && progress(self.scenario, &so_far, &exchanges).failed
    }

    async fn lead_in(
        &mut self,
        step: &Step,
        assignment: Assignment<'_>,
        approach: Approach,
        limits: Limits,
    ) -> Result<Ending> {
        let resource = step.at.unwrap_or_default();
        if !self.servers.is_at(resource) {
            return self
                .watch(
                    Work::SwitchServer(resource),
                    Limits::plain(self.timeout),
                    &[],
                )
                .await;
        }
        if !approach.has_lead_in {
            return Ok(Ending::Done);
        }
        // The step's own faults are not armed yet, so the client cannot be waiting behind them.
        let patience = limits.patience.filter(|_| step.terms().faults.is_empty());
        let throughout = self.done.faults.clone();
        self.bed.programs.observer.enter_step(None);
        let ending = self
            .watch(
                Work::Task(assignment.in_round(Round::LeadIn)),
                Limits { patience, ..limits },
                &throughout,
            )
            .await?;
        if ending == Ending::Done {
            self.bed.pace.note_healthy(&self.clocks);
        }
        Ok(ending)
    }

    fn is_needless_login(&self, step: &Step) -> bool {
        let Some(Task::Login(login)) = step.task().filter(|_| self.shape.login_lasts) else {
            return false;
        };
        let earlier = self.done.taken.iter().rev();
        let mut calls = earlier.take_while(|it| {
            it.planned.step.call().is_some()
                && (it.planned.step.at, it.planned.step.users()) == (step.at, step.users())
        });
        if login.if_needed {
            return calls.next().is_some_and(|it| it.ending != Ending::LeftOut)
                && !self.last_failed;
        }
        // Some clients open the browser as soon as a call finds the grant gone.
        let logged_in_since =
            |call: &StepRecord| self.bed.exchanges_from(call.first_seq).iter().any(is_login);
        step.terms().faults.is_empty() && calls.last().is_some_and(logged_in_since)
    }

    /// A client that backs off still has its tokens. One that dropped them will not recover.
    fn is_worth_retrying(&self, record: &StepRecord, began_at: Duration) -> bool {
        let allowed = record.planned.step.call().and_then(|call| call.retry_for);
        let had_store = || {
            self.done
                .taken
                .iter()
                .any(|earlier| earlier.disk.holds_token())
        };
        allowed.is_some_and(|seconds| began_at.as_secs_f64() < seconds)
            && record.ending.stop().is_none()
            && self.shape.login_lasts
            && (record.disk.holds_token() || !had_store())
    }
}
