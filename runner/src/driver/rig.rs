//! Sets up, and takes down, everything that one scenario runs on.

use std::sync::Arc;

use anyhow::{Context, Result};
use authstage_scenarios::Loaded;
use authstage_wire::{Actor, EventKind, Exchange, Observer, Request};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::one_run::Cues;
use crate::browser::Browser;
use crate::harness::Harness;
use crate::launcher::Launcher;
use crate::plan::Plan;
use crate::process::{Launch, Process, Processes, Program};
use crate::profile::Verb;
use crate::sandbox::Sandbox;
use crate::stage::Stage;
use crate::standin::Desk;
use crate::standin::host::Host;

pub struct Rig {
    pub stage: Stage,
    pub launcher: Arc<Launcher>,
    pub browser: Arc<Browser>,
    pub host: Option<Arc<Host>>,
    pub wings: Arc<Wings>,
    _desk: Desk,
    pub sandbox: Sandbox,
}

/// What the stage can reach of the runner while it serves a request.
pub struct Wings {
    pub processes: Processes,
    step: Mutex<Option<usize>>,
    pub(super) cues: Mutex<Option<Cues>>,
    /// Set for as long as the stage runs.
    stage: Mutex<Option<Stage>>,
}

impl Rig {
    pub async fn build(harness: &Harness, loaded: &Loaded, plan: &Plan, seed: u64) -> Result<Self> {
        let sandbox = Sandbox::create().context("cannot make a sandbox in the temporary folder")?;
        let processes = Processes::start(&harness.own_binary, sandbox.output())
            .context("cannot start the supervisor process")?;
        let wings = Arc::new(Wings {
            processes,
            step: Mutex::default(),
            cues: Mutex::default(),
            stage: Mutex::default(),
        });
        let stage = Stage::builder()
            .settings_of(&loaded.scenario)
            .authority(harness.authority.clone())
            .plain_http(harness.options.plain_http)
            .seed(seed)
            .observer(wings.clone())
            .start()
            .await
            .context("cannot start the stage")?;

        let client = harness.client.clone();
        let launcher = Arc::new(Launcher::new(
            client.clone(),
            loaded,
            &stage,
            &sandbox,
            harness.values.clone(),
            harness.environment.clone(),
        ));
        let browser = Browser::new(stage.clone());
        let extension = client
            .profile
            .extension
            .as_ref()
            .filter(|_| plan.is_extension);
        let host = extension.map(|extension| {
            Arc::new(Host::new(
                extension.host.clone(),
                sandbox.bin().join("host"),
                launcher.clone(),
            ))
        });
        let desk = Desk::open(
            &harness.own_binary,
            &sandbox.bin(),
            browser.clone(),
            host.clone(),
        )
        .await
        .context("cannot set up the stand-ins")?;
        *wings.stage.lock() = Some(stage.clone());
        Ok(Self {
            stage,
            launcher,
            browser,
            host,
            wings,
            _desk: desk,
            sandbox,
        })
    }

    pub fn processes(&self) -> &Processes {
        &self.wings.processes
    }

    /// Starts a command for the current step. The inner error says why it could not be run.
    pub async fn spawn(
        &self,
        verb: Verb,
        program: Program,
        talks: bool,
    ) -> Result<Result<Arc<Process>, String>> {
        Ok(self
            .processes()
            .spawn(Launch {
                program,
                verb,
                step: self.wings.step(),
                talks,
            })
            .await?)
    }

    /// The requests that arrived from journal position `seq` on.
    pub fn exchanges_from(&self, seq: u64) -> Vec<Exchange> {
        Exchange::collect(&self.stage.journal().events_from(seq))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // The stage holds the wings, so they must let go of it.
        self.wings.cues.lock().take();
        self.wings.stage.lock().take();
    }
}

impl Wings {
    pub fn step(&self) -> Option<usize> {
        *self.step.lock()
    }

    pub fn enter_step(&self, step: Option<usize>) {
        *self.step.lock() = step;
        if let Some(stage) = self.stage.lock().as_ref() {
            stage.journal().set_step(step);
        }
    }

    pub fn record_kill(&self) {
        if let Some(stage) = self.stage.lock().as_ref() {
            stage
                .journal()
                .record(Actor::Runner, EventKind::ClientKilled);
        }
    }
}

impl Observer for Wings {
    fn arriving(&self, request: &Request) {
        if let Some(cues) = self.cues.lock().as_mut() {
            cues.offer(request, self);
        }
        // A helper that lives only for one request would slip past a timer.
        self.processes.sample_arguments(self.step());
    }

    fn kill_client(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.record_kill();
            self.processes.kill_all().await;
        })
    }
}
