//! Switchable habits: unusual but legal ways to behave, which no scenario may take for a bug.
//!
//! The settings carry them to the places where they act.

pub mod cipher;
mod habit;

use std::time::Duration;

pub use habit::{CONTRADICTIONS, Habit, habits};

/// The one revision of `only-2025-03-26`.
pub const OLD_REVISION: &str = "2025-03-26";
/// The port of `fixed-port`, unless the settings name one.
pub const USUAL_PORT: u16 = 28417;

const PAUSE: Duration = Duration::from_secs(4);
const SLOW: [Habit; 4] = [
    Habit::SlowStart,
    Habit::SlowToken,
    Habit::SlowRefresh,
    Habit::SlowExit,
];

/// The habits that are on, a bit for each.
#[derive(Debug, Clone, Copy, Default)]
pub struct Habits(u32);

impl FromIterator<Habit> for Habits {
    fn from_iter<T: IntoIterator<Item = Habit>>(habits: T) -> Self {
        Self(
            habits
                .into_iter()
                .fold(0, |bits, habit| bits | (1 << habit as u32)),
        )
    }
}

impl Habits {
    pub fn has(self, habit: Habit) -> bool {
        self.0 & (1 << habit as u32) != 0
    }

    /// Pauses if `habit` is on.
    pub async fn pause(self, habit: Habit) {
        if self.has(habit) {
            #[cfg(not(test))]
            tokio::time::sleep(PAUSE).await;
            #[cfg(test)]
            crate::tests::pauses::hold(habit).await;
        }
    }

    /// Runs the process's `work`, between the pauses of `slow-start` and `slow-exit`.
    pub async fn around_process<T>(self, work: impl Future<Output = T>) -> T {
        self.pause(Habit::SlowStart).await;
        let outcome = work.await;
        self.pause(Habit::SlowExit).await;
        outcome
    }

    /// What to add to a wait that may span this client's own pauses. Each counts twice, since a
    /// token request may be repeated with a nonce.
    pub fn pause_allowance(self) -> Duration {
        SLOW.iter()
            .filter(|habit| self.has(**habit))
            .map(|_| PAUSE * 2)
            .sum()
    }
}
