//! The servers' clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// Runs with real time, and can be moved forward by hand. Clones share one time.
#[derive(Debug, Clone)]
pub struct Clock {
    started: Instant,
    advanced_ms: Arc<AtomicU64>,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            advanced_ms: Arc::default(),
        }
    }
}

impl Clock {
    /// The time since the clock was made, with every advance.
    pub fn now(&self) -> Duration {
        self.started.elapsed() + self.advanced()
    }

    /// Moves the clock forward. The client's own clock stays where it is.
    pub fn advance(&self, by: Duration) {
        let by = u64::try_from(by.as_millis()).unwrap_or(u64::MAX);
        self.advanced_ms
            .update(Ordering::SeqCst, Ordering::SeqCst, |ms| {
                ms.saturating_add(by)
            });
    }

    /// Takes back every advance. Only for servers that have forgotten all that they issued.
    pub fn rewind(&self) {
        self.advanced_ms.store(0, Ordering::SeqCst);
    }

    /// How far the clock has been moved.
    pub fn advanced(&self) -> Duration {
        Duration::from_millis(self.advanced_ms.load(Ordering::SeqCst))
    }

    /// What the clock will read after `seconds`.
    pub fn after(&self, seconds: u64) -> Duration {
        self.now().saturating_add(Duration::from_secs(seconds))
    }
}
