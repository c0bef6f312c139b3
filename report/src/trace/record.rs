//! Builds a trace from a journal's events.

use std::borrow::Borrow;

use authstage_leak_scan::Scanner;
use authstage_wire::{Actor, Effect, Event, EventKind, Party, RequestId, Standing};

use super::message::field;
use super::{Entry, EntryKind, Exchange, Message, Reply, Role, Trace};

/// A long trace keeps this many entries from its start,
pub(super) const KEPT_FIRST: usize = 80;
/// and this many from its end.
pub(super) const KEPT_LAST: usize = 120;
const MAX_REMARKS: usize = 16;

impl Trace {
    /// Redacts a whole journal. A long one loses its middle, and says how much.
    pub fn from_events(events: &[impl Borrow<Event>], scanner: &Scanner) -> Self {
        Self::from_events_keeping(events, scanner, &[])
    }

    /// Like [`Trace::from_events`], but never drops the requests with these ids, as findings name them.
    pub fn from_events_keeping(
        events: &[impl Borrow<Event>],
        scanner: &Scanner,
        keep: &[u64],
    ) -> Self {
        let events = events.iter().map(Borrow::borrow);
        let entries = events.clone().filter(|event| starts_entry(event)).count();
        let middle = KEPT_FIRST..entries.saturating_sub(KEPT_LAST);
        let mut trace = Self::default();
        let mut position = 0;
        for event in events {
            let named =
                matches!(&event.kind, EventKind::Arrived(request) if keep.contains(&request.id.0));
            if starts_entry(event) && middle.contains(&position) && !named {
                trace.dropped += 1;
            } else {
                trace.apply(event, scanner);
            }
            position += usize::from(starts_entry(event));
        }
        trace
    }

    /// Redacts the first entries of `events`, as many as a trace holds, with none left out between.
    /// Also returns the `seq` of the first entry that did not fit.
    pub fn first_of(events: &[Event], scanner: &Scanner) -> (Self, Option<u64>) {
        let mut starts = events.iter().filter(|event| starts_entry(event));
        let rest = starts.nth(KEPT_FIRST + KEPT_LAST).map(|event| event.seq);
        let fits = |event: &&Event| !starts_entry(event) || rest.is_none_or(|seq| event.seq < seq);
        let events: Vec<_> = events.iter().filter(fits).collect();
        (Self::from_events(&events, scanner), rest)
    }

    /// Adds one event as it happens, and returns an entry once it is worth showing:
    /// a request when it is answered, and again if the answer is then lost.
    ///
    /// `scanner` must already know every secret that the event holds.
    pub fn record(&mut self, event: &Event, scanner: &Scanner) -> Option<&Entry> {
        if starts_entry(event) && self.entries.len() >= KEPT_FIRST + KEPT_LAST {
            self.entries.remove(KEPT_FIRST);
            self.dropped += 1;
        }
        self.apply(event, scanner);
        match &event.kind {
            EventKind::Replied { request, .. }
            | EventKind::Ended {
                request,
                delivered: false,
            } => {
                let mut newest_first = self.exchanges().rev();
                newest_first
                    .find(|(_, exchange)| exchange.id == request.0)
                    .map(|(entry, _)| entry)
            }
            EventKind::Arrived(_) => None,
            _ => self.entries.last().filter(|_| starts_entry(event)),
        }
    }

    fn apply(&mut self, event: &Event, scanner: &Scanner) {
        let kind = match &event.kind {
            EventKind::Arrived(request) => {
                EntryKind::Request(Box::new(Exchange::new(request, scanner)))
            }
            EventKind::HandshakeFailed { party, reason } => EntryKind::HandshakeFailed {
                party: (*party).into(),
                reason: field(reason, scanner),
            },
            EventKind::Changed(change) => EntryKind::Changed {
                change: field(change.to_string(), scanner),
            },
            EventKind::GrantsChanged { change, owner, .. } => EntryKind::Changed {
                change: field(format!("{change} for {owner}"), scanner),
            },
            EventKind::Slept { seconds, .. } => EntryKind::Changed {
                change: field(
                    format!(
                        "the machine slept for {}",
                        authstage_wire::seconds::words((*seconds).into())
                    ),
                    scanner,
                ),
            },
            EventKind::ProxyRefused { host } => EntryKind::Changed {
                change: field(
                    format!("the proxy refused a connection to `{host}`"),
                    scanner,
                ),
            },
            EventKind::Noted(words) => EntryKind::Changed {
                change: field(words, scanner),
            },
            EventKind::ClientKilled => EntryKind::ClientKilled,
            EventKind::BrowserOpened { url, visited } => EntryKind::BrowserOpened {
                url: field(url, scanner),
                visited: *visited,
            },
            EventKind::Callback { url, status, .. } => EntryKind::Callback {
                url: field(url, scanner),
                status: *status,
            },
            _ => {
                if let EventKind::Effect { request, effect } = &event.kind {
                    self.follow_tokens(*request, effect, scanner);
                }
                if let Some(exchange) =
                    continued_request(event).and_then(|id| self.exchange_mut(id))
                {
                    exchange.continue_with(event, scanner);
                }
                return;
            }
        };
        self.entries.push(Entry {
            seq: event.seq,
            at_us: event.at.as_micros() as u64,
            step: event.step,
            actor: event.actor.into(),
            kind,
        });
    }

