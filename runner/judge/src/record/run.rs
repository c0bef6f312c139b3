//! Everything that is known about one run of one scenario.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use authstage_leak_scan::Redacted;
use authstage_report::ClientOutput;
use authstage_report::trace::Entry;
use authstage_wire::placeholder::Values;
use authstage_wire::{Event, EventKind, Network, Request, RequestId, SecretId};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::process::{CommandRecord, ExposedArgument, Output};
use super::step::{ArmedFault, Planned, StepRecord, Stop};
use super::verb::Verb;
use super::watch::Watched;
use crate::disk::Snapshot;
use crate::secrets::Secrets;
use crate::store::Store;

const REVISIONS: [&str; 5] = [
    "2024-11-05",
    "2025-03-26",
    "2025-06-18",
    "2025-11-25",
    "2026-07-28",
];
const CLIENT_INFO: [&str; 2] = [
    "/params/clientInfo",
    "/params/_meta/io.modelcontextprotocol~1clientInfo",
];
const MAX_VERSION_BYTES: usize = 40;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunRecord {
    /// Why `prepare` failed, in which case no step was taken.
    pub unprepared: Option<String>,
    pub steps: Vec<StepRecord>,
    /// True if no scenario ran, and the steps were inferred from the traffic.
    #[serde(default)]
    pub steps_are_inferred: bool,
    /// The rest of the plan, if a step left no point in going on.
    pub not_taken: Vec<Planned>,
    /// Why the engine gave up on stopping the client after the last step.
    pub stop_at_end: Option<Stop>,
    /// The faults that were armed throughout.
    pub faults: Vec<ArmedFault>,

    pub events: Vec<Event>,
    /// The whole bodies of requests that the journal cut short.
    pub long_bodies: BTreeMap<RequestId, Bytes>,
    pub secrets: Secrets,
    /// The stage's placeholders, `server`, and the `client_id` that the client was given.
    pub values: Values,

    pub commands: Vec<CommandRecord>,
    pub outputs: Vec<Output>,
    /// The last lines of each command, with their times.
    #[serde(default)]
    pub lines: Vec<Entry>,
    /// The ends of the log files that the client left.
    pub logs: Vec<ClientOutput>,
    /// Command lines that hold a secret which the engine did not put there.
    pub exposed_arguments: Vec<ExposedArgument>,
    /// This system does not show the arguments of processes.
    pub arguments_hidden: bool,

    /// The secrets on disk once every process had ended.
    pub final_disk: Snapshot,
    pub watched: Watched,
    pub store: Store,
    /// The client ID metadata document that the profile gives.
    pub client_metadata: Option<String>,
    pub network: Network,
    /// The client is a web application.
    pub is_web: bool,
    /// Secrets that the profile's `[files]` hold, by path in the sandbox.
    pub planted: Vec<(PathBuf, SecretId)>,
    /// True if a command is handed `{{header_secret}}`, which it may be meant to put in a config.
    #[serde(default)]
    pub commands_get_header: bool,
    /// The home has the marker that `no-shell` looks for.
    pub shell_ran: bool,
    /// What could not be looked at, other than files.
    pub blind_spots: Vec<String>,
    /// What the profile keeps from the scan: the globs of `ignore`, and its cache.
    #[serde(default)]
    pub ignored: Vec<String>,
    /// The `seq` of each event that a full journal dropped.
    pub lost_events: Range<u64>,
}

impl RunRecord {
    /// The name under which the engine is a bridge's host.
    pub const HOST_NAME: &str = "authstage";

    /// A run of which only the traffic is known.
    pub fn new(events: Vec<Event>, secrets: Secrets) -> Self {
        Self {
            unprepared: None,
            steps: Vec::new(),
            steps_are_inferred: false,
            not_taken: Vec::new(),
            stop_at_end: None,
            faults: Vec::new(),
            events,
            long_bodies: BTreeMap::new(),
            secrets,
            values: Values::default(),
            commands: Vec::new(),
            outputs: Vec::new(),
            lines: Vec::new(),
            logs: Vec::new(),
            exposed_arguments: Vec::new(),
            arguments_hidden: false,
            final_disk: Snapshot::default(),
            watched: Watched::default(),
            store: Store::default(),
            client_metadata: None,
            network: Network::default(),
            is_web: false,
            planted: Vec::new(),
            commands_get_header: false,
            shell_ran: false,
            blind_spots: Vec::new(),
            ignored: Vec::new(),
            lost_events: 0..0,
        }
    }

    /// What was on disk after each step, and at the end.
    pub fn disks(&self) -> impl Iterator<Item = (Option<usize>, &Snapshot)> {
        let after_steps = (self.steps.iter()).map(|step| (Some(step.position), &step.disk));
        after_steps.chain([(None, &self.final_disk)])
    }

    pub fn is_bridge(&self) -> bool {
        (self.commands.iter()).any(|command| command.verb == Verb::Bridge)
    }

    /// Whether a token was ever seen on disk.
    pub fn has_store(&self) -> bool {
        self.disks().any(|(_, disk)| disk.holds_token())
    }

    /// The newest MCP revision that the client asked for.
    pub fn revision(&self) -> Option<&'static str> {
        let asked = self.requests().flat_map(|request| {
            let json = request.json.as_ref();
            let in_body = json.and_then(|json| json.pointer("/params/protocolVersion")?.as_str());
            [in_body, request.header("mcp-protocol-version")]
        });
        let known = |revision| REVISIONS.into_iter().find(|known| *known == revision);
        asked.flatten().filter_map(known).max()
    }

    /// The version that the client gave the resource, unless that is its host's or all zeros.
    pub fn client_version(&self) -> Option<Redacted> {
        self.requests().find_map(|request| {
            let json = request.json.as_ref()?;
            let info = CLIENT_INFO.iter().find_map(|place| json.pointer(place))?;
            let is_own = info["name"].as_str()?.split(' ').next() != Some(Self::HOST_NAME);
            let version = info["version"]
                .as_str()
                .filter(|it| is_own && it.contains(|c| c != '0' && c != '.'))?;
            Some(self.secrets.start_of(version, MAX_VERSION_BYTES))
        })
    }

    fn requests(&self) -> impl Iterator<Item = &Request> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::Arrived(request) => Some(&**request),
            _ => None,
        })
    }
}
