//! Watches a client at work, and keeps the clocks that `waiting` decides by.

use std::time::{Duration, Instant};

use authstage_judge::awaits_user;
use authstage_judge::record::{ArmedFault, Stop};

use crate::browser::PrintedUrl;
use crate::machine::slot::Slot;
use crate::testbed::Testbed;
use crate::testbed::debugger::Debugger;
use crate::testbed::waiting::{Clocks, Limits, Tick};

const TICK: Duration = Duration::from_millis(20);
/// Past this, the engine itself was kept from a core, and the stage may be sitting on a request.
const LONGEST_TICK: Duration = Duration::from_millis(50);
/// After this much quiet, another scenario may have the job slot.
const IDLE: Duration = Duration::from_millis(100);

pub struct Watchdog<'a> {
    pub clocks: Clocks,
    bed: &'a Testbed,
    slot: &'a Slot,
    limits: Limits,
    requests_before: u64,
    first_seq: u64,
    last_seq: u64,
    last_tick: Instant,
    /// The client's CPU time at the last tick, if it was read then.
    last_cpu: Option<Duration>,
    /// For how much of the client's time a request has been held for one that may never come.
    gathering_for: Duration,
    printed: PrintedUrl,
}

impl<'a> Watchdog<'a> {
    pub fn start(bed: &'a Testbed, slot: &'a Slot, limits: Limits) -> Self {
        let journal = bed.stage.journal();
        bed.pace.begin(limits.patience);
        Self {
            clocks: Clocks::default(),
            bed,
            slot,
            limits,
            requests_before: journal.requests(),
            first_seq: journal.next_seq(),
            last_seq: journal.next_seq(),
            last_tick: Instant::now(),
            last_cpu: None,
            gathering_for: Duration::ZERO,
            printed: PrintedUrl::default(),
        }
    }

    /// Returns only when it is time to give up on a client that is meant to meet `faults`.
    pub async fn give_up(&mut self, faults: &[ArmedFault]) -> Stop {
        // Only a client that has fallen quiet needs asking about, and only once after each event.
        let mut is_user_awaited = None;
        loop {
            self.tick().await;
            if self.clocks.quiet <= IDLE {
                is_user_awaited = None;
            } else if is_user_awaited.is_none() {
                let events = self.bed.stage.journal().events_from(self.first_seq);
                is_user_awaited = Some(awaits_user(events.iter()));
            }
            let has_fired =
                |it: &ArmedFault| it.fault.optional || self.bed.stage.faults().fired(it.id) > 0;
            let has_met_trouble = self.browser_has_acted() && faults.iter().all(has_fired);
            let storm = self.saw_storm().then_some(Stop::Storm);
            let is_user_awaited = is_user_awaited == Some(true);
            let stop = (self.limits).stop(&self.clocks, has_met_trouble, is_user_awaited);
            match (storm.or(stop), &self.bed.debugger) {
                (Some(stop @ (Stop::TimedOut(_) | Stop::OutOfPatience)), Some(debugger)) => {
                    return self.leave_to(debugger, stop).await;
                }
                (Some(stop), _) => return stop,
                (None, _) => {}
            }
        }
    }

    /// Goes on watching until the user gives up, since a silent client may be at a breakpoint.
    async fn leave_to(&mut self, debugger: &Debugger, stop: Stop) -> Stop {
        debugger.remark(
            self.bed,
            "without --debug the step would end now; Ctrl-\\ ends it",
        );
        let mut told = std::pin::pin!(debugger.give_up.notified());
        while !self.saw_storm() {
            tokio::select! {
                () = &mut told => return stop,
                _ = self.tick() => {}
            }
        }
        Stop::Storm
    }

    /// Watches a client that has no task, until it is quiet or `is_enough` of what it has sent.
    pub async fn until_quiet(&mut self, is_enough: impl Fn() -> bool) {
        let (patience, timeout) = (
            self.limits.patience.unwrap_or_default(),
            self.limits.timeout,
        );
        while self.clocks.quiet <= patience && self.clocks.own < timeout && !self.saw_storm() {
            if self.tick().await.had_event && is_enough() {
                return;
            }
        }
    }

    /// Watches it for a time by the wall clock, which is the one that its own timers go by.
    pub async fn during(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while Instant::now() < end && !self.saw_storm() {
            self.tick().await;
        }
    }

    /// A storm may be over between two ticks.
    pub fn saw_storm(&self) -> bool {
        (self.limits).is_storm(self.bed.stage.journal().requests() - self.requests_before)
    }

    async fn tick(&mut self) -> Tick {
        tokio::time::sleep(TICK).await;
        let (bed, faults) = (self.bed, self.bed.stage.faults());
        bed.programs.observer.sample_arguments();
        self.printed
            .follow(&bed.browser, bed.processes(), self.first_seq);
        let activity = tokio::task::block_in_place(|| bed.programs.observer.activity());
        let (holds, seq) = (faults.holds(), bed.stage.journal().next_seq());
        let took = std::mem::replace(&mut self.last_tick, Instant::now()).elapsed();
        let cpu_before = self.last_cpu.replace(activity.cpu).unwrap_or(activity.cpu);
        let tick = Tick {
            length: took.min(LONGEST_TICK),
            late: took.saturating_sub(LONGEST_TICK),
            had_event: std::mem::replace(&mut self.last_seq, seq) != seq,
            is_owed: holds.timed + holds.gathering > 0,
            is_runnable: activity.is_runnable,
            is_halted: activity.is_halted,
            cpu: activity.cpu.saturating_sub(cpu_before),
        };
        self.clocks.advance(tick);
        bed.pace.pass(tick.usable(), self.clocks.quiet);
        self.gathering_for = match holds.gathering {
            0 => Duration::ZERO,
            _ if tick.is_halted => self.gathering_for,
            _ => self.gathering_for + tick.usable(),
        };
        // A correct client may take turns, and never send the request that the others are held for.
        if self.gathering_for >= bed.pace.short_wait() {
            faults.end_gatherings();
            self.gathering_for = Duration::ZERO;
        }
        if self.clocks.quiet > IDLE || (holds.timed > 0 && !tick.is_runnable) {
            self.slot.lend();
        }
        tick
    }

    fn browser_has_acted(&self) -> bool {
        !self.limits.browser.acts() || self.bed.browser.seen().mode_applied
    }
}
