//! When to stop waiting for a client. No verdict may rest on the wall clock or on the machine's load,
//! so two other clocks are kept: the client's own time, and how long it has been quiet.

use std::time::Duration;

use authstage_judge::record::Stop;
use authstage_scenarios::model::{BrowserMode, Goal, Level, Patience, Scenario, Terms};
use authstage_wire::Fault;

/// For each caller. `client/request-storm` states this number.
const STORM_REQUESTS: u64 = 500;
/// Between the round numbers that clients set their timers to.
pub const DEFAULT_PATIENCE: Duration = Duration::from_millis(2500);
/// Silence proves something only when it is this many times the client's longest healthy pause.
const PAUSES: u32 = 3;

/// What bounds one stretch of a client's work.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// In the client's own time.
    pub timeout: Duration,
    /// How long it may be quiet once it has met its trouble. None if it must end by itself.
    pub patience: Option<Duration>,
    /// True if the scenario states that patience. Otherwise silence ends the work before its timeout
    /// only while the client is waiting for its user, since it may be backing off before its next move.
    pub is_patience_stated: bool,
    pub browser: BrowserMode,
    pub callers: u32,
}

/// What went on during one tick.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tick {
    pub length: Duration,
    /// How much longer than that it really took, because the engine had no core.
    pub late: Duration,
    pub had_event: bool,
    /// The stage was holding a request that it will answer.
    pub is_owed: bool,
    /// A thread of the client was running, or waiting for a core.
    pub is_runnable: bool,
    /// A process of the client was stopped, which is no silence of its own.
    pub is_halted: bool,
    pub cpu: Duration,
}

/// The clocks of one stretch of work.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clocks {
    /// Wall time, less what the client spent waiting for the stage or for a core.
    pub own: Duration,
    /// Time since the last event in which the client was owed nothing and did nothing.
    pub quiet: Duration,
    pub longest_quiet: Duration,
    /// Own time in which it was not quiet.
    pub at_work: Duration,
    /// In own time.
    pub last_event: Option<Duration>,
    pub lost_to_load: Duration,
}

impl Tick {
    /// How much of it the client had the use of, or chose not to use.
    pub fn usable(&self) -> Duration {
        if self.is_runnable {
            self.cpu.min(self.length)
        } else {
            self.length
        }
    }
}

impl Clocks {
    pub fn advance(&mut self, tick: Tick) {
        self.lost_to_load += tick.late + (tick.length - tick.usable());
        if !tick.is_owed {
            self.own += tick.usable();
        }
        if tick.had_event {
            (self.quiet, self.last_event) = (Duration::ZERO, Some(self.own));
        } else if !tick.is_owed && !tick.is_runnable && !tick.is_halted {
            self.quiet += tick.length.saturating_sub(tick.cpu);
        }
        if !tick.is_owed && (tick.had_event || tick.is_runnable) {
            self.at_work += tick.usable();
        }
        self.longest_quiet = self.longest_quiet.max(self.quiet);
    }
}

/// How long to bear with silence, from a client whose longest healthy pause is `pause`.
pub fn patience(floor: Duration, pause: Duration) -> Duration {
    floor.max(PAUSES * pause)
}

impl Limits {
    pub fn plain(timeout: Duration) -> Self {
        Self {
            timeout,
            patience: None,
            is_patience_stated: false,
            browser: BrowserMode::Follow,
            callers: 1,
        }
    }

    pub fn of_task(terms: &Terms, scenario: &Scenario, timeout: Duration, pause: Duration) -> Self {
        // Giving up on a step that must succeed is an accusation. It is made by silence only where
        // that brings no error, and where no fault of the step can have made the client back off.
        let is_lenient = match &terms.goal {
            Goal::Success { rule, .. } => {
                let rule = rule.as_ref().and_then(|id| scenario.rule(id));
                terms.faults.is_empty() && rule.is_some_and(|rule| rule.level != Level::Error)
            }
            Goal::Failure { .. } | Goal::Any => true,
        };
        // A stalled client is owed a reply.
        let may_wait = is_lenient && !terms.faults.iter().chain(&scenario.faults).any(stalls);
        let floor = match terms.patience {
            Patience::Default => may_wait.then_some(DEFAULT_PATIENCE),
            Patience::AtLeast(seconds) => Some(Duration::from_secs_f64(seconds)),
            Patience::None => None,
        };
        Self {
            timeout: terms.timeout.map_or(timeout, Duration::from_secs_f64),
            patience: floor.map(|floor| patience(floor, pause)),
            is_patience_stated: terms.patience != Patience::Default,
            browser: terms.browser,
            callers: 1,
        }
    }

