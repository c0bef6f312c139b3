//! What the engine writes down about one step.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use authstage_sandbox::Exit;
use authstage_scenarios::model::Step;
use authstage_wire::{Fault, FaultId, ModelTurn};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::page::Page;
use super::skip_reason::SkipReason;
use crate::disk::Snapshot;

/// Starts the text of every call, which is each caller's own.
pub const CALL_TEXT: &str = "call-";

/// A step to take, with its index in the scenario file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Planned {
    pub index: usize,
    pub step: Step,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StepRecord {
    /// Its place in the plan, which is what the journal calls its step.
    pub position: usize,
    pub planned: Planned,
    /// Which resource it was for, on a stage that has two.
    pub aim: Option<Aim>,
    /// Where the journal stood when its last attempt began.
    pub first_seq: u64,
    pub ending: Ending,
    /// What the engine was waiting for when it stopped, if it knew. Follows "waiting for".
    pub awaited: Option<String>,
    pub service: Option<ServiceTrouble>,
    /// The daemon's `start` failed or never got ready, so the task itself was not attempted.
    pub start_failed: bool,
    /// The longest that the client was silent and idle, with nothing owed to it.
    pub longest_pause: Duration,
    /// How long the client or the stage waited for a core.
    pub lost_to_load: Duration,
    pub answer: TaskOutput,
    pub faults: Vec<ArmedFault>,
    pub browsing: Browsing,
    /// How far an agent came with the scripted model.
    #[serde(default)]
    pub model: ModelUse,
    /// The end of what the client wrote during the step.
    pub output: String,
    /// How the last command ended, if it has.
    pub exit: Option<Exit>,
    /// The secrets on disk after the step.
    pub disk: Snapshot,
    /// The host's config, for an extension.
    pub config: Option<ConfigChange>,
    /// The arguments of each call to the fake host.
    pub host_calls: Vec<Vec<String>>,
}

impl StepRecord {
    /// Why the client did not get to the end by itself, with what was being waited for.
    pub fn complaint(&self) -> Option<String> {
        let awaited = self
            .awaited
            .iter()
            .map(|it| format!(", while Authstage waited for {it}"));
        Some(self.ending.complaint()? + &String::from_iter(awaited))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ModelUse {
    /// The stage has no model, or the step's command is not given the prompt.
    #[default]
    Needless,
    Unasked,
    /// The model's furthest move.
    Asked(ModelTurn),
}

impl ModelUse {
    /// What to say of a call in which the tool did not run.
    pub fn why_no_call(self) -> &'static str {
        match self {
            Self::Unasked => "the tool did not run, and the agent sent its model nothing",
            Self::Asked(ModelTurn::NoPrompt) => {
                "the tool did not run, and no request to the model had the prompt"
            }
            Self::Asked(ModelTurn::NoTools) => {
                "the tool did not run, and the agent offered its model no tools"
            }
            Self::Asked(ModelTurn::Stalled | ModelTurn::Searched | ModelTurn::NotOffered) => {
                "the tool did not run, and the agent did not offer it to its model"
            }
            Self::Asked(ModelTurn::Called | ModelTurn::Answered) => {
                "the tool did not run, though the model asked for it"
            }
            Self::Needless => "the tool did not run",
        }
    }
}

/// What became of a service during a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ServiceTrouble {
    NeverReady,
    /// By itself, after it had been ready.
    Ended,
}

/// The URL that the client was given, and that of the other resource.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aim {
    pub url: String,
    pub other_url: String,
}

/// How a step ended, as seen from outside the client. Whether it reached its goal is for the wire
/// to say, since real clients exit 0 after failing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// It came to its end, and the client made no complaint.
    #[default]
    Done,
    /// The client gave up, or could not be started.
    Failed(String),
    /// The engine stopped waiting.
    Stopped(Stop),
    /// This client does not need it, and the scenario went on.
    LeftOut,
    /// It showed that the scenario can say nothing about this client.
    Inapplicable(SkipReason),
}

impl Ending {
    pub fn stop(&self) -> Option<Stop> {
        match self {
            Self::Stopped(stop) => Some(*stop),
            Self::Done | Self::Failed(_) | Self::LeftOut | Self::Inapplicable(_) => None,
        }
    }

    /// Why the client did not get to the end by itself.
    pub fn complaint(&self) -> Option<String> {
        match self {
            Self::Failed(why) => Some(why.clone()),
            Self::Stopped(stop) => Some(stop.to_string()),
            Self::Done | Self::LeftOut | Self::Inapplicable(_) => None,
        }
    }
}

/// Why the engine stopped waiting for the client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    /// Time ran out on a client that was still at work, or had no leave to wait.
    TimedOut(Duration),
    /// The client was quietly waiting, as the step allows.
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
            Self::OutOfPatience => f.write_str("it kept waiting, and Authstage ended it"),
            Self::Abandoned => f.write_str("the user gave up on it"),
            Self::Storm => f.write_str("it sent a storm of requests"),
        }
    }
}

/// What the client gave back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum TaskOutput {
    #[default]
    None,
    /// `status`: whether it said that it is connected.
    Connected(bool),
    /// `capabilities`: its stdout.
    Printed(String),
    Called {
        proof: Proof,
        /// How many of the receipts that the step earned are in the client's output.
        receipts_shown: usize,
    },
}

/// How far a client can show that a call worked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Proof {
    /// It calls no tool, and only connects.
    Connection,
    /// It runs the tool, and either prints the receipt or exits 0.
    ExitCode,
    /// It lists the tools and exits 0. If it calls one too, that is proved as by `ExitCode`.
    ListingOrCall,
    /// It prints the receipt, however it exits.
    Receipt,
    /// It answers its host with a result that holds the receipt.
    RpcResult,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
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

/// What the browser saw during one step.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Browsing {
    pub opened: usize,
    /// The URL was taken from the client's output, and the client never ran an opener on it.
    pub from_output: bool,
    /// Whether the browser got as far as the special thing that its mode does.
    pub mode_applied: bool,
    /// The port of the last callback.
    pub callback_port: Option<u16>,
    pub callback_reached: bool,
    /// Where the callback listened, if that was inspected and could be seen.
    pub listeners: Option<Vec<IpAddr>>,
    pub pages: Vec<Page>,
    /// What a real browser loaded or fetched outside the stage, or showed in its address bar.
    #[serde(default)]
    pub urls: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ConfigChange {
    pub before: Config,
    pub after: Config,
}

/// The host's config, with the managed entry taken out of the rest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Config {
    pub entry: Option<Value>,
    /// Null if the file is not JSON.
    pub rest: Value,
    /// None if there is no file.
    pub mode: Option<u32>,
}
