//! Infers a client's steps from its traffic.
//!
//! The wire shows requests, not commands. A login ends with a token, a call with the tool's reply,
//! and a step that went badly with a pause. One that was told of a dead grant ends when the client
//! turns to the resource again. Whatever is done to the stage by hand comes between two.

use std::time::Duration;

use authstage_wire::{Endpoint, Event, EventKind, Exchange, RequestId, Table};

use super::refusals::{ended_grant, was_denied};
use crate::traffic::{is_refresh, issued_token, receipts, went_badly};

const PAUSE: Duration = Duration::from_secs(1);
const MAX_UNDER_WAY: usize = 64;

/// A request that ends a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Milestone {
    LoggedIn,
    Called,
    /// The user or the server said no.
    Denied,
    /// The user had the consent page spoil the `state`.
    WrongState,
}

impl Milestone {
    pub fn of(exchange: &Exchange) -> Option<Self> {
        match exchange.request.param("decision") {
            _ if issued_token(exchange) && !is_refresh(exchange) => Some(Self::LoggedIn),
            _ if receipts(exchange).next().is_some() && !went_badly(exchange) => Some(Self::Called),
            Some("deny") => Some(Self::Denied),
            Some("wrong-state") => Some(Self::WrongState),
            _ => was_denied(exchange).then_some(Self::Denied),
        }
    }
}

/// Numbers the steps of a journal, an event at a time.
pub struct StepCounter {
    step: usize,
    has_gone_badly: bool,
    has_lost_grant: bool,
    /// The last answer was a 401, so a refresh goes on with that call however long it takes to come.
    awaits_refresh: bool,
    last_at: Duration,
    /// The event before was a fault firing, so a change is that fault's doing.
    follows_fault: bool,
    under_way: Table<RequestId, Vec<Event>>,
}

impl Default for StepCounter {
    fn default() -> Self {
        Self {
            step: 0,
            has_gone_badly: false,
            has_lost_grant: false,
            awaits_refresh: false,
            last_at: Duration::ZERO,
            follows_fault: false,
            under_way: Table::new(MAX_UNDER_WAY),
        }
    }
}

impl StepCounter {
    /// The event, with the step that it belongs to.
    pub fn number(&mut self, event: &Event) -> Event {
        let has_paused = event.at.saturating_sub(self.last_at) >= PAUSE;
        let begins_step = match &event.kind {
            EventKind::Arrived(request) => {
                let is_call = request.endpoint == Endpoint::Mcp && request.method == "POST";
                let goes_on = self.awaits_refresh && request.grant() == Some("refresh_token");
                (has_paused && self.has_gone_badly && !goes_on) || (is_call && self.has_lost_grant)
            }
            EventKind::Changed(_) => !self.follows_fault,
            EventKind::GrantsChanged { .. } | EventKind::Slept { .. } | EventKind::Noted(_) => true,
            _ => false,
        };
        self.last_at = event.at;
        self.follows_fault = matches!(event.kind, EventKind::FaultFired { .. });
        if begins_step {
            self.end_step();
        }
        let step = Some(self.step);
        if let Some(exchange) = self.answered(event) {
            self.has_gone_badly |= went_badly(&exchange);
            self.awaits_refresh = !is_refresh(&exchange) && exchange.status() == Some(401);
            self.has_lost_grant |= ended_grant(&exchange);
            if Milestone::of(&exchange).is_some() {
                self.end_step();
            }
        }
        Event {
            step,
            ..event.clone()
        }
    }

    fn end_step(&mut self) {
        self.step += 1;
        (self.has_gone_badly, self.has_lost_grant) = (false, false);
    }

    /// The request that this event answers, or ends with no answer.
    fn answered(&mut self, event: &Event) -> Option<Exchange> {
        let (id, is_last) = match &event.kind {
            EventKind::Arrived(request) => {
                self.under_way.insert(request.id, Vec::new());
                (request.id, false)
            }
            EventKind::FaultFired { request, .. } => (*request, false),
            EventKind::Effect { request, .. } => ((*request)?, false),
            EventKind::Replied { request, .. } | EventKind::Ended { request, .. } => {
                (*request, true)
            }
            _ => return None,
        };
        let events = self.under_way.get_mut(&id)?;
        events.push(event.clone());
        let exchange = is_last.then(|| Exchange::collect(events).pop())??;
        self.under_way.retain(|other, _| *other != id);
        Some(exchange)
    }
}
