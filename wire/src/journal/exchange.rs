//! One request and everything that became of it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::{Actor, Effect, Event, EventKind, FaultId, Party, Reply, Request};

/// The events of one request, gathered.
#[derive(Debug, Clone)]
pub struct Exchange {
    /// The `seq` of the request's arrival; `at` and `step` are its too.
    pub seq: u64,
    pub at: Duration,
    pub step: Option<usize>,
    pub actor: Actor,
    pub request: Arc<Request>,
    pub faults: Vec<FaultId>,
    pub effects: Vec<Effect>,
    /// None if the connection was dropped first, or the request is still held.
    pub reply: Option<Arc<Reply>>,
    pub replied_seq: Option<u64>,
    /// The chunks of a streamed reply, joined.
    pub streamed: Vec<u8>,
    /// Whether the whole reply was written to a connection that was still open.
    pub delivered: bool,
}

impl Exchange {
    /// Gathers events by request, in order of arrival. Events whose arrival is missing are left out,
    /// and so are the requests to the model, which are no part of OAuth or MCP.
    pub fn collect(events: &[Event]) -> Vec<Exchange> {
        Self::gather(events, |party| party != Party::Model)
    }

    /// The requests to the scripted model.
    pub fn with_model(events: &[Event]) -> Vec<Exchange> {
        Self::gather(events, |party| party == Party::Model)
    }

    fn gather(events: &[Event], is_wanted: fn(Party) -> bool) -> Vec<Exchange> {
        let mut exchanges = Vec::new();
        let mut positions = HashMap::new();
        for event in events {
            let id = match &event.kind {
                EventKind::Arrived(request) if is_wanted(request.party) => {
                    positions.insert(request.id, exchanges.len());
                    exchanges.push(Self::arrived(event, request));
                    continue;
                }
                EventKind::FaultFired { request, .. }
                | EventKind::Replied { request, .. }
                | EventKind::Streamed { request, .. }
                | EventKind::Ended { request, .. }
                | EventKind::Effect {
                    request: Some(request),
                    ..
                } => request,
                _ => continue,
            };
            if let Some(&position) = positions.get(id) {
                exchanges[position].add(event);
            }
        }
        exchanges
    }

    /// The status of the reply.
    pub fn status(&self) -> Option<u16> {
        self.reply.as_ref().map(|reply| reply.status)
    }

    fn arrived(event: &Event, request: &Arc<Request>) -> Self {
        Self {
            seq: event.seq,
            at: event.at,
            step: event.step,
            actor: event.actor,
            request: request.clone(),
            faults: Vec::new(),
            effects: Vec::new(),
            reply: None,
            replied_seq: None,
            streamed: Vec::new(),
            delivered: false,
        }
    }

    fn add(&mut self, event: &Event) {
        match &event.kind {
            EventKind::FaultFired { fault, .. } => self.faults.push(*fault),
            EventKind::Effect { effect, .. } => self.effects.push(effect.clone()),
            EventKind::Replied { reply, .. } => {
                self.reply = Some(reply.clone());
                self.replied_seq = Some(event.seq);
            }
            EventKind::Streamed { chunk, .. } => self.streamed.extend_from_slice(chunk),
            EventKind::Ended { delivered, .. } => self.delivered = *delivered,
            _ => {}
        }
    }
}
