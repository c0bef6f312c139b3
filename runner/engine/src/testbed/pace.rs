//! How fast one client is, as far as its healthy steps have shown.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::testbed::waiting::{Clocks, DEFAULT_PATIENCE, patience};

/// Bounds on how long to wait for a request that may never come.
const SHORT_WAIT: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(3));

#[derive(Default)]
pub struct Pace {
    /// Pauses do not count: callers that pause alike still arrive together.
    slowest_step: Mutex<Duration>,
    longest_pause: Mutex<Duration>,
    /// All the time that the client has had the use of.
    elapsed: watch::Sender<Duration>,
    /// How long it has been quiet, in the stretch of work at hand.
    quiet: watch::Sender<Duration>,
    /// How long that stretch lets it be.
    patience: Mutex<Option<Duration>>,
    /// True once a wait has run out that a longer pause would have made longer.
    ran_out: AtomicBool,
}

impl Pace {
    pub fn note_healthy(&self, clocks: &Clocks) {
        let mut slowest = self.slowest_step.lock();
        *slowest = clocks.at_work.max(*slowest);
        self.note_pause(clocks.longest_quiet);
    }

    pub fn note_pause(&self, pause: Duration) {
        let mut longest = self.longest_pause.lock();
        *longest = pause.max(*longest);
    }

    pub fn longest_pause(&self) -> Duration {
        *self.longest_pause.lock()
    }

    /// How long to bear with this client's silence where no step says.
    pub fn default_patience(&self) -> Duration {
        patience(DEFAULT_PATIENCE, self.longest_pause())
    }

    /// How much of its time to give this client for a request that it may never send.
    pub fn short_wait(&self) -> Duration {
        (*self.slowest_step.lock()).clamp(SHORT_WAIT.0, SHORT_WAIT.1)
    }

    pub fn begin(&self, patience: Option<Duration>) {
        *self.patience.lock() = patience;
    }

    /// How long to wait for work that the client may still be doing after its reply. It ends before
    /// the step's patience does, which would say that the client had kept the user waiting.
    pub fn wait_after_reply(&self) -> Duration {
        let patience = *self.patience.lock();
        patience.map_or(4 * self.default_patience(), |it| it.mul_f64(0.9))
    }

    /// Returns when the client has done nothing for this long.
    pub async fn until_quiet(&self, time: Duration) {
        let mut quiet = self.quiet.subscribe();
        let _ = quiet.changed().await;
        let _ = quiet.wait_for(|now| *now >= time).await;
        self.note_ran_out(time >= DEFAULT_PATIENCE);
    }

    pub fn pass(&self, time: Duration, quiet: Duration) {
        self.note_ran_out(quiet >= self.wait_after_reply());
        self.quiet.send_replace(quiet);
        self.elapsed.send_modify(|elapsed| *elapsed += time);
    }

    pub fn elapsed(&self) -> Duration {
        *self.elapsed.borrow()
    }

    /// Returns when the client has had the use of this much more time.
    pub async fn after(&self, time: Duration) {
        let end = self.elapsed() + time;
        let _ = self.elapsed.subscribe().wait_for(|now| *now >= end).await;
        self.note_ran_out(time >= DEFAULT_PATIENCE);
    }

    /// Whether the client might have been waited for longer, had it been known to pause.
    pub fn ran_out_of_patience(&self) -> bool {
        self.ran_out.load(Ordering::Relaxed)
    }

    fn note_ran_out(&self, has_run_out: bool) {
        self.ran_out.fetch_or(has_run_out, Ordering::Relaxed);
    }
}
