//! A running stage, and the controls that a user works it with.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use authstage_fake_as::{AuthServer, Mint, Minted};
use authstage_leak_scan::Redacted;
use authstage_sandbox::sys::ClientClock;
use authstage_scenarios::model::{Scenario, ServerAction, StepKind};
use authstage_stage::Stage;
use authstage_wire::{Actor, Change, EventKind, Fault, FaultId, GrantId};
use parking_lot::Mutex;

use super::control_log::ControlLog;
use super::monitor::Monitor;
use super::shell::TrustAdvice;
use super::{fault_reach, save};

/// Every request is matched against each armed fault.
const MAX_FAULTS: usize = 100;

/// A stage, the scenario that set it up, and a record of what has been done to it since.
pub struct LiveStage {
    pub stage: Stage,
    /// What is being served, for headings.
    pub title: Option<Redacted>,
    pub scenario: Scenario,
    pub monitor: Arc<Monitor>,
    /// None under plain HTTP.
    pub trust: OnceLock<TrustAdvice>,
    pub control_url: OnceLock<String>,
    /// That of the clients which were given the stage's variables.
    pub client_clock: OnceLock<Arc<ClientClock>>,
    log: Mutex<ControlLog>,
}

impl LiveStage {
    /// Arms the scenario's faults, those of its steps too, and starts to watch the stage.
    pub fn open(stage: Stage, title: Option<Redacted>, scenario: Scenario) -> Arc<Self> {
        let live = Self {
            monitor: Monitor::start(stage.clone()),
            trust: OnceLock::new(),
            control_url: OnceLock::new(),
            client_clock: OnceLock::new(),
            log: Mutex::default(),
            stage,
            title,
            scenario,
        };
        live.arm_scenario(&mut live.log.lock());
        Arc::new(live)
    }

    /// The first authorization server, and the one that the resource can move to.
    pub fn servers(&self) -> impl Iterator<Item = &AuthServer> {
        let first = self.stage.auth();
        [first].into_iter().chain(first.trusted())
    }

    /// The authorization server that the resource trusts now.
    pub fn trusted(&self) -> &AuthServer {
        let (first, has_moved) = (
            self.stage.auth(),
            self.log.lock().has_moved(self.stage.faults()),
        );
        first.trusted().filter(|_| has_moved).unwrap_or(first)
    }

    fn arm_scenario(&self, log: &mut ControlLog) {
        for (id, fault) in self.stage.arm_faults_of(&self.scenario) {
            log.armed(id, fault);
        }
    }

    pub(super) fn take(&self, action: ServerAction) {
        self.log.lock().did(self.stage.journal().next_seq(), action);
        match action {
            ServerAction::Change(change) => self.stage.apply(change),
            ServerAction::WaitForExpiry | ServerAction::ProvokeRefresh => {
                self.stage.apply(Change::ExpireAccessToken)
            }
            ServerAction::Sleep { seconds } => {
                self.stage.sleep(seconds);
                self.set_client_clock();
            }
            ServerAction::AdvanceClock { seconds } => {
                self.stage
                    .clock()
                    .advance(Duration::from_secs(seconds.into()));
                self.note(format!("{} by {seconds} s", StepKind::AdvanceClock));
            }
        }
    }

    /// Has the clients' clock follow the servers' date.
    pub fn set_client_clock(&self) {
        let skew = self.scenario.given.clock_offset.unwrap_or_default();
        let offset = self.stage.clock().offset_of_client(skew);
        if let Some(Err(error)) = self
            .client_clock
            .get()
            .map(|clock| clock.set_offset(offset))
        {
            self.note(format!("the client's clock could not be moved: {error}"));
        }
    }

    /// False if there is no such grant.
    pub(super) fn change_grant(&self, change: Change, id: GrantId) -> bool {
        let grants = Vec::from_iter(self.servers().flat_map(|it| it.snapshot().grants));
        if grants.iter().all(|it| it.id != id) {
            return false;
        }
        let mut log = self.log.lock();
        log.did(
            self.stage.journal().next_seq(),
            ServerAction::Change(change),
        );
        log.spared_a_grant |= grants.iter().any(|it| it.id != id && !it.revoked);
        self.stage
            .change_grants(change, &[id], format!("grant {}", id.0));
        true
    }

    pub(super) fn arm(&self, fault: &Fault) -> Result<FaultId, String> {
        fault.check()?;
        fault_reach::check(fault, &self.stage)?;
        let mut log = self.log.lock();
        if self.stage.faults().armed().len() >= MAX_FAULTS {
            return Err(format!("{MAX_FAULTS} faults are armed: clear some first"));
        }
        let id = self.stage.faults().arm(fault.clone());
        log.armed(id, fault);
        self.note(format!("fault {}: {}", id.0, fault.describe()));
        Ok(id)
    }

    /// Clears one fault, or all of them.
    pub(super) fn disarm(&self, id: Option<FaultId>) {
        match id {
            Some(id) => {
                self.stage.faults().disarm(id);
                self.note(format!("fault {} cleared", id.0));
            }
            None => {
                self.stage.faults().clear();
                self.note("faults cleared".into());
            }
        }
    }

    pub(super) fn mint(&self, wanted: &Mint) -> Result<Minted, String> {
        let minted = self.trusted().mint(wanted)?;
        let id = self.stage.ledger().find(&minted.access_token);
        id.inspect(|id| self.note(format!("minted ‹{id}›")));
        Ok(minted)
    }

    /// Puts the stage back as it started.
    pub(super) fn reset(&self) {
        let mut log = self.log.lock();
        // A leak in the last requests must be seen before they are forgotten.
        drop(self.monitor.now());
        self.stage.reset();
        self.stage.clock().rewind();
        self.set_client_clock();
        self.monitor.reset();
        *log = ControlLog::default();
        self.arm_scenario(&mut log);
        self.note("reset".into());
    }

    /// The text of a scenario file that replays what was done, or why there can be none.
    pub(super) fn save(&self) -> Result<Redacted, String> {
        let findings = self.monitor.now().review.findings();
        save::scenario_text(&self.stage, &self.scenario, &self.log.lock(), &findings)
    }

    fn note(&self, words: String) {
        let journal = self.stage.journal();
        journal.record(Actor::Runner, EventKind::Noted(words));
    }
}
