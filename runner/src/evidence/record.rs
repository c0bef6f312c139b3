//! What the driver writes down as it takes the steps.

use std::fmt;
use std::time::Duration;

use authstage_wire::{Fault, FaultId};
use serde_json::Value;

use crate::browser::Browsing;
use crate::plan::{Lack, Planned};
use crate::process::Exit;
use crate::sandbox::files::Snapshot;

/// The steps that were taken.
#[derive(Debug, Default)]
pub struct Performance {
    /// Why `prepare` failed, in which case there are no steps.
    pub unprepared: Option<String>,
    /// A step left no point in taking the rest.
    pub cut_short: bool,
    pub steps: Vec<StepRecord>,
    /// The faults that were armed throughout.
    pub faults: Vec<ArmedFault>,
}

impl Performance {
    pub fn has_failure(&self) -> bool {
        self.unprepared.is_some() || self.steps.iter().any(|step| step.failure.is_some())
    }
}

#[derive(Debug, Clone)]
pub struct ArmedFault {
    pub id: FaultId,
    pub fault: Fault,
    pub fired: bool,
}

impl ArmedFault {
    pub fn was_missed(&self) -> bool {
        !self.fired && !self.fault.optional
    }
}

#[derive(Debug, Clone, Default)]
pub struct StepRecord {
    /// Its place in the plan, which is what the journal calls its step.
    pub position: usize,
    pub planned: Planned,
    /// Where the journal stood when its last attempt began.
    pub first_seq: u64,
    /// Why it did not reach its goal. A scenario may well want it not to.
    pub failure: Option<String>,
    pub stop: Option<Stop>,
    /// It turned out not to apply to this client, and the scenario went on.
    pub left_out: bool,
    /// It turned out that the scenario cannot say anything about this client.
    pub lack: Option<Lack>,
    pub faults: Vec<ArmedFault>,
    pub browsing: Browsing,
    /// The end of what the client wrote during the step. It is not redacted.
    pub output: String,
    /// How the last command ended, if it has.
    pub exit: Option<Exit>,
    /// The secrets on disk after the step.
    pub disk: Snapshot,
    /// The host's config, in an extension's scenario.
    pub config: ConfigChange,
    /// The arguments of each call to the stand-in host.
    pub host_calls: Vec<Vec<String>>,
}

impl StepRecord {
    /// Its faults that fired, each as the step's index in the file and its own.
    pub fn fired(&self) -> impl Iterator<Item = (usize, usize)> {
        let fired = self.faults.iter().enumerate().filter(|(_, it)| it.fired);
        fired.map(|(index, _)| (self.planned.index, index))
    }

    pub fn succeeded(&self) -> bool {
        self.failure.is_none() && !self.left_out
    }
}

/// Why the runner stopped waiting for the client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    TimedOut(Duration),
    OutOfPatience,
    Abandoned,
    Storm,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimedOut(limit) => {
                write!(f, "it was still running after {} s", limit.as_secs_f64())
            }
            Self::OutOfPatience => f.write_str("it kept waiting, and the runner ended it"),
            Self::Abandoned => f.write_str("the user gave up on it"),
            Self::Storm => f.write_str("it sent a storm of requests"),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ConfigChange {
    pub before: Config,
    pub after: Config,
}

/// The host's config, with the managed entry taken out of the rest.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    pub entry: Option<Value>,
    /// Null if the file is not JSON.
    pub rest: Value,
    /// None if there is no file.
    pub mode: Option<u32>,
}
