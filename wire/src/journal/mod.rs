//! The record of everything that happened on a stage.

mod effect;
mod event;
mod exchange;
mod request;
mod size;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::broadcast;

pub use effect::{Deviation, Effect, GrantId, ModelTurn, Standing};
pub use event::{Actor, Endpoint, Event, EventKind, Party, RequestId};
pub use exchange::Exchange;
pub use request::{Reply, Request, Sender};
pub use size::RECORDED_BODY_LIMIT;

/// The first events are never dropped: under a flood, they hold the login that led to it.
const FIRST: Budget = Budget {
    events: 10_000,
    bytes: 8 << 20,
};
const LATEST: Budget = Budget {
    events: 20_000,
    bytes: 16 << 20,
};
/// More than a real client's start, login and call take.
const OF_STEP: Budget = Budget {
    events: 100,
    bytes: 96 << 10,
};
const LONG_BODY_BYTES: usize = 16 << 20;
const FOLLOWER_BACKLOG: usize = 1024;

struct Budget {
    events: usize,
    bytes: usize,
}

/// A bounded stream of events. When it is full, it drops from the middle. Clones share one stream.
#[derive(Clone)]
pub struct Journal(Arc<Shared>);

struct Shared {
    started: Instant,
    request_ids: AtomicU64,
    pages: Mutex<Pages>,
}

#[derive(Default)]
struct Pages {
    first: Vec<Event>,
    first_bytes: usize,
    first_is_full: bool,
    latest: VecDeque<(Event, usize)>,
    latest_bytes: usize,
    /// How many times [`OF_STEP`] is added to [`LATEST`].
    steps: usize,
    long_bodies: BTreeMap<RequestId, Bytes>,
    next_seq: u64,
    step: Option<usize>,
    dropped: u64,
    requests: u64,
    followers: Option<broadcast::Sender<Event>>,
}

/// Where an event fell in the journal.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub seq: u64,
    pub at: Duration,
    pub step: Option<usize>,
}

impl Default for Journal {
    fn default() -> Self {
        Self(Arc::new(Shared {
            started: Instant::now(),
            request_ids: AtomicU64::new(1),
            pages: Mutex::default(),
        }))
    }
}

impl Journal {
    /// Sets the step that later events belong to.
    pub fn set_step(&self, step: Option<usize>) {
        self.0.pages.lock().step = step;
    }

    /// Keeps more events, so that a long scenario does not fill it.
    pub fn make_room_for(&self, steps: usize) {
        self.0.pages.lock().steps = steps;
    }

    /// The `seq` of each event that was dropped.
    pub fn gap(&self) -> Range<u64> {
        let pages = self.0.pages.lock();
        let end = pages.latest.front().map_or(0, |(event, _)| event.seq);
        end - pages.dropped..end
    }

    /// Adds an event. Bodies are cut to [`RECORDED_BODY_LIMIT`].
    pub fn record(&self, actor: Actor, kind: EventKind) {
        self.stamp(actor, kind);
    }

    pub(crate) fn stamp(&self, actor: Actor, kind: EventKind) -> Stamp {
        if let EventKind::Arrived(request) = &kind
            && request.body.len() >= RECORDED_BODY_LIMIT
        {
            self.0.pages.lock().keep_long_body(request);
        }
        let kind = size::capped(kind);
        let bytes = size::weight(&kind);
        let mut pages = self.0.pages.lock();
        let (seq, at, step) = (pages.next_seq, self.elapsed(), pages.step);
        pages.next_seq += 1;
        pages.requests += u64::from(matches!(kind, EventKind::Arrived(_)));
        let event = Event {
            seq,
            at,
            step,
            actor,
            kind,
        };
        if let Some(followers) = &pages.followers
            && followers.send(event.clone()).is_err()
        {
            pages.followers = None;
        }
        let evicted = pages.keep(event, bytes);
        // Freeing a request is slow enough to do outside the lock.
        drop(pages);
        drop(evicted);
        Stamp { seq, at, step }
    }

