//! A stage that is worked by hand: what `scenario serve` and `scenario exec` share.

pub mod cert_dir;
pub mod control;
pub mod monitor;
mod page;
pub mod recent;
pub mod relay;
pub mod review;
mod save;
pub mod shell;

use std::sync::Arc;
use std::time::Duration;

use authstage_fake_as::{Mint, Minted};
use authstage_leak_scan::Redacted;
use authstage_scenarios::{Action, Scenario, Step};
use authstage_wire::{Actor, EventKind, Fault, FaultId};
use parking_lot::Mutex;

use crate::stage::Stage;
use monitor::Monitor;
use save::Diary;

/// Every request is matched against each armed fault.
const MAX_FAULTS: usize = 100;

/// A stage, the scenario that set it up, and a record of what has been done to it since.
pub struct Studio {
    pub stage: Stage,
    /// What is being served, for headings.
    pub title: Option<Redacted>,
    pub scenario: Scenario,
    pub monitor: Arc<Monitor>,
    diary: Mutex<Diary>,
}

impl Studio {
    /// Arms the scenario's faults, those of its steps too, and starts to watch the stage.
    pub fn open(stage: Stage, title: Option<Redacted>, scenario: Scenario) -> Arc<Self> {
        let consent = page::Consent(stage.ledger().clone());
        stage.auth().set_consent_page(Arc::new(consent));
        let studio = Self {
            monitor: Monitor::start(stage.clone()),
            diary: Mutex::default(),
            stage,
            title,
            scenario,
        };
        studio.arm_scenario(&mut studio.diary.lock());
        Arc::new(studio)
    }

    fn arm_scenario(&self, diary: &mut Diary) {
        for (id, fault) in self.stage.arm_faults_of(&self.scenario) {
            diary.armed(id, fault);
        }
    }

    /// Takes a step that only changes the servers.
    fn take(&self, step: Step) {
        self.by_hand(Some(step.clone()), |_| {
            if let Some(change) = step.action.change() {
                self.stage.apply(change);
            }
            if let Some(seconds) = step.seconds {
                self.stage
                    .clock()
                    .advance(Duration::from_secs(seconds.into()));
                self.note(format!("{} by {seconds} s", Action::AdvanceClock));
            }
        });
    }

    fn arm(&self, fault: &Fault) -> Result<FaultId, String> {
        fault.check()?;
        self.by_hand(None, |diary| {
            if self.stage.faults().armed().len() >= MAX_FAULTS {
                return Err(format!("{MAX_FAULTS} faults are armed: clear some first"));
            }
            let id = self.stage.faults().arm(fault.clone());
            diary.armed(id, fault);
            self.note(format!("fault {}: {}", id.0, fault.describe()));
            Ok(id)
        })
    }

    /// Clears one fault, or all of them.
    fn disarm(&self, id: Option<FaultId>) {
        self.by_hand(None, |_| match id {
            Some(id) => {
                self.stage.faults().disarm(id);
                self.note(format!("fault {} cleared", id.0));
            }
            None => {
                self.stage.faults().clear();
                self.note("faults cleared".into());
            }
        });
    }

    fn mint(&self, wanted: &Mint) -> Result<Minted, String> {
        self.by_hand(None, |_| {
            let minted = self.stage.auth().mint(wanted)?;
            let id = self.stage.ledger().find(&minted.access_token);
            id.inspect(|id| self.note(format!("minted ‹{id}›")));
            Ok(minted)
        })
    }

    /// Puts the stage back as it started.
    fn reset(&self) {
        self.by_hand(None, |diary| {
            self.stage.reset();
            self.monitor.reset();
            *diary = Diary::default();
            self.arm_scenario(diary);
            self.note("reset".into());
        });
    }

    /// Does one thing at a time, between two steps of the client's.
    fn by_hand<T>(&self, step: Option<Step>, act: impl FnOnce(&mut Diary) -> T) -> T {
        let mut diary = self.diary.lock();
        self.monitor.end_step();
        diary.did(self.stage.journal().next_seq(), step);
        act(&mut diary)
    }

    fn note(&self, words: String) {
        let journal = self.stage.journal();
        journal.record(Actor::Runner, EventKind::Noted(words));
    }
}
