//! Holds a client's requests between two steps that one process takes without being asked.

use authstage_wire::Request;
use tokio::sync::watch;

/// Knows the request that belongs to the next step.
pub type Cue = Box<dyn Fn(&Request) -> bool + Send + Sync>;

/// It holds the requests that match its cue and, once it is closed, all others.
#[derive(Default)]
pub struct Gate(watch::Sender<State>);

#[derive(Default)]
struct State {
    cue: Option<Cue>,
    is_cued: bool,
    is_closed: bool,
    /// A request that waits goes on at the next opening, even if the gate closes again at once.
    openings: u64,
}

impl Gate {
    pub fn open_until(&self, cue: Option<Cue>) {
        self.0.send_modify(|state| {
            *state = State {
                cue,
                openings: state.openings + 1,
                ..State::default()
            };
        });
    }

    pub async fn cued(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.is_cued).await;
    }

    pub fn close(&self) {
        self.0.send_modify(|state| state.is_closed = true);
    }

    pub fn is_closed(&self) -> bool {
        self.0.borrow().is_closed
    }

    /// Returns when the request may go on.
    pub async fn pass(&self, request: &Request) {
        let mut held_at = None;
        self.0.send_if_modified(|state| {
            let is_cue = state.cue.as_ref().is_some_and(|cue| cue(request));
            state.is_cued |= is_cue;
            held_at = (is_cue || state.is_closed).then_some(state.openings);
            is_cue
        });
        if let Some(openings) = held_at {
            let _ = self
                .0
                .subscribe()
                .wait_for(|it| it.openings > openings)
                .await;
        }
    }
}
