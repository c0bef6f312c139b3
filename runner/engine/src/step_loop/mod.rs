//! The one loop that takes every shape of client through a plan. It judges nothing.

pub mod answers;
pub mod background_login;
pub mod servers;
pub mod stage_steps;
mod tasks;
pub mod watchdog;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use authstage_judge::record::{ArmedFault, Ending, Planned, Proof, StepRecord, Stop, Verb};
use authstage_judge::traffic::was_reached;
use authstage_judge::{Progress, is_past_count, progress};
use authstage_sandbox::Budget;
use authstage_scenarios::model::{Action, Resource, Scenario, ServerAction, StepKind, Terms};
use authstage_stage::Stage;
use authstage_wire::Fault;
use authstage_wire::placeholder::{Values, names};

use crate::clients::client::{Assignment, Client, Open, Shape};
use crate::clients::host_config;
use crate::gather::Steps;
use crate::machine::slot::Slot;
use crate::plan::Plan;
use crate::profile::{Argv, Command};
use crate::step_loop::servers::Servers;
use crate::step_loop::stage_steps::{HeldPorts, SHORT_LIFE_SECONDS, StoreDamage};
use crate::step_loop::watchdog::Watchdog;
use crate::testbed::Testbed;
use crate::testbed::step_error::ending_of;
use crate::testbed::waiting::{Clocks, Limits};

/// A loop is watched until its count is reached, which may take this many timeouts.
const TIMEOUTS_OF_WAIT: u32 = 4;
const WAKING: Duration = Duration::from_millis(60);

/// Takes the steps until one leaves no point in going on. An error is the harness's own.
pub async fn run(
    bed: &Testbed,
    scenario: &Scenario,
    plan: &Plan,
    slot: &Slot,
    timeout: Duration,
) -> Result<Steps> {
    let client = (plan.shape.start)(&bed.programs.launcher.spec, scenario, &plan.steps);
    bed.pace.note_pause(plan.pause);
    bed.stage.journal().make_room_for(plan.steps.len());
    // The watchdog ends such holds, in the client's own time.
    bed.stage.faults().set_cap(timeout);
    if bed.debugger.is_some() {
        bed.stage.be_patient();
    }
    bed.set_client_clock()?;
    let provocations = plan
        .steps
        .iter()
        .filter(|it| it.step.kind() == StepKind::ProvokeRefresh);
    let mut state = StepLoop {
        short_lives: if plan.refreshes_by_clock {
            provocations.count()
        } else {
            0
        },
        usual_port: plan.usual_port,
        clocks: Clocks::default(),
        answered_seq: 0,
        bed,
        scenario,
        slot,
        timeout,
        shape: &plan.shape,
        client: client.context("the plan does not fit the shape of the client")?,
        done: Steps::default(),
        last_failed: false,
        held_ports: HeldPorts::default(),
        store_damage: StoreDamage::default(),
        servers: Servers::default(),
    };
    state.done.unprepared = match state
        .watch(Work::Prepare, Limits::plain(timeout), &[])
        .await?
    {
        Ending::Stopped(stop) => {
            let awaited = bed
                .programs
                .awaited
                .take()
                .map(|it| format!(", while Authstage waited for {it}"));
            Some(format!("`prepare` {stop}{}", awaited.unwrap_or_default()))
        }
        ending => ending.complaint(),
    };
    if scenario.has_step(StepKind::EditUrl) {
        state.servers.find_configs(bed);
    }
    state.done.faults = arm(&bed.stage, &scenario.faults);
    let mut steps = plan.steps.iter().cloned();
    let mut is_over = state.done.unprepared.is_some();
    while !is_over && let Some(planned) = steps.next() {
        if let Some(debugger) = &bed.debugger {
            let number = state.done.taken.len() + 1;
            debugger.remark(bed, &format!("step {number}: {}", planned.step.title()));
        }
        let mut record = state.take(planned).await?;
        if let Some(why) = bed.why_clock_is_stuck() {
            record.ending = Ending::Inapplicable(why);
        }
        let progress = state.progress(&record);
        (is_over, state.last_failed) = (progress.ends_scenario, progress.failed);
        state.done.any_failed |= progress.failed;
        // It may be talking to the real host, so it gets no second try.
        is_over |= matches!(record.planned.step.kind(), StepKind::Login | StepKind::Call)
            && bed.profile().url.is_some()
            && record.ending != Ending::LeftOut
            && !was_reached(&bed.stage.journal().events());
        state.done.taken.push(record);
    }
    state.done.not_taken = steps.collect();
    bed.programs.observer.enter_step(None);
    bed.processes().turn_watch_to(None).await;
    state.done.stop_at_end = state
        .watch(Work::Stop, Limits::plain(timeout), &[])
        .await?
        .stop();
    disarm(&bed.stage, &mut state.done.faults);
    // An opener may run long after its URL was printed, even in a later step.
    if bed.browser.has_opened_all_printed() {
        for record in &mut state.done.taken {
            record.browsing.from_output = false;
        }
    }
    Ok(state.done)
}

