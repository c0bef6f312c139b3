//! The stand-in browser. It visits only the stage and loopback, and records the rest.

mod printed;
mod sockets;
mod visit;

use std::net::IpAddr;
use std::sync::Arc;

use authstage_scenarios::BrowserMode;
use authstage_wire::{Actor, EventKind};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::stage::Stage;
pub use printed::PrintedUrl;
use visit::Visit;

/// With this many visits under way, another is recorded and not made.
const MAX_VISITS: usize = 200;

/// What the browser saw during one step.
#[derive(Debug, Clone, Default)]
pub struct Browsing {
    pub opened: usize,
    /// The URL was taken from the client's output, because no opener was run.
    pub from_output: bool,
    /// Whether the browser got as far as the special thing that its mode does.
    pub mode_applied: bool,
    /// The port of the last callback.
    pub callback_port: Option<u16>,
    pub callback_reached: bool,
    /// Where the callback listened, if that was inspected and could be seen.
    pub listeners: Option<Vec<IpAddr>>,
}

pub struct Browser {
    stage: Stage,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    mode: BrowserMode,
    seen: Browsing,
    visits: JoinSet<()>,
    step_over: CancellationToken,
    has_opener: bool,
    /// Authorization URLs taken from output, which a late opener must not visit again.
    from_output: Vec<Url>,
}

impl Browser {
    pub fn new(stage: Stage) -> Arc<Self> {
        Arc::new(Self {
            stage,
            state: Mutex::default(),
        })
    }

    pub fn set_mode(&self, mode: BrowserMode) {
        self.state.lock().mode = mode;
    }

    /// Takes a URL from an opener, and returns at once.
    pub fn open(self: &Arc<Self>, url: &str) {
        self.state.lock().has_opener = true;
        self.start_visit(url, false);
    }

    /// Takes a URL that the client printed, as a user would if no browser opened.
    pub fn open_printed(self: &Arc<Self>, url: Url) {
        let mut state = self.state.lock();
        if state.has_opener || state.from_output.contains(&url) {
            return;
        }
        state.seen.from_output = true;
        state.from_output.push(url.clone());
        drop(state);
        self.start_visit(url.as_str(), true);
    }

    /// Whether the client has ever run an opener.
    pub fn has_opener(&self) -> bool {
        self.state.lock().has_opener
    }

    /// What it has seen so far in this step.
    pub fn seen(&self) -> Browsing {
        self.state.lock().seen.clone()
    }

    /// Stops trying callbacks, waits for those under way, and starts afresh.
    pub async fn end_step(&self) -> Browsing {
        let visits = {
            let mut state = self.state.lock();
            std::mem::take(&mut state.step_over).cancel();
            state.mode = BrowserMode::Follow;
            std::mem::take(&mut state.visits)
        };
        visits.join_all().await;
        std::mem::take(&mut self.state.lock().seen)
    }

    fn start_visit(self: &Arc<Self>, text: &str, printed: bool) {
        let mut state = self.state.lock();
        while state.visits.try_join_next().is_some() {}
        let url = Url::parse(text)
            .ok()
            .filter(|url| self.may_visit(url) && state.visits.len() < MAX_VISITS);
        self.stage.journal().record(
            Actor::Client,
            EventKind::BrowserOpened {
                url: text.to_owned(),
                visited: url.is_some(),
            },
        );
        let Some(url) = url else { return };
        state.seen.opened += 1;
        if state.mode == BrowserMode::Abandon {
            state.seen.mode_applied = true;
            return;
        }
        let visit = Visit {
            browser: self.clone(),
            mode: state.mode,
            step_over: state.step_over.clone(),
            printed,
        };
        state.visits.spawn(visit.make(url));
    }

    fn may_visit(&self, url: &Url) -> bool {
        self.stage.owns(url) || (authstage_wire::is_loopback(url) && url.scheme() == "http")
    }

    fn note(&self, change: impl FnOnce(&mut Browsing)) {
        change(&mut self.state.lock().seen);
    }
}
