//! Everything that is known about one run of one scenario. Rules are pure functions of it.

mod output;
mod record;
mod store;

use std::path::PathBuf;

use anyhow::{Context, Result};
use authstage_wire::{Actor, Effect, Event, Exchange, SecretId, SecretKind};

pub use output::{Exposure, Output};
pub use record::{ArmedFault, Config, ConfigChange, Performance, StepRecord, Stop};
pub use store::{Role, Store};

use crate::driver::Rig;
use crate::process::{Arguments, Exit, Processes};
use crate::profile::Verb;
use crate::sandbox::files::{Budget, Snapshot};
use crate::secrets::{Secrets, Sighting};
use crate::stage::Stage;
use crate::template::Values;

const REVISIONS: [&str; 5] = [
    "2024-11-05",
    "2025-03-26",
    "2025-06-18",
    "2025-11-25",
    "2026-07-28",
];

#[derive(Default)]
pub struct Evidence {
    pub performance: Performance,
    pub events: Vec<Event>,
    /// The requests of the client and the browser.
    pub exchanges: Vec<Exchange>,
    pub secrets: Secrets,
    pub outputs: Vec<Output>,
    /// How each command ended, with the step that started it.
    pub exits: Vec<(Verb, Option<usize>, Exit)>,
    /// Command lines that hold a secret which the runner did not put there.
    pub exposed_arguments: Vec<(Vec<u8>, Option<usize>, Sighting)>,
    /// The secrets on disk once every process had ended.
    pub final_disk: Snapshot,
    pub store: Store,
    /// The home has the marker that `no-shell` looks for.
    pub shell_ran: bool,
    /// Secrets that the profile's `[files]` hold, by path in the sandbox.
    pub planted: Vec<(PathBuf, SecretId)>,
    /// Verifiers that are their own challenge, and so are in the authorization URL by right.
    pub public: Vec<SecretId>,
    /// What could not be looked at, other than files.
    pub blind_spots: Vec<String>,
    /// The stage's placeholders, and `server`.
    pub values: Values,
}

impl Evidence {
    /// Reads the journal, the output and the disk of a rig whose processes have ended.
    pub fn gather(
        rig: &Rig,
        performance: Performance,
        arguments: Arguments,
        store: Store,
    ) -> Result<Self> {
        let launcher = &rig.launcher;
        let seen = Self::without_disk(&rig.stage, rig.processes(), arguments)?;
        let secrets = &seen.secrets;
        let planted = launcher
            .client
            .profile
            .files
            .iter()
            .flat_map(|(path, text)| {
                let path = PathBuf::from("home").join(launcher.values.fill(path));
                secrets
                    .find(launcher.values.fill(text))
                    .into_iter()
                    .map(move |sighting| (path.clone(), sighting.secret))
            });
        Ok(Self {
            final_disk: if secrets.is_empty() {
                Snapshot::default()
            } else {
                Snapshot::take(rig.sandbox.root(), secrets, Budget::FULL)
            },
            planted: planted.collect(),
            values: seen.values.with("server", launcher.client.profile.server()),
            performance,
            store,
            shell_ran: rig.sandbox.home().join("shell-ran").exists(),
            ..seen
        })
    }