struct StepLoop<'a> {
    bed: &'a Testbed,
    scenario: &'a Scenario,
    slot: &'a Slot,
    timeout: Duration,
    shape: &'a Shape,
    client: Box<dyn Client>,
    done: Steps,
    last_failed: bool,
    held_ports: HeldPorts,
    store_damage: StoreDamage,
    servers: Servers,
    usual_port: Option<u16>,
    /// How many more times a short life is to be waited out.
    short_lives: usize,
    /// Those of the last stretch of work.
    clocks: Clocks,
    /// Where the journal stood when that work ended.
    answered_seq: u64,
}

/// What the client is set to do under the watchdog.
#[derive(Clone, Copy)]
enum Work<'a> {
    Prepare,
    /// To the other resource.
    SwitchServer(Resource),
    Task(Assignment<'a>),
    /// The words of the user's own command.
    Command(&'a [String]),
    Stop,
}

impl StepLoop<'_> {
    async fn take(&mut self, planned: Planned) -> Result<StepRecord> {
        let (bed, position) = (self.bed, self.done.taken.len());
        let blank = StepRecord {
            position,
            first_seq: bed.stage.journal().next_seq(),
            aim: self.servers.aim_of(bed, &planned.step),
            planned,
            ..StepRecord::default()
        };
        let step = &blank.planned.step;
        bed.programs.observer.enter_step(Some(position));
        bed.processes().turn_watch_to(Some(position)).await;
        (bed.stage.auth()).advertise_lifetime((self.short_lives > 0).then_some(SHORT_LIFE_SECONDS));
        let attempt = match &step.action {
            Action::Run(task, _) => return self.take_task(task, &blank).await,
            Action::Restart => return self.restart(blank).await,
            Action::Command(words, terms) => {
                return self.run_command(words, terms, blank.clone()).await;
            }
            Action::Server(sleep @ ServerAction::Sleep { .. }) => {
                return self.sleep(*sleep, blank).await;
            }
            Action::EditUrl => {
                let stopped = self.restart(blank).await?;
                let ending = match stopped.ending.stop() {
                    Some(_) => return Ok(stopped),
                    None => ending_of(self.servers.edit_url(bed))?,
                };
                return Ok(StepRecord { ending, ..stopped });
            }
            Action::Server(ServerAction::Change(change)) if !step.named_users.is_empty() => {
                stage_steps::change_grants_of(bed, *change, &step.named_users);
                Ok(())
            }
            Action::Server(_) if let Some(aim) = step.at.and(blank.aim.as_ref()) => {
                stage_steps::revoke_grants_at(bed, &aim.url, &self.done.taken);
                Ok(())
            }
            Action::Server(action) => {
                stage_steps::change_servers(bed, self.slot, *action, self.short_lives > 0).await?;
                if step.kind() == StepKind::ProvokeRefresh {
                    self.short_lives = self.short_lives.saturating_sub(1);
                }
                Ok(())
            }
            Action::Wait { seconds } => return Ok(self.wait(*seconds, blank).await),
            Action::ReleasePort => {
                self.held_ports.release().await;
                Ok(())
            }
            Action::HoldPort => {
                self.client.interrupt(bed, Open::Session).await;
                let last = self
                    .done
                    .taken
                    .iter()
                    .rev()
                    .find_map(|it| it.browsing.callback_port);
                let is_running = bed.processes().any_alive();
                self.held_ports
                    .hold(last.or(self.usual_port), is_running)
                    .await
            }
            Action::DamageStore(damage) => {
                self.store_damage
                    .inflict(bed, damage.unwrap_or_default())
                    .await
            }
            Action::RepairStore => self.store_damage.repair(bed).await,
            Action::EditConfig { set, remove } => Ok(host_config::edit(bed, set, remove)?),
        };
        Ok(StepRecord {
            ending: ending_of(attempt)?,
            ..blank
        })
    }

    async fn restart(&mut self, mut record: StepRecord) -> Result<StepRecord> {
        self.begin(&mut record);
        record.ending = self
            .watch(Work::Stop, Limits::plain(self.timeout), &[])
            .await?;
        self.finish(&mut record, None).await;
        Ok(record)
    }

    async fn run_command(
        &mut self,
        words: &[String],
        terms: &Terms,
        mut record: StepRecord,
    ) -> Result<StepRecord> {
        let values = &self.bed.programs.launcher.values;
        let mut used = words.iter().flat_map(|word| names(word));
        if let Some(name) = used.find(|name| !values.0.contains_key(*name)) {
            bail!("the `run` step has the unknown placeholder `{{{{{name}}}}}`");
        }
        self.begin(&mut record);
        record.faults = arm(&self.bed.stage, &terms.faults);
        let limits = Limits::plain(terms.timeout.map_or(self.timeout, Duration::from_secs_f64));
        record.ending = self.watch(Work::Command(words), limits, &[]).await?;
        disarm(&self.bed.stage, &mut record.faults);
        self.finish(&mut record, None).await;
        Ok(record)
    }

    /// A process that is running gets a moment to see its connections close, as it would on waking.
    async fn sleep(&mut self, sleep: ServerAction, mut record: StepRecord) -> Result<StepRecord> {
        let bed = self.bed;
        self.begin(&mut record);
        stage_steps::change_servers(bed, self.slot, sleep, self.short_lives > 0).await?;
        if bed.processes().any_alive() {
            let limits = Limits {
                patience: Some(WAKING),
                ..Limits::plain(self.timeout)
            };
            Watchdog::start(bed, self.slot, limits)
                .until_quiet(|| false)
                .await;
            self.slot.hold().await;
        }
        self.finish(&mut record, None).await;
        Ok(record)
    }

    async fn wait(&mut self, seconds: Option<u32>, mut record: StepRecord) -> StepRecord {
        let bed = self.bed;
        self.begin(&mut record);
        let limits = Limits {
            patience: Some(bed.pace.default_patience()),
            ..Limits::plain(TIMEOUTS_OF_WAIT * self.timeout)
        };
        let mut watchdog = Watchdog::start(bed, self.slot, limits);
        let values = Values(bed.stage.placeholders());
        match seconds {
            Some(seconds) => watchdog.during(Duration::from_secs(seconds.into())).await,
            None => {
                watchdog
                    .until_quiet(|| is_past_count(self.scenario, &values, &bed.exchanges_from(0)))
                    .await
            }
        }
        if watchdog.saw_storm() {
            record.ending = Ending::Stopped(Stop::Storm);
        }
        self.clocks = Clocks::default();
        self.slot.hold().await;
        self.finish(&mut record, None).await;
        record
    }

    /// Has the client work under the watchdog, and ends its commands if that gives up.
    async fn watch(
        &mut self,
        work: Work<'_>,
        limits: Limits,
        faults: &[ArmedFault],
    ) -> Result<Ending> {
        let (bed, shape) = (self.bed, self.shape);
        let (client, servers) = (&mut self.client, &mut self.servers);
        let mut watchdog = Watchdog::start(bed, self.slot, limits);
        let kills = bed.processes().kills();
        let working = async {
            match work {
                Work::Prepare => client.prepare(bed, &bed.programs.launcher.values).await,
                Work::SwitchServer(resource) => {
                    (servers.turn_to(bed, &mut **client, resource, shape.stops_to_turn)).await
                }
                Work::Task(assignment) => client.perform(bed, assignment).await,
                Work::Command(words) => {
                    let command = [Command::from(Argv(words.into()))];
                    bed.programs
                        .run_list(Verb::Run, &command, &bed.programs.launcher.values)
                        .await
                }
                Work::Stop => client.stop(bed).await,
            }
        };
        let ending = tokio::select! {
            attempt = working => ending_of(attempt)?,
            stop = watchdog.give_up(faults) => Ending::Stopped(stop),
        };
        self.answered_seq = bed.stage.journal().next_seq();
        let ending = if watchdog.saw_storm() {
            Ending::Stopped(Stop::Storm)
        } else {
            ending
        };
        self.clocks = watchdog.clocks;
        if ending.stop().is_some() {
            if shape.dies_with_task {
                bed.programs.observer.record_kill();
            }
            bed.end_commands().await;
        }
        if matches!(work, Work::Stop) || ending.stop().is_some() || bed.processes().kills() > kills
        {
            bed.browser.leave_pages().await;
        }
        if ending.stop().is_some() || bed.processes().kills() > kills {
            client.interrupt(bed, Open::Session).await;
        }
        // A client that waits at the gate has its own timeout running.
        if !bed.programs.observer.gate.is_closed() {
            self.slot.hold().await;
        }
        Ok(ending)
    }

    /// Puts requests and output from now on down to this step.
    fn begin(&self, record: &mut StepRecord) {
        self.bed.programs.observer.enter_step(Some(record.position));
        record.first_seq = self.bed.stage.journal().next_seq();
        self.bed.processes().begin_step(record.position);
    }

    /// Writes down how things stand after a step in which the client ran. A task comes with its `proof`.
    async fn finish(&mut self, record: &mut StepRecord, proof: Option<Proof>) {
        let bed = self.bed;
        (record.longest_pause, record.lost_to_load) =
            (self.clocks.longest_quiet, self.clocks.lost_to_load);
        record.browsing = bed.browser.end_step().await;
        record.awaited = bed
            .programs
            .awaited
            .take()
            .filter(|_| record.ending.stop().is_some());
        record.output = bed.processes().text_of_step();
        record.exit = bed.processes().last_exit();
        // What these steps leave on disk is judged, so all of it is read.
        let is_judged = matches!(
            record.planned.step.kind(),
            StepKind::Logout | StepKind::Disconnect
        );
        let budget = if is_judged {
            Budget::FULL
        } else {
            Budget::QUICK
        };
        record.model = answers::model_use(bed, record);
        bed.look_at_desktop().await;
        record.disk = bed.with_secrets(|secrets| bed.look_at_disk(secrets, budget));
        let exchanges = bed.exchanges_from(record.first_seq);
        if let Some((task, proof)) = record.planned.step.task().zip(proof) {
            record.answer = answers::read(bed, task, record, proof, &exchanges);
        }
        let failed = progress(self.scenario, record, &exchanges).failed;
        self.client.annotate(bed, record, failed);
    }

    fn progress(&self, record: &StepRecord) -> Progress {
        progress(
            self.scenario,
            record,
            &self.bed.exchanges_from(record.first_seq),
        )
    }
}

fn arm(stage: &Stage, faults: &[Fault]) -> Vec<ArmedFault> {
    let arm = |fault: &Fault| ArmedFault {
        id: stage.faults().arm(fault.clone()),
        fault: fault.clone(),
        fired: false,
    };
    faults.iter().map(arm).collect()
}

fn disarm(stage: &Stage, faults: &mut [ArmedFault]) {
    for armed in faults {
        armed.fired = stage.faults().fired(armed.id) > 0;
        stage.faults().disarm(armed.id);
    }
}
