//! The seams between the wire, the fakes behind it and whoever watches it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::RwLock;
use tokio::sync::watch;

use crate::{
    Actor, Change, Clock, Deviation, Effect, Endpoint, EventKind, Faults, GrantId, Journal, Ledger,
    Party, Request, RequestId, Response, Sender, random_text,
};

/// A time limit that is never reached, and that can still be added to the time.
pub const NO_LIMIT: Duration = Duration::from_secs(365 * 86_400);

/// A request that has this header, set to [`browser_key`], is the browser's. It is not recorded.
pub const BROWSER_HEADER: &str = "x-authstage-browser";

/// No fault matches a request of the browser's that also has this header.
pub const SECOND_TRY: &str = "x-authstage-second-try";

/// The value of [`BROWSER_HEADER`] in this process.
pub fn browser_key() -> &'static str {
    static KEY: LazyLock<String> = LazyLock::new(|| random_text(32));
    &KEY
}

/// A fake server. It records what it does, and never judges.
pub trait Server: Send + Sync + 'static {
    /// Each path that is served, and what it is. Of two entries for one path the first counts, and
    /// a request for any other path comes to [`serve`](Self::serve) as the [`fallback`](Self::fallback).
    fn routes(&self) -> Vec<(String, Endpoint)>;

    /// Whose endpoint this is, on an origin that serves more than one party.
    fn party(&self, _endpoint: Endpoint) -> Option<Party> {
        None
    }

    /// What a request is for if no route has its path.
    fn fallback(&self) -> Endpoint {
        Endpoint::Unknown
    }

    /// Keeps a request waiting until it can be served.
    fn prepare<'a>(&'a self, _request: &'a Request) -> Option<BoxFuture<'a, ()>> {
        None
    }

    /// Does the work that a request asks for.
    fn serve(&self, request: &Request, notes: &mut Notes) -> Response;

    /// Makes a change of state, if it is one that concerns this server.
    fn apply(&self, _change: Change, _notes: &mut Notes) {}

    /// The WWW-Authenticate values for a scripted 401 that gives none.
    fn challenges(&self, _request: &Request) -> Vec<String> {
        Vec::new()
    }
}

/// Whoever runs the client.
pub trait Observer: Send + Sync {
    /// Runs for each request of the client's, before it is recorded and before faults are matched.
    /// It may keep the request waiting, set the step, arm faults and apply changes.
    fn admit<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, ()>;

    /// Kills the client, for a `kill` fault, and records [`EventKind::ClientKilled`].
    fn kill_client(&self) -> BoxFuture<'_, ()>;

    /// The client's process that has a connection from the local port `from` to the port `to`.
    fn sender(&self, _from: u16, _to: u16) -> Option<Sender> {
        None
    }

    /// Whether the client is running, or waiting for a core.
    fn is_at_work(&self) -> bool {
        false
    }

    /// The longest that the client has been seen to pause while all was well.
    fn longest_pause(&self) -> Duration {
        Duration::ZERO
    }
}

/// Where a server writes down what it does, for one request or one change.
pub struct Notes {
    journal: Journal,
    actor: Actor,
    request: Option<RequestId>,
    pub(crate) effects: Vec<Effect>,
    user: Option<String>,
}

impl Notes {
    /// Notes that go to `journal` under this actor and request.
    pub fn new(journal: &Journal, actor: Actor, request: Option<RequestId>) -> Self {
        Self {
            journal: journal.clone(),
            actor,
            request,
            effects: Vec::new(),
            user: None,
        }
    }

    /// Says whose token the request has, if that user has a name.
    pub fn act_for(&mut self, user: Option<String>) {
        self.user = user;
    }

    /// The user that [`act_for`](Self::act_for) named.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// Records an effect at once, so that the journal has effects in the order that they happened.
    pub fn effect(&mut self, effect: Effect) {
        let request = self.request;
        self.effects.push(effect.clone());
        self.journal
            .record(self.actor, EventKind::Effect { request, effect });
    }

