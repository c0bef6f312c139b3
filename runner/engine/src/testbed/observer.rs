//! What the stage can reach of the client while it serves a request.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use authstage_judge::record::Verb;
use authstage_sandbox::Processes;
use authstage_sandbox::sys::{Activity, ClientClock};
use authstage_wire::{Actor, EventKind, Journal, Observer, Request, Sender};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::desktop::Desktop;
use crate::testbed::gate::Gate;
use crate::testbed::pace::Pace;

pub struct ClientObserver {
    pub processes: Processes<Verb>,
    pub(crate) gate: Gate,
    pub(crate) pace: Arc<Pace>,
    step: Mutex<Option<usize>>,
    journal: OnceLock<Journal>,
    /// The client's pages run in its browser, and the client waits for its keyring.
    pub(crate) desktop: Option<Arc<Desktop>>,
    pub(crate) clock: Option<Arc<ClientClock>>,
}

impl ClientObserver {
    pub fn new(processes: Processes<Verb>) -> Self {
        Self {
            processes,
            gate: Gate::default(),
            step: Mutex::default(),
            journal: OnceLock::new(),
            desktop: None,
            clock: None,
            pace: Arc::default(),
        }
    }

    /// Whether the client is at work. It reads many files, and blocks.
    pub(crate) fn activity(&self) -> Activity {
        let own = self.processes.activity();
        let beside = self
            .desktop
            .as_ref()
            .map(|it| it.processes.activity())
            .unwrap_or_default();
        Activity {
            is_runnable: own.is_runnable || beside.is_runnable,
            cpu: own.cpu + beside.cpu,
            ..own
        }
    }

    /// Gives it the journal of its stage, which is started after it is made.
    pub fn write_to(&self, journal: &Journal) {
        self.journal.get_or_init(|| journal.clone());
    }

    /// Notes the arguments of every process that is alive now.
    pub fn sample_arguments(&self) {
        tokio::task::block_in_place(|| self.processes.sample_arguments(self.step()));
    }

    pub(crate) fn step(&self) -> Option<usize> {
        *self.step.lock()
    }

    pub(crate) fn enter_step(&self, step: Option<usize>) {
        *self.step.lock() = step;
        if let Some(journal) = self.journal.get() {
            journal.set_step(step);
        }
    }

    pub(crate) fn record_kill(&self) {
        if let Some(journal) = self.journal.get() {
            journal.record(Actor::Runner, EventKind::ClientKilled);
        }
    }
}

impl Observer for ClientObserver {
    fn admit<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, ()> {
        Box::pin(async {
            // A helper that lives only for one request would slip past a timer.
            self.sample_arguments();
            self.gate.pass(request).await;
        })
    }

    fn kill_client(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.record_kill();
            self.processes.kill_all().await;
        })
    }

    fn sender(&self, from: u16, to: u16) -> Option<Sender> {
        let in_browser = |desktop: &Arc<Desktop>| desktop.processes.owner_of(from, to);
        let own = || self.processes.owner_of(from, to);
        let page = self.desktop.as_ref().and_then(in_browser);
        let (pid, name) = page.map(|(pid, _)| (pid, "page".into())).or_else(own)?;
        self.clock.iter().for_each(|clock| clock.recheck(pid));
        Some(Sender { pid, name })
    }

    fn longest_pause(&self) -> Duration {
        self.pace.longest_pause()
    }

    fn is_at_work(&self) -> bool {
        tokio::task::block_in_place(|| self.activity()).is_runnable
    }
}
