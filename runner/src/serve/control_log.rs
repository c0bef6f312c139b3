//! The controls that were used since the last reset.

use authstage_scenarios::model::ServerAction;
use authstage_wire::{Change, Fault, FaultId, Faults};

/// A scenario may have no more steps than this.
const MAX_CONTROLS: usize = 1000;

#[derive(Default)]
pub struct ControlLog {
    /// Each with where the journal stood.
    pub actions: Vec<(u64, ServerAction)>,
    pub faults: Vec<(FaultId, Fault)>,
    /// One grant was changed and another was not, which no step of one user can say.
    pub spared_a_grant: bool,
    has_moved: bool,
}

impl ControlLog {
    pub fn is_full(&self) -> bool {
        self.actions.len() + self.faults.len() >= MAX_CONTROLS
    }

    /// Whether a control, or a fault, has moved the resource to the second authorization server.
    pub fn has_moved(&self, faults: &Faults) -> bool {
        let moved = |(id, fault): &(FaultId, Fault)| {
            fault.change == Some(Change::MoveToSecondAs) && faults.fired(*id) > 0
        };
        self.has_moved || self.faults.iter().any(moved)
    }

    pub fn did(&mut self, seq: u64, action: ServerAction) {
        self.has_moved |= action == ServerAction::Change(Change::MoveToSecondAs);
        if !self.is_full() {
            self.actions.push((seq, action));
        }
    }

    pub fn armed(&mut self, id: FaultId, fault: &Fault) {
        if !self.is_full() {
            self.faults.push((id, fault.clone()));
        }
    }
}
