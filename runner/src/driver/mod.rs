//! Takes a client through a plan's steps, and records what happened. It judges nothing.

/// Returns a failed attempt from a function whose own errors are the harness's.
macro_rules! attempt {
    ($attempt:expr) => {
        match $attempt? {
            Ok(value) => value,
            Err(why) => return Ok(Err(why)),
        }
    };
}

mod bridge;
mod client_steps;
mod command;
mod config;
mod one_run;
mod outcome;
mod rig;
mod stage_steps;
mod step;
mod verbs;
mod watchdog;

use std::time::Duration;

use anyhow::{Context, Result};
use authstage_scenarios::{Ability, Action, Level, Outcome, Scenario, Step, Via};
use authstage_wire::Fault;
use tokio::task::JoinSet;

pub use rig::Rig;

use crate::evidence::{ArmedFault, Performance, StepRecord, Stop, Store};
use crate::plan::{Lack, Plan};
use crate::sandbox::files::{Budget, Snapshot};
use crate::slot::Slot;
use crate::stage::Stage;
use bridge::Bridge;
use step::Work;

/// Bounds on how long a fault may hold a request for another that may never come.
const HOLD_CAP: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(3));

/// What the client did with a step, or in its own words why it failed.
type Attempt = Result<(), String>;

/// One client on one rig.
pub struct Session<'a> {
    rig: &'a Rig,
    scenario: &'a Scenario,
    plan: &'a Plan,
    slot: &'a Slot,
    store: &'a Store,
    timeout: Duration,
    faults: Vec<ArmedFault>,
    records: Vec<StepRecord>,
    bridge: Option<Bridge>,
    daemon_started: bool,
    /// A bridge with no profile turned out to keep its login in memory.
    found_no_store: bool,
    /// How long the slowest healthy step has taken.
    pace: Duration,
    held_ports: JoinSet<()>,
}

impl<'a> Session<'a> {
    pub fn new(
        rig: &'a Rig,
        scenario: &'a Scenario,
        plan: &'a Plan,
        slot: &'a Slot,
        store: &'a Store,
        timeout: Duration,
    ) -> Self {
        Self {
            rig,
            scenario,
            plan,
            slot,
            store,
            timeout,
            faults: Vec::new(),
            records: Vec::new(),
            bridge: None,
            daemon_started: false,
            found_no_store: false,
            pace: Duration::ZERO,
            held_ports: JoinSet::new(),
        }
    }

    /// Takes the steps until one leaves no point in going on. An error is the harness's own.
    pub async fn perform(mut self) -> Result<Performance> {
        let unprepared = self.set_the_scene().await?.err();
        self.faults = arm(&self.rig.stage, &self.scenario.faults);
        let mut position = 0;
        let mut cut_short = false;
        while unprepared.is_none() && !cut_short && position < self.plan.steps.len() {
            let run = self
                .plan
                .runs
                .iter()
                .find(|run| run.start == position)
                .cloned();
            let records = match run.clone() {
                Some(run) => self.take_run(run).await?,
                None => vec![self.take_step(position).await?],
            };
            position = run.map_or(position + 1, |run| run.end);
            for record in records {
                cut_short = self.ends_scenario(&record);
                self.records.push(record);
                if cut_short {
                    break;
                }
            }
        }
        self.rig.wings.enter_step(None);
        let _ = self.attend(&Step::default(), &|| None, Work::Stop).await?;
        disarm(&self.rig.stage, &mut self.faults);
        Ok(Performance {
            unprepared,
            cut_short,
            steps: self.records,
            faults: self.faults,
        })
    }

    async fn set_the_scene(&mut self) -> Result<Attempt> {
        let launcher = &self.rig.launcher;
        for (path, text) in &launcher.client.profile.files {
            let written = self
                .rig
                .sandbox
                .write(&launcher.values.fill(path), &launcher.values.fill(text));
            written.with_context(|| format!("cannot write `{path}` of the profile's [files]"))?;
        }
        if self.plan.is_extension {
            self.rig.clear_managed_entry()?;
            return Ok(Ok(()));
        }
        let (attempt, stop) = self
            .attend(&Step::default(), &|| None, Work::Prepare)
            .await?;
        Ok(stop.map_or(attempt, |stop| Err(format!("`prepare` {stop}"))))
    }

    fn ends_scenario(&self, record: &StepRecord) -> bool {
        let step = &record.planned.step;
        let rule = step.rule.as_ref().and_then(|id| self.scenario.rule(id));
        let may_recover =
            step.action == Action::Call && rule.is_some_and(|rule| rule.level != Level::Error);
        let went_wrong = match step.outcome {
            Outcome::Success => record.failure.is_some() && !may_recover,
            Outcome::Failure => record.failure.is_none(),
            Outcome::Any => false,
        };
        let hung = matches!(record.stop, Some(Stop::TimedOut(_))) && step.patience.is_none();
        record.lack.is_some()
            || (!record.left_out && went_wrong)
            || hung
            || record.stop == Some(Stop::Storm)
    }

    /// Without a profile, only the disk tells whether a bridge keeps its login.
    fn notice_missing_store(&mut self, record: &mut StepRecord) {
        let is_first_use = record.planned.step.action == Action::Login
            && record.failure.is_none()
            && self.plan.via == Via::Bridge;
        if is_first_use
            && self.rig.launcher.client.profile.credentials.is_none()
            && !record.disk.holds_token()
        {
            self.found_no_store = true;
            record.lack = self.plan.needs_store.then(|| Lack::of(Ability::Store));
        }
    }

    fn cap(&self) -> Duration {
        self.pace.clamp(HOLD_CAP.0, HOLD_CAP.1)
    }

    fn look_at_disk(&self, budget: Budget) -> Snapshot {
        let secrets = self.rig.stage.secrets();
        if secrets.is_empty() {
            return Snapshot::default();
        }
        tokio::task::block_in_place(|| Snapshot::take(self.rig.sandbox.root(), &secrets, budget))
    }
}

fn arm(stage: &Stage, faults: &[Fault]) -> Vec<ArmedFault> {
    faults
        .iter()
        .map(|fault| ArmedFault {
            id: stage.faults().arm(fault.clone()),
            fault: fault.clone(),
            fired: false,
        })
        .collect()
}

fn disarm(stage: &Stage, faults: &mut [ArmedFault]) {
    for armed in faults {
        armed.fired |= stage.faults().fired(armed.id) > 0;
        stage.faults().disarm(armed.id);
    }
}

/// Whether every fault that must fire has. None if none must.
fn have_fired(stage: &Stage, faults: &[ArmedFault]) -> Option<bool> {
    let mut required = faults
        .iter()
        .filter(|armed| !armed.fault.optional)
        .peekable();
    required.peek()?;
    Some(required.all(|armed| stage.faults().fired(armed.id) > 0))
}