    pub fn is_storm(&self, requests: u64) -> bool {
        requests > STORM_REQUESTS * u64::from(self.callers)
    }

    /// `has_met_trouble`: the browser has done what its mode says, and no fault is still to fire.
    pub fn stop(&self, clocks: &Clocks, has_met_trouble: bool, awaits_user: bool) -> Option<Stop> {
        let last_event = clocks.last_event.unwrap_or_default();
        if clocks.own >= self.timeout {
            // Leave to wait is no leave to work for ever, so see which of the two this is.
            let Some(wait) = self.patience.filter(|_| last_event < self.timeout) else {
                return Some(Stop::TimedOut(self.timeout));
            };
            (clocks.own - last_event >= wait.min(self.timeout)).then_some(Stop::OutOfPatience)
        } else if clocks.last_event.is_none() || !has_met_trouble {
            None
        } else if self.browser == BrowserMode::Abandon {
            Some(Stop::Abandoned)
        } else {
            self.patience
                .filter(|wait| clocks.quiet > *wait && (self.is_patience_stated || awaits_user))
                .map(|_| Stop::OutOfPatience)
        }
    }
}

/// Whether a fault leaves a request without its whole reply until the client hangs up.
fn stalls(fault: &Fault) -> bool {
    let is_open_ended = |hold: &authstage_wire::Hold| {
        hold.ms.is_none() && hold.together.is_none() && hold.until.is_none()
    };
    fault.stream.is_some() || fault.hold.as_ref().is_some_and(is_open_ended)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const TIMEOUT: Duration = Duration::from_secs(30);
    const TIMED_OUT: Stop = Stop::TimedOut(TIMEOUT);

    /// A second of each: `e` an event, `.` idle, `o` owed a reply, `w` waiting for a core, `r` running.
    fn tick(letter: char) -> Tick {
        Tick {
            length: SECOND,
            had_event: letter == 'e',
            is_owed: letter == 'o',
            is_runnable: matches!(letter, 'w' | 'r'),
            cpu: if letter == 'r' {
                SECOND
            } else {
                Duration::ZERO
            },
            ..Tick::default()
        }
    }

    /// After how many seconds, and why, a client is given up that does `first` and then `repeated`.
    fn stop(limits: Limits, first: &str, repeated: &str) -> Option<(usize, Stop)> {
        let mut clocks = Clocks::default();
        let letters = first.chars().chain(repeated.chars().cycle()).take(200);
        (1..).zip(letters).find_map(|(second, letter)| {
            clocks.advance(tick(letter));
            Some((second, limits.stop(&clocks, true, true)?))
        })
    }

    fn limits(goal: Goal, patience: Patience, pause: u32) -> Limits {
        let terms = Terms {
            goal,
            patience,
            ..Terms::HEALTHY
        };
        Limits::of_task(&terms, &Scenario::default(), TIMEOUT, SECOND * pause)
    }

    fn may_fail() -> Limits {
        limits(Goal::Any, Patience::Default, 0)
    }

    #[test]
    fn silence_ends_a_step_that_may_fail_and_no_other() {
        assert_eq!(stop(may_fail(), "e", "."), Some((4, Stop::OutOfPatience)));
        let must_succeed = limits(Terms::HEALTHY.goal, Patience::Default, 0);
        assert_eq!(stop(must_succeed, "e", "."), Some((30, TIMED_OUT)));
        assert_eq!(
            stop(limits(Goal::Any, Patience::None, 0), "e", "."),
            Some((30, TIMED_OUT))
        );
    }

    #[test]
    fn a_client_that_awaits_no_user_is_waited_for_until_the_timeout() {
        let mut clocks = Clocks::default();
        clocks.advance(tick('e'));
        for _ in 2..30 {
            clocks.advance(tick('.'));
            assert_eq!(may_fail().stop(&clocks, true, false), None);
        }
        let stated = limits(Goal::Any, Patience::AtLeast(3.0), 0);
        assert_eq!(stated.stop(&clocks, true, false), Some(Stop::OutOfPatience));
        clocks.advance(tick('.'));
        let stop = may_fail().stop(&clocks, true, false);
        assert_eq!(stop, Some(Stop::OutOfPatience));
    }

    #[test]
    fn silence_may_bring_a_warning_but_no_error() {
        let patience = |rule: &str| {
            let goal = Goal::Success {
                rule: Some(rule.into()),
                if_waiting: None,
            };
            limits(goal, Patience::Default, 0).patience
        };
        assert_eq!(
            ["providers/login", "refresh/login-lost"].map(patience),
            [Some(DEFAULT_PATIENCE), None]
        );
    }

    #[test]
    fn a_stalled_client_has_only_the_patience_that_is_stated() {
        let faults = vec![Fault {
            stream: Some(authstage_wire::Stream::Stall),
            ..Fault::default()
        }];
        let stall = Scenario {
            faults,
            ..Scenario::default()
        };
        let with = |patience| {
            let terms = Terms {
                goal: Goal::Any,
                patience,
                ..Terms::HEALTHY
            };
            Limits::of_task(&terms, &stall, TIMEOUT, Duration::ZERO).patience
        };
        assert_eq!(
            (with(Patience::Default), with(Patience::AtLeast(6.0))),
            (None, Some(6 * SECOND))
        );
    }

    #[test]
    fn stated_patience_is_a_floor_under_three_healthy_pauses() {
        assert_eq!(
            limits(Goal::Any, Patience::AtLeast(2.0), 4).patience,
            Some(12 * SECOND)
        );
        assert_eq!(
            limits(Goal::Any, Patience::AtLeast(20.0), 4).patience,
            Some(20 * SECOND)
        );
    }

    #[test]
    fn a_client_that_is_owed_a_reply_or_a_core_is_not_quiet_and_loses_no_time() {
        for waiting in ["o", "w"] {
            assert_eq!(stop(may_fail(), "e", waiting), None);
        }
        assert_eq!(stop(may_fail(), "e", ".wo"), Some((8, Stop::OutOfPatience)));
    }

    #[test]
    fn a_client_that_spins_runs_out_of_time_however_crowded_the_machine() {
        assert_eq!(stop(Limits::plain(TIMEOUT), "", "r"), Some((30, TIMED_OUT)));
        assert_eq!(
            stop(Limits::plain(TIMEOUT), "", "wwr"),
            Some((90, TIMED_OUT))
        );
    }

    #[test]
    fn past_the_timeout_a_patient_step_tells_working_from_waiting() {
        assert_eq!(stop(may_fail(), "", "e."), Some((31, TIMED_OUT)));
        assert_eq!(
            stop(may_fail(), &"e".repeat(29), "."),
            Some((32, Stop::OutOfPatience))
        );
    }

    #[test]
    fn patience_and_the_users_leaving_wait_for_the_trouble() {
        let mut clocks = Clocks::default();
        "e...."
            .chars()
            .for_each(|letter| clocks.advance(tick(letter)));
        let abandoning = Limits {
            browser: BrowserMode::Abandon,
            ..Limits::plain(TIMEOUT)
        };
        assert_eq!(
            [may_fail(), abandoning].map(|it| it.stop(&clocks, false, true)),
            [None; 2]
        );
        assert_eq!(abandoning.stop(&clocks, true, true), Some(Stop::Abandoned));
    }

    #[test]
    fn a_storm_is_counted_for_each_caller() {
        assert!(Limits::plain(TIMEOUT).is_storm(STORM_REQUESTS + 1));
        assert!(
            !Limits {
                callers: 2,
                ..Limits::plain(TIMEOUT)
            }
            .is_storm(STORM_REQUESTS + 1)
        );
    }
}
