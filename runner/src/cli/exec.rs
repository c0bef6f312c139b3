//! `scenario exec`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, anyhow};
use authstage_report::{Finding, Level};
use authstage_wire::{Actor, EventKind, Journal, Observer, Request};
use clap::Args;
use futures_util::future::{BoxFuture, try_join_all};
use tokio_util::sync::CancellationToken;

use super::failure::{Failure, Outcome, complain};
use super::staging::{Log, Staged, Staging, on_stderr};
use super::{cancel_on_signal, own_binary};
use crate::browser::PrintedUrl;
use crate::checks::leaks;
use crate::evidence::Evidence;
use crate::process::{Exit, Launch, Process, Processes, Program};
use crate::profile::Verb;
use crate::sandbox::{Environment, private_folder};
use crate::secrets::plain;
use crate::serve::control::views::Faults;
use crate::serve::{Studio, relay, review};
use crate::template::Values;

const FAILED: u8 = 1;
const TICK: Duration = Duration::from_millis(20);

#[derive(Debug, Args)]
pub struct Exec {
    /// Also print the stage's log, on stderr
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    staging: Staging,
    /// The command; {{url}}, {{issuer}} and {{ca}} in it are filled in
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// What the stage can reach of the command while it serves a request.
struct Watcher {
    processes: Processes,
    journal: OnceLock<Journal>,
}

impl Observer for Watcher {
    fn arriving(&self, _: &Request) {
        self.processes.sample_arguments(None);
    }

    fn kill_client(&self) -> BoxFuture<'_, ()> {
        if let Some(journal) = self.journal.get() {
            journal.record(Actor::Runner, EventKind::ClientKilled);
        }
        Box::pin(self.processes.kill_all())
    }
}

impl Exec {
    pub async fn execute(self) -> Outcome {
        let stop = CancellationToken::new();
        cancel_on_signal(&stop)?;
        let spools = private_folder().context("cannot make a temporary folder")?;
        let processes = Processes::start(&own_binary()?, spools.path().into());
        let watcher = Arc::new(Watcher {
            processes: processes.context("cannot start the supervisor process")?,
            journal: OnceLock::new(),
        });
        let staged = self.staging.start(Some(watcher.clone())).await?;
        let (studio, processes) = (&staged.studio, &watcher.processes);
        watcher
            .journal
            .get_or_init(|| studio.stage.journal().clone());
        let log = self.verbose.then(|| Log::start(studio, on_stderr()));

        let process = self.spawn(&staged, processes).await?;
        let ledger = studio.stage.ledger();
        let relays = process
            .outputs
            .iter()
            .map(|spool| relay::pass_on(spool, ledger));
        let relaying = async {
            let relayed = try_join_all(relays).await;
            relayed.inspect_err(|_| stop.cancel())
        };
        let running = async {
            let exit = stop
                .run_until_cancelled(attend(&staged, processes, &process))
                .await;
            (exit.flatten(), processes.finish().await)
        };
        let ((exit, arguments), relayed) = relay::alongside(running, relaying, &stop).await;
        relayed
            .transpose()
            .context("cannot pass the command's output on")?;
        if let Some(log) = log {
            log.finish(studio).await;
        }

        let evidence = Evidence::without_disk(&studio.stage, processes, arguments)?;
        let findings = findings(studio, &evidence);
        report(studio, &findings).context("cannot write to stderr")?;
        let is_leak = |it: &Finding| it.level == Level::Error && leaks::is_rule(&it.rule);
        let problem = match exit {
            Some(Exit::Code(0)) if findings.iter().any(is_leak) => {
                "the command leaked a secret".into()
            }
            Some(Exit::Code(0)) => return Ok(0),
            Some(exit) => format!("the command failed: {exit}"),
            None => "the command was interrupted".into(),
        };
        complain(problem);
        Ok(FAILED)
    }

    async fn spawn(&self, staged: &Staged, processes: &Processes) -> Result<Arc<Process>, Failure> {
        let stage = &staged.studio.stage;
        let mut environment = Environment::whole();
        staged.shell.offer(&mut environment);
        let values = Values::default()
            .with("url", stage.mcp_url())
            .with("issuer", stage.issuer())
            .with("ca", staged.shell.trust.ca_file().to_string_lossy());
        let fill = |word: &OsString| {
            word.to_str()
                .map_or(word.clone(), |it| values.fill(it).into())
        };
        let launch = Launch {
            program: Program {
                argv: self.command.iter().map(fill).collect(),
                env: environment.to_pairs(),
                cwd: std::env::current_dir()
                    .context("cannot find the current folder")?
                    .into(),
                pty: false,
            },
            verb: Verb::Exec,
            step: None,
            talks: false,
        };
        let stdin = io::stdin().as_fd().try_clone_to_owned().ok();
        let spawned = processes.spawn_reading(launch, stdin).await;
        let spawned = spawned.context("cannot reach the supervisor process")?;
        spawned.map_err(|why| Failure::usage(anyhow!(why)))
    }
}

/// Waits for the command, and meanwhile looks at its arguments and for a URL that it printed.
async fn attend(staged: &Staged, processes: &Processes, process: &Process) -> Option<Exit> {
    let looking = async {
        let mut printed = PrintedUrl::default();
        loop {
            tokio::time::sleep(TICK).await;
            processes.sample_arguments(None);
            if let Some(browser) = &staged.shell.browser {
                printed.follow(browser, processes, 0);
            }
        }
    };
    tokio::select! {
        exit = process.wait() => exit,
        never = looking => never,
    }
}

/// What the monitor saw on the wire, and the leaks that only a complete ledger shows.
fn findings(studio: &Studio, evidence: &Evidence) -> Vec<Finding> {
    let seen = studio.monitor.now();
    let leaks = leaks::find(evidence).violations.into_iter();
    let mut findings: Vec<_> = leaks
        .filter_map(|(rule, it)| review::finding(rule, &it, evidence))
        .collect();
    for earlier in seen.review.findings().iter().chain(&seen.leaks) {
        if findings.iter().all(|known| known.rule != earlier.rule) {
            findings.push(earlier.clone());
        }
    }
    findings
}

fn report(studio: &Studio, findings: &[Finding]) -> io::Result<()> {
    let mut terminal = on_stderr();
    if !findings.is_empty() {
        writeln!(io::stderr())?;
    }
    findings
        .iter()
        .try_for_each(|finding| terminal.finding(finding))?;
    if studio.stage.journal().next_seq() == 0 {
        return terminal
            .remark(&"note: no request reached the stage, so nothing was tested".into());
    }
    for armed in Faults::of(studio).faults {
        if armed.fired == 0 && armed.fault["optional"] != true {
            terminal.remark(&plain(format!(
                "note: a fault never fired: {}",
                armed.description
            )))?;
        }
    }
    Ok(())
}