    /// Records a deviation that the server lets pass.
    pub fn tolerate(&mut self, deviation: Deviation, detail: impl Into<String>) {
        let detail = detail.into();
        self.effect(Effect::Tolerated { deviation, detail });
    }

    /// Records that the request is turned down.
    pub fn refuse(&mut self, error: &str, detail: &str) {
        self.effect(Effect::Refused {
            error: error.to_owned(),
            detail: detail.to_owned(),
            missing_scope: None,
        });
    }
}

/// What the servers of one stage share. Clones are the same wire.
#[derive(Clone, Default)]
pub struct Wire(Arc<Shared>);

#[derive(Default)]
struct Shared {
    journal: Journal,
    ledger: Ledger,
    clock: Clock,
    faults: Faults,
    grants: AtomicU32,
    hang_ups: watch::Sender<()>,
    is_patient: AtomicBool,
    servers: RwLock<Vec<Weak<dyn Server>>>,
    observer: RwLock<Option<Arc<dyn Observer>>>,
}

impl Wire {
    /// The record of everything that happened.
    pub fn journal(&self) -> &Journal {
        &self.0.journal
    }

    /// Every secret so far.
    pub fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    /// The servers' clock.
    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// The armed faults.
    pub fn faults(&self) -> &Faults {
        &self.0.faults
    }

    /// Numbers a grant. Two authorization servers on one wire never use the same number.
    pub fn next_grant_id(&self) -> GrantId {
        GrantId(self.0.grants.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Closes every connection. The ports stay open.
    pub fn hang_up(&self) {
        self.0.hang_ups.send_replace(());
    }

    pub(crate) fn hang_ups(&self) -> watch::Receiver<()> {
        self.0.hang_ups.subscribe()
    }

    /// Lifts the time limits of connections, for a client that may stop at a breakpoint.
    pub fn be_patient(&self) {
        self.0.is_patient.store(true, Ordering::Relaxed);
    }

    /// A time limit as it now stands.
    pub(crate) fn limit(&self, usual: Duration) -> Duration {
        match self.0.is_patient.load(Ordering::Relaxed) {
            true => NO_LIMIT,
            false => usual,
        }
    }

    /// Sets or removes the observer.
    pub fn set_observer(&self, observer: Option<Arc<dyn Observer>>) {
        // The old one is dropped after the lock is let go, since it may own the stage.
        let _old = std::mem::replace(&mut *self.0.observer.write(), observer);
    }

    pub(crate) fn observer(&self) -> Option<Arc<dyn Observer>> {
        self.0.observer.read().clone()
    }

    /// Whether the client is known to be at work, or to be owed a reply that a fault holds back.
    pub fn is_client_busy(&self) -> bool {
        let holds = self.faults().holds();
        holds.timed + holds.gathering > 0 || self.observer().is_some_and(|it| it.is_at_work())
    }

    /// How long the client is known to pause at most.
    pub fn client_pause(&self) -> Duration {
        self.observer()
            .map(|it| it.longest_pause())
            .unwrap_or_default()
    }

    /// Gives `{{name}}` a value in the strings of faults that are armed from now on.
    pub fn set_placeholder(&self, name: &str, value: &str) {
        self.faults().set_placeholder(name, value);
    }

    /// Every placeholder that has been set.
    pub fn placeholders(&self) -> BTreeMap<String, String> {
        self.faults().placeholders().0
    }

    /// Changes the state of every server, and records that.
    pub fn apply(&self, change: Change) {
        self.journal()
            .record(Actor::Runner, EventKind::Changed(change));
        let mut notes = Notes::new(self.journal(), Actor::Runner, None);
        let servers = self.0.servers.read().clone();
        for server in servers.iter().filter_map(Weak::upgrade) {
            server.apply(change, &mut notes);
        }
    }

    pub(crate) fn attach(&self, server: &Arc<dyn Server>) {
        self.0.servers.write().push(Arc::downgrade(server));
    }
}