    /// Every event that is still kept, in order.
    pub fn events(&self) -> Vec<Event> {
        self.events_from(0)
    }

    /// The kept events whose `seq` is at least this.
    pub fn events_from(&self, seq: u64) -> Vec<Event> {
        self.page(seq, usize::MAX)
    }

    /// The first `limit` of [`events_from`](Self::events_from), at a cost that depends only on `limit`.
    pub fn page(&self, seq: u64, limit: usize) -> Vec<Event> {
        let pages = self.0.pages.lock();
        let first = &pages.first[pages.first.partition_point(|event| event.seq < seq)..];
        let skipped = pages.latest.partition_point(|(event, _)| event.seq < seq);
        let latest = pages.latest.range(skipped..).map(|(event, _)| event);
        first.iter().chain(latest).take(limit).cloned().collect()
    }

    /// The whole bodies of the latest requests that reached [`RECORDED_BODY_LIMIT`].
    pub fn long_bodies(&self) -> BTreeMap<RequestId, Bytes> {
        self.0.pages.lock().long_bodies.clone()
    }

    /// The kept requests, each with what became of it.
    pub fn exchanges(&self) -> Vec<Exchange> {
        Exchange::collect(&self.events())
    }

    /// Follows events from now on. A follower that falls far behind is told how many it missed.
    pub fn subscribe(&self) -> broadcast::Receiver<Event> {
        let mut pages = self.0.pages.lock();
        let new = || broadcast::Sender::new(FOLLOWER_BACKLOG);
        pages.followers.get_or_insert_with(new).subscribe()
    }

    /// Forgets every event and both counts. Sequence numbers go on rising.
    pub fn clear(&self) {
        let mut pages = self.0.pages.lock();
        *pages = Pages {
            next_seq: pages.next_seq,
            step: pages.step,
            followers: pages.followers.take(),
            ..Pages::default()
        };
    }

    /// The `seq` that the next event will have.
    pub fn next_seq(&self) -> u64 {
        self.0.pages.lock().next_seq
    }

    /// How many events were dropped to stay within bounds.
    pub fn dropped(&self) -> u64 {
        self.0.pages.lock().dropped
    }

    /// How many requests have arrived, dropped ones included.
    pub fn requests(&self) -> u64 {
        self.0.pages.lock().requests
    }

    /// Real time since the journal began.
    pub fn elapsed(&self) -> Duration {
        self.0.started.elapsed()
    }

    pub(crate) fn next_request_id(&self) -> RequestId {
        RequestId(self.0.request_ids.fetch_add(1, Ordering::Relaxed))
    }
}

impl Pages {
    fn keep_long_body(&mut self, request: &Request) {
        self.long_bodies.insert(request.id, request.body.clone());
        while self.long_bodies.values().map(Bytes::len).sum::<usize>() > LONG_BODY_BYTES {
            self.long_bodies.pop_first();
        }
    }

    /// Stores an event, and returns the last one that had to make room.
    fn keep(&mut self, event: Event, bytes: usize) -> Option<Event> {
        self.first_is_full |=
            self.first.len() == FIRST.events || self.first_bytes + bytes > FIRST.bytes;
        if !self.first_is_full {
            self.first_bytes += bytes;
            self.first.push(event);
            return None;
        }
        let mut evicted = None;
        let room = Budget {
            events: LATEST.events + self.steps * OF_STEP.events,
            bytes: LATEST.bytes + self.steps * OF_STEP.bytes,
        };
        while (self.latest.len() >= room.events || self.latest_bytes + bytes > room.bytes)
            && let Some((oldest, freed)) = self.latest.pop_front()
        {
            self.latest_bytes -= freed;
            self.dropped += 1;
            evicted = Some(oldest);
        }
        self.latest_bytes += bytes;
        self.latest.push_back((event, bytes));
        evicted
    }
}