    /// Reads the journal, and the output of processes that have ended.
    pub fn without_disk(
        stage: &Stage,
        processes: &Processes,
        arguments: Arguments,
    ) -> Result<Self> {
        let secrets = stage.secrets();
        let events = stage.journal().events();
        let mut exchanges = Exchange::collect(&events);
        exchanges.retain(|exchange| exchange.actor != Actor::Runner);

        let processes = processes.started();
        let mut outputs = Vec::new();
        for process in &processes {
            for spool in &process.outputs {
                outputs.extend(
                    Output::read(process, spool, &secrets)
                        .context("cannot spool the client's output")?,
                );
            }
        }
        let supplied: Vec<SecretId> = processes
            .iter()
            .flat_map(|process| secrets.find(&process.command_line))
            .map(|sighting| sighting.secret)
            .collect();
        let exposed = |(line, step): (&Vec<u8>, &Option<usize>)| {
            let sighting = secrets
                .find(line)
                .into_iter()
                .find(|sighting| !supplied.contains(&sighting.secret))?;
            Some((
                line.iter()
                    .map(|byte| if *byte == 0 { b' ' } else { *byte })
                    .collect(),
                *step,
                sighting,
            ))
        };
        let challenges = exchanges
            .iter()
            .filter_map(|exchange| exchange.request.param("code_challenge"));
        let blind_spots = [
            (
                stage.journal().dropped() > 0,
                "some requests: the journal was full",
            ),
            (
                stage.ledger().dropped() > 0,
                "the oldest secrets: the ledger was full",
            ),
            (
                arguments.overflowed(),
                "the arguments of some processes: there were too many",
            ),
            (
                outputs.iter().any(|output| output.lost > 0),
                "output past the first 2 GiB",
            ),
        ];
        Ok(Self {
            exits: processes
                .iter()
                .filter_map(|process| Some((process.verb, process.step, process.exit()?)))
                .collect(),
            exposed_arguments: arguments.seen.iter().filter_map(exposed).collect(),
            shell_ran: false,
            public: challenges
                .filter_map(|challenge| stage.ledger().find(challenge))
                .filter(|id| id.kind == SecretKind::Verifier)
                .collect(),
            blind_spots: blind_spots
                .into_iter()
                .filter(|(is_so, _)| *is_so)
                .map(|(_, what)| what.to_owned())
                .collect(),
            values: Values::from(stage.placeholders()),
            events,
            exchanges,
            secrets,
            outputs,
            ..Self::default()
        })
    }

    pub fn steps(&self) -> &[StepRecord] {
        &self.performance.steps
    }

    /// The step that the journal knows by this number.
    pub fn step(&self, position: Option<usize>) -> Option<&StepRecord> {
        self.steps()
            .iter()
            .find(|record| Some(record.position) == position)
    }

    /// What was on disk after each step, and at the end.
    pub fn disks(&self) -> impl Iterator<Item = (Option<usize>, &Snapshot)> {
        self.steps()
            .iter()
            .map(|record| (Some(record.position), &record.disk))
            .chain([(None, &self.final_disk)])
    }

    pub fn got_token(&self) -> bool {
        self.exchanges.iter().any(issued_token)
    }

    /// The newest MCP revision that the client asked for.
    pub fn revision(&self) -> Option<&'static str> {
        let asked = self.exchanges.iter().flat_map(|exchange| {
            let in_body = exchange
                .request
                .json
                .as_ref()
                .and_then(|json| json.pointer("/params/protocolVersion")?.as_str());
            [in_body, exchange.request.header("mcp-protocol-version")]
        });
        asked
            .flatten()
            .filter_map(|revision| REVISIONS.into_iter().find(|known| *known == revision))
            .max()
    }
}

/// The codes and tokens that a request was given.
pub fn issued(exchange: &Exchange) -> impl Iterator<Item = SecretId> {
    exchange.effects.iter().filter_map(|effect| match effect {
        Effect::Issued { secret, .. } => Some(*secret),
        _ => None,
    })
}

pub fn issued_token(exchange: &Exchange) -> bool {
    exchange.actor != Actor::Runner
        && issued(exchange).any(|secret| secret.kind == SecretKind::AccessToken)
}

/// Whether the request completed a login that needs the user.
pub fn is_login(exchange: &Exchange) -> bool {
    issued_token(exchange)
        && exchange
            .request
            .presented
            .iter()
            .any(|secret| matches!(secret.kind, SecretKind::Code | SecretKind::DeviceCode))
}

pub fn is_refresh(exchange: &Exchange) -> bool {
    exchange.request.grant() == Some("refresh_token")
}

/// The receipts of the tools that a request ran.
pub fn receipts(exchange: &Exchange) -> impl Iterator<Item = &str> {
    exchange.effects.iter().filter_map(|effect| match effect {
        Effect::ToolRan { receipt, .. } => Some(receipt.as_str()),
        _ => None,
    })
}

/// Whether a secret is one that a login is made of.
pub fn is_token(secret: SecretId) -> bool {
    matches!(
        secret.kind,
        SecretKind::AccessToken | SecretKind::RefreshToken
    )
}
