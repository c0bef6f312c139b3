//! One step: arm its faults, watch the client work, and write down how it ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use authstage_scenarios::{Ability, Action, Step};
use futures_util::future::join_all;

use super::watchdog::Watchdog;
use super::{Attempt, Session, arm, disarm, have_fired};
use crate::evidence::{Config, ConfigChange, StepRecord, Stop, is_login};
use crate::process::Process;
use crate::profile::Verb;
use crate::sandbox::files::Budget;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// How an attempt ended, and whether the runner had to stop it.
pub(super) type Ending = (Attempt, Option<Stop>);

/// What the client is set to do under the watchdog.
#[derive(Clone, Copy)]
pub(super) enum Work {
    Prepare,
    Step(usize),
    /// The one process that stands for several steps.
    WholeRun,
    Stop,
}

/// How things stood when a step began.
pub(super) struct Opening {
    seq: u64,
    config: Config,
}

impl Session<'_> {
    pub(super) async fn take_step(&mut self, position: usize) -> Result<StepRecord> {
        let (rig, planned) = (self.rig, &self.plan.steps[position]);
        let step = &planned.step;
        let blank = StepRecord {
            position,
            planned: planned.clone(),
            first_seq: rig.stage.journal().next_seq(),
            ..StepRecord::default()
        };
        rig.wings.enter_step(Some(position));
        if self.leaves_out(step) {
            return Ok(StepRecord {
                left_out: true,
                ..blank
            });
        }
        if !step.action.runs_client() && step.action != Action::Restart {
            return Ok(StepRecord {
                lack: self.change_world(step).await?.err(),
                ..blank
            });
        }

        let mut faults = arm(&rig.stage, &step.faults);
        let watched = if faults.is_empty() {
            self.faults.clone()
        } else {
            faults.clone()
        };
        let first_try = Instant::now();
        let mut record = loop {
            let started = Instant::now();
            let opening = self.open_step(step, position);
            let ending = self
                .attend(
                    step,
                    &|| have_fired(&rig.stage, &watched),
                    Work::Step(position),
                )
                .await?;
            let took = started.elapsed();
            let mut record = self.close_step(position, opening, ending).await;
            self.settle(&mut record, true);
            if record.failure.is_none() && step.faults.is_empty() && step.action.reaches_stage() {
                self.pace = self.pace.max(took);
            }
            if !self.is_worth_retrying(&record, first_try.elapsed()) {
                break record;
            }
            self.slot.sleep(RETRY_PAUSE).await;
        };
        disarm(&rig.stage, &mut faults);
        record.faults = faults;
        self.notice_missing_store(&mut record);
        Ok(record)
    }

    fn leaves_out(&self, step: &Step) -> bool {
        let profile = &self.rig.launcher.client.profile;
        let is_direct = || {
            self.plan.is_extension
                && self
                    .rig
                    .read_config()
                    .entry
                    .is_some_and(|entry| entry.get("command").is_none())
        };
        let host_can_call = profile.has(Verb::Call) || profile.has(Verb::Connect);
        match step.action {
            _ if self.found_no_store
                && (step.action == Action::Restart || step.only_if == Some(Ability::Store)) =>
            {
                true
            }
            Action::Call => is_direct() && !host_can_call,
            Action::Login if is_direct() && !host_can_call && !profile.has(Verb::Login) => true,
            Action::Login if step.if_needed => self.records.last().is_some_and(|record| {
                record.planned.step.action == Action::Call && record.succeeded()
            }),
            Action::Login => step.faults.is_empty() && self.logged_in_unasked(),
            _ => false,
        }
    }

    /// Some clients open the browser as soon as a call finds the grant gone.
    fn logged_in_unasked(&self) -> bool {
        let calls = self
            .records
            .iter()
            .rev()
            .take_while(|record| record.planned.step.action == Action::Call);
        calls.last().is_some_and(|earliest| {
            self.rig
                .exchanges_from(earliest.first_seq)
                .iter()
                .any(is_login)
        })
    }

    /// A client that backs off still has its tokens. One that dropped them will not recover.
    fn is_worth_retrying(&self, record: &StepRecord, spent: Duration) -> bool {
        let has_time = record
            .planned
            .step
            .retry_for
            .is_some_and(|seconds| spent.as_secs_f64() < seconds);
        let had_store = self
            .records
            .iter()
            .any(|earlier| earlier.disk.holds_token());
        has_time
            && record.failure.is_some()
            && record.stop.is_none()
            && (record.disk.holds_token() || !had_store)
    }

    pub(super) fn open_step(&self, step: &Step, position: usize) -> Opening {
        self.rig.browser.set_mode(step.browser);
        self.rig.stage.faults().set_cap(self.cap());
        for process in self.rig.processes().started() {
            process
                .outputs
                .iter()
                .for_each(|output| output.mark(position));
        }
        Opening {
            seq: self.rig.stage.journal().next_seq(),
            config: self.extension_config(),
        }
    }

    /// Does `work` under the watchdog, and ends the client's commands if it barks.
    pub(super) async fn attend(
        &mut self,
        step: &Step,
        faults_met: &(dyn Fn() -> Option<bool> + Sync),
        work: Work,
    ) -> Result<Ending> {
        let rig = self.rig;
        let requests_before = rig.stage.journal().requests();
        let watchdog = Watchdog {
            rig,
            slot: self.slot,
            step,
            timeout: self.timeout,
            pace: self.pace,
            faults_met,
            requests_before,
        };
        let earlier = rig.processes().started().len();
        let kills = rig.processes().kills();
        let ending = tokio::select! {
            attempt = self.work(work) => (attempt?, watchdog.is_storm().then_some(Stop::Storm)),
            stop = watchdog.bark() => (Err(stop.to_string()), Some(stop)),
        };
        if ending.1.is_some() {
            rig.wings.record_kill();
            let mut running: Vec<Arc<Process>> = rig.processes().started().split_off(earlier);
            running.extend(self.bridge.take().map(|bridge| bridge.process));
            running.retain(|process| process.exit().is_none() && process.verb != Verb::Start);
            join_all(running.iter().map(|process| rig.processes().end(process))).await;
        }
        if rig.processes().kills() > kills {
            self.daemon_started = false;
            self.close_bridge().await;
        }
        self.slot.hold().await;
        Ok(ending)
    }

    pub(super) async fn close_step(
        &self,
        position: usize,
        opening: Opening,
        (attempt, stop): Ending,
    ) -> StepRecord {
        let browsing = self.rig.browser.end_step().await;
        let processes = self.rig.processes().started();
        // What these steps leave on disk is judged, so all of it is read.
        let budget = match self.plan.steps[position].step.action {
            Action::Logout | Action::Disconnect => Budget::FULL,
            _ => Budget::QUICK,
        };
        StepRecord {
            position,
            planned: self.plan.steps[position].clone(),
            first_seq: opening.seq,
            failure: attempt.err(),
            stop,
            browsing,
            output: processes
                .iter()
                .flat_map(|process| &process.outputs)
                .map(|output| output.text_of_step())
                .collect(),
            exit: processes.last().and_then(|process| process.exit()),
            disk: self.look_at_disk(budget),
            config: ConfigChange {
                before: opening.config,
                after: self.extension_config(),
            },
            host_calls: self
                .rig
                .host
                .as_ref()
                .map(|host| host.take_calls())
                .unwrap_or_default(),
            ..StepRecord::default()
        }
    }

    fn extension_config(&self) -> Config {
        if self.plan.is_extension {
            self.rig.read_config()
        } else {
            Config::default()
        }
    }
}
