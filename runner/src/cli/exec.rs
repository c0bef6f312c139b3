//! `scenario exec`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use authstage_engine::browser::PrintedUrl;
use authstage_engine::{ClientObserver, gather};
use authstage_judge::Secrets;
use authstage_judge::live::judge_whole;
use authstage_judge::record::{Exit, RunRecord, Verb};
use authstage_report::{Finding, Level, is_leak_rule};
use authstage_sandbox::{
    Environment, Launch, Process, Processes, Program, Stdin, private_folder, shell_line,
};
use authstage_wire::placeholder::{Fill, Values};
use clap::Args;
use futures_util::future::try_join_all;
use tokio_util::sync::CancellationToken;

use super::failure::{Failure, Outcome, complain};
use super::staging::{Log, Staged, Staging, on_stderr};
use super::{cancel_on_signal, own_binary};
use crate::serve::control::views::Faults;
use crate::serve::{LiveStage, relay};
use crate::user_secrets::UserSecrets;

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

impl Exec {
    pub async fn execute(self) -> Outcome {
        let stop = CancellationToken::new();
        cancel_on_signal(&stop)?;
        let spools = private_folder().context("cannot make a temporary folder")?;
        let processes = Processes::start(&own_binary()?, spools.path().into());
        let processes = processes.context("cannot start the supervisor process")?;
        let observer = Arc::new(ClientObserver::new(processes));
        let mut secrets = UserSecrets::default();
        let words = Vec::from_iter(self.command.iter().map(|word| word.to_string_lossy()));
        secrets.add_text(&shell_line(&words));
        let staged = (self.staging.start_hiding(secrets, Some(observer.clone()))).await?;
        let (live, processes) = (&staged.live, &observer.processes);
        observer.write_to(live.stage.journal());
        let log = self.verbose.then(|| Log::start(live, on_stderr()));

        let process = self.spawn(&staged, processes).await?;
        let ledger = live.stage.ledger();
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
                .run_until_cancelled(wait_for(&staged, &observer, &process))
                .await;
            (exit.flatten(), processes.finish().await)
        };
        let ((exit, arguments), relayed) = relay::alongside(running, relaying, &stop).await;
        relayed
            .transpose()
            .context("cannot pass the command's output on")?;
        if let Some(log) = log {
            log.finish(live).await;
        }

        let record =
            gather::from_processes(&live.stage, Secrets::of(ledger), processes, &arguments)?;
        let findings = findings(live, &record);
        report(live, &findings).context("cannot write to stderr")?;
        let is_leak = |it: &Finding| it.level == Level::Error && is_leak_rule(&it.rule);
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

    async fn spawn(
        &self,
        staged: &Staged,
        processes: &Processes<Verb>,
    ) -> Result<Arc<Process<Verb>>, Failure> {
        let stage = &staged.live.stage;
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
                heeds_modes: false,
                cwd: std::env::current_dir()
                    .context("cannot find the current folder")?
                    .into(),
                pty: false,
            },
            tag: Verb::Exec,
            step: None,
            stdin: Stdin::Inherited,
        };
        let spawned = processes.spawn(launch).await;
        let spawned = spawned.context("cannot reach the supervisor process")?;
        spawned.map_err(|why| Failure::usage(anyhow!(why)))
    }
}

/// Waits for the command, and meanwhile looks at its arguments and for a URL that it printed.
async fn wait_for(
    staged: &Staged,
    observer: &ClientObserver,
    process: &Process<Verb>,
) -> Option<Exit> {
    let looking = async {
        let mut printed = PrintedUrl::default();
        loop {
            tokio::time::sleep(TICK).await;
            observer.sample_arguments();
            if let Some(browser) = &staged.shell.browser {
                printed.follow(browser, &observer.processes, 0);
            }
        }
    };
    tokio::select! {
        exit = process.wait() => exit,
        never = looking => never,
    }
}

/// What the monitor saw on the wire, and the leaks that only a complete ledger shows.
fn findings(live: &LiveStage, record: &RunRecord) -> Vec<Finding> {
    let seen = live.monitor.now();
    let mut findings = judge_whole(record);
    for earlier in seen.review.findings().iter().chain(&seen.leaks) {
        if findings.iter().all(|known| known.rule != earlier.rule) {
            findings.push(earlier.clone());
        }
    }
    findings
}

fn report(live: &LiveStage, findings: &[Finding]) -> io::Result<()> {
    let mut terminal = on_stderr();
    if !findings.is_empty() {
        writeln!(io::stderr())?;
    }
    findings
        .iter()
        .try_for_each(|finding| terminal.finding(finding))?;
    if live.stage.journal().next_seq() == 0 {
        return terminal
            .remark(&"note: no request reached the stage, so nothing was tested".into());
    }
    for armed in Faults::of(live).faults {
        if armed.fired == 0 && armed.fault["optional"] != true {
            terminal.remark(
                &live
                    .stage
                    .redact(format!("note: a fault never fired: {}", armed.description)),
            )?;
        }
    }
    Ok(())
}