    fn exchange_mut(&mut self, id: RequestId) -> Option<&mut Exchange> {
        self.entries
            .iter_mut()
            .rev()
            .find_map(|entry| match &mut entry.kind {
                EntryKind::Request(exchange) if exchange.id == id.0 => Some(&mut **exchange),
                _ => None,
            })
    }
}

impl Exchange {
    fn continue_with(&mut self, event: &Event, scanner: &Scanner) {
        match &event.kind {
            EventKind::FaultFired { description, .. } if self.faults.len() < MAX_REMARKS => {
                self.faults.push(field(description, scanner));
            }
            EventKind::Effect { effect, .. } => {
                match effect {
                    Effect::Issued { secret, .. } if self.issued.len() < MAX_REMARKS => {
                        self.issued.push(field(secret.to_string(), scanner))
                    }
                    Effect::Refused { error, .. } => self.refused = Some(field(error, scanner)),
                    _ => {}
                }
                if self.effects.len() < MAX_REMARKS {
                    (self.effects).extend(in_words(effect).map(|words| field(words, scanner)));
                }
            }
            EventKind::Replied { reply, .. } => {
                // A fault or a preset may have renamed the server's refusal, removed it or made one up.
                let is_altered = !self.faults.is_empty();
                if self.refused.is_some() || (is_altered && reply.status >= 400) {
                    let is_in_header = |error: &crate::Redacted| {
                        let mut values = reply.headers.values().filter_map(|it| it.to_str().ok());
                        values.any(|value| value.contains(error.as_str()))
                    };
                    let own = (self.refused.take()).filter(|own| !is_altered || is_in_header(own));
                    self.refused = error_in(&reply.body).map(|it| field(it, scanner)).or(own);
                }
                self.reply = Some(Reply {
                    seq: event.seq,
                    at_us: event.at.as_micros() as u64,
                    status: reply.status,
                    message: Message::new(&reply.headers, &reply.body, scanner),
                });
            }
            EventKind::Streamed { chunk, .. } => {
                if let Some(reply) = &mut self.reply {
                    reply.message.append(chunk, scanner);
                }
            }
            EventKind::Ended { delivered, .. } => self.delivered = Some(*delivered),
            _ => {}
        }
    }
}

/// The `error` of an OAuth reply, in JSON or as a form.
fn error_in(body: &[u8]) -> Option<String> {
    match serde_json::from_slice::<serde_json::Value>(body) {
        Ok(json) => json["error"].as_str().map(String::from),
        Err(_) => url::form_urlencoded::parse(body)
            .find_map(|(name, value)| (name == "error").then(|| value.into_owned())),
    }
}

fn starts_entry(event: &Event) -> bool {
    continued_request(event).is_none() && !matches!(event.kind, EventKind::Effect { .. })
}

/// The earlier request that `event` tells more about.
fn continued_request(event: &Event) -> Option<RequestId> {
    match event.kind {
        EventKind::FaultFired { request, .. }
        | EventKind::Replied { request, .. }
        | EventKind::Streamed { request, .. }
        | EventKind::Ended { request, .. } => Some(request),
        EventKind::Effect { request, .. } => request,
        _ => None,
    }
}

fn in_words(effect: &Effect) -> Option<String> {
    Some(match effect {
        Effect::Registered { client_id } => format!("registered client {client_id}"),
        Effect::Issued { secret, .. } => format!("issued ‹{secret}›"),
        Effect::Presented {
            standing: Standing::Valid,
            ..
        } => return None,
        Effect::Presented { secret, standing } => format!("‹{secret}› was already {standing}"),
        Effect::Retired { secret, standing } => format!("‹{secret}› is now {standing}"),
        Effect::GrantRevoked { reason, .. } => format!("revoked the whole grant: {reason}"),
        Effect::Refused { error, detail, .. } => format!("refused with {error}: {detail}"),
        Effect::Tolerated { deviation, detail } => format!("tolerated {deviation}: {detail}"),
        Effect::Negotiated { revision, .. } => format!("agreed on revision {revision}"),
        Effect::FloodRead { bytes } => {
            format!("the client read all {bytes} bytes of an endless reply")
        }
        Effect::ModelTurn(turn) => turn.to_string(),
        Effect::ToolRan { tool, .. } => format!("ran the tool {tool}"),
        _ => return None,
    })
}

impl From<Actor> for Role {
    fn from(actor: Actor) -> Self {
        match actor {
            Actor::Client => Self::Client,
            Actor::Browser => Self::Browser,
            Actor::Runner => Self::Runner,
        }
    }
}

impl From<Party> for Role {
    fn from(party: Party) -> Self {
        match party {
            Party::As => Self::As,
            Party::SecondAs => Self::SecondAs,
            Party::Resource => Self::Resource,
            Party::Stranger => Self::Stranger,
            Party::Model => Self::Model,
        }
    }
}
