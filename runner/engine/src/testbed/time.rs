//! Moves the client's wall clock, and makes sure that it has moved.

use std::sync::Arc;

use anyhow::Result;
use authstage_judge::record::SkipReason;
use authstage_sandbox::Sandbox;
use authstage_sandbox::sys::ClientClock;
use authstage_scenarios::model::{Scenario, StepKind};
use authstage_wire::{Actor, EventKind};

use super::Testbed;
use crate::profile::BrowserKind;

/// The clock for a scenario that moves time or would wait for it. No other run preloads anything.
pub fn clock_for(
    scenario: &Scenario,
    refreshes_by_clock: bool,
    sandbox: &Sandbox,
) -> Result<Option<Arc<ClientClock>>> {
    let is_of_use = scenario.given.clock_offset.is_some()
        || scenario.has_step(StepKind::Sleep)
        || scenario.has_step(StepKind::WaitForExpiry)
        || (refreshes_by_clock && scenario.has_step(StepKind::ProvokeRefresh));
    let create = || ClientClock::create(sandbox.root().join("clock"));
    Ok(is_of_use.then(create).transpose()?.flatten().map(Arc::new))
}

impl Testbed {
    /// Has the client's clock follow the servers' date.
    pub fn set_client_clock(&self) -> Result<()> {
        let offset = self.stage.clock().offset_of_client(self.clock_offset);
        Ok(self
            .clock
            .iter()
            .try_for_each(|clock| clock.set_offset(offset))?)
    }

    /// Why a scenario that has moved the client's clock shows nothing of this client.
    pub fn why_clock_is_stuck(&self) -> Option<SkipReason> {
        let is_moved = self.clock_offset != 0 || !self.stage.clock().slept().is_zero();
        let why = is_moved.then(|| self.obstacle())??;
        Some(SkipReason::unmet(format!(
            "the client's clock cannot be moved: {why}"
        )))
    }

    /// Whether moving the clock is the same to the client as waiting. A process that is alive may go
    /// by its monotonic clock or by a timer, which would not move.
    pub fn can_skip_time(&self) -> bool {
        self.obstacle().is_none() && !self.processes().any_alive()
    }

    fn obstacle(&self) -> Option<&'static str> {
        let Some(clock) = &self.clock else {
            return Some("that works only on Linux");
        };
        if self.is_web && self.profile().browser == BrowserKind::Chromium {
            return Some("its pages run in the browser");
        }
        let events = self.stage.journal().events();
        let senders = Vec::from_iter(events.iter().filter_map(|event| match &event.kind {
            EventKind::Arrived(request) if event.actor == Actor::Client => Some(&request.sender),
            _ => None,
        }));
        let mut known = senders.iter().copied().flatten().peekable();
        if known.peek().is_none() && !senders.is_empty() {
            return Some("the process that sends its requests cannot be told");
        }
        (known.any(|sender| !clock.was_read_by(sender.pid))).then_some(
            "it does not ask the C library for the time, as a static program or one in Go does not",
        )
    }
}
