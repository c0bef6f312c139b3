//! Watches a step while the client works, and says when to stop waiting.

use std::time::{Duration, Instant};

use authstage_scenarios::{BrowserMode, Step};

use super::rig::Rig;
use crate::browser::PrintedUrl;
use crate::evidence::Stop;
use crate::slot::Slot;

const TICK: Duration = Duration::from_millis(20);
/// `client/request-storm` states this number.
const STORM_REQUESTS: u64 = 500;
/// After this much quiet behind a fault, the client is taken to be waiting, and not working.
const IDLE: Duration = Duration::from_millis(100);

pub(super) struct Watchdog<'a> {
    pub rig: &'a Rig,
    pub slot: &'a Slot,
    pub step: &'a Step,
    pub timeout: Duration,
    /// How long this client's slowest healthy step took.
    pub pace: Duration,
    /// Whether the step's faults have fired. None if it has none.
    pub faults_met: &'a (dyn Fn() -> Option<bool> + Sync),
    /// The journal's count of requests when the step began.
    pub requests_before: u64,
}

impl Watchdog<'_> {
    pub async fn bark(&self) -> Stop {
        let journal = self.rig.stage.journal();
        let started = Instant::now();
        let first_seq = journal.next_seq();
        let (mut last_seq, mut last_event) = (first_seq, started);
        let mut start_up = None;
        let mut printed = PrintedUrl::default();
        loop {
            tokio::time::sleep(TICK).await;
            self.rig.processes().sample_arguments(self.rig.wings.step());
            printed.follow(&self.rig.browser, self.rig.processes(), first_seq);
            if journal.next_seq() != last_seq {
                (last_seq, last_event) = (journal.next_seq(), Instant::now());
                start_up.get_or_insert(started.elapsed());
            }
            if self.is_storm() {
                return Stop::Storm;
            }
            if started.elapsed() >= self.timeout {
                return Stop::TimedOut(self.timeout);
            }
            let Some(start_up) = start_up.filter(|_| self.has_met_trouble()) else {
                continue;
            };
            if self.step.browser == BrowserMode::Abandon {
                return Stop::Abandoned;
            }
            let quiet = last_event.elapsed();
            let pace = self.pace.max(start_up);
            if quiet > IDLE.max(pace)
                && (self.step.patience.is_some() || (self.faults_met)().is_some())
            {
                self.slot.lend();
            }
            if self
                .step
                .patience
                .is_some_and(|seconds| quiet > Duration::from_secs_f64(seconds).max(2 * pace))
            {
                return Stop::OutOfPatience;
            }
        }
    }

    pub fn is_storm(&self) -> bool {
        let callers = u64::from(self.step.callers());
        self.rig.stage.journal().requests() - self.requests_before > STORM_REQUESTS * callers
    }

    fn has_met_trouble(&self) -> bool {
        let browser_has_acted = matches!(
            self.step.browser,
            BrowserMode::Follow | BrowserMode::BadThenGood
        ) || self.rig.browser.seen().mode_applied;
        browser_has_acted && (self.faults_met)() != Some(false)
    }
}
