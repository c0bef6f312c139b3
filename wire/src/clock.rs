//! The servers' clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// Runs with real time, and can be moved forward by hand. Clones share one time.
#[derive(Debug, Clone)]
pub struct Clock {
    started: Instant,
    advanced_ms: Arc<AtomicU64>,
    /// The part of all advances that the date has moved by too.
    slept_seconds: Arc<AtomicU64>,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            advanced_ms: Arc::default(),
            slept_seconds: Arc::default(),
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

    /// Moves the clock and the date forward, for a client whose own clock is moved as far.
    pub fn sleep(&self, seconds: u32) {
        self.advance(Duration::from_secs(seconds.into()));
        self.slept_seconds
            .fetch_add(seconds.into(), Ordering::SeqCst);
    }

    /// How far the date is ahead of the real one.
    pub fn slept(&self) -> Duration {
        Duration::from_secs(self.slept_seconds.load(Ordering::SeqCst))
    }

    /// By how many seconds the date of a client whose clock is `skew` seconds fast leads the real one.
    pub fn offset_of_client(&self, skew: i32) -> i64 {
        self.slept().as_secs() as i64 + i64::from(skew)
    }

    /// The date that the servers tell.
    pub fn date(&self) -> SystemTime {
        SystemTime::now() + self.slept()
    }

    /// The same, as a JWT has it.
    pub fn unix_seconds(&self) -> u64 {
        self.date()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs()
    }

    /// Takes back every advance. Only for servers that have forgotten all that they issued.
    pub fn rewind(&self) {
        self.advanced_ms.store(0, Ordering::SeqCst);
        self.slept_seconds.store(0, Ordering::SeqCst);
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
