//! `scenario run`.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use authstage_report::{Progress, RunInfo, RunResult};
use authstage_scenarios::Loaded;
use clap::Args;

use super::Folders;
use super::attach::{self, Attach};
use super::failure::Outcome;
use super::output::Output;
use crate::process::shell_line;
use crate::secrets::plain;
use crate::suite::{self, Job, News, Schedule};

const MAX_JOBS: usize = 1024;

#[derive(Debug, Args)]
pub struct Run {
    /// Scenarios, suites, globs, files or `all` [default: acceptance]
    #[arg(value_name = "SELECTOR")]
    selectors: Vec<String>,
    #[command(flatten)]
    folders: Folders,
    /// How many scenarios work at once [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Fix every choice that the stage makes [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Run everything, even if the client never gets a token
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    attach: Attach,
    #[command(flatten)]
    output: Output,
}

impl Run {
    pub async fn execute(self) -> Outcome {
        let started = Instant::now();
        let selection = self.folders.select(&self.selectors)?;
        let harness = Arc::new(self.attach.harness()?);
        let seed = self.seed.unwrap_or_else(|| rand::random::<u16>().into());
        let jobs: Vec<Job> = selection
            .scenarios
            .iter()
            .map(|scenario| Job {
                scenario: scenario.clone(),
                seed,
            })
            .collect();
        let info = RunInfo {
            seed,
            client: plain(&harness.client.name),
            strict: self.strict,
            selected: jobs.len(),
            ..RunInfo::default()
        };

        let mut reporter = self.output.reporter();
        let mut written = reporter.report(Progress::RunStarted(&info));
        let mut results = Vec::new();
        let schedule = Schedule {
            jobs: jobs_or_cores(self.jobs),
            keep_going: self.keep_going,
            traced: false,
        };
        let diagnosis = suite::run(&harness, jobs.clone(), schedule, |news| {
            let told = match news {
                News::Started(name) => reporter.report(Progress::ScenarioStarted { name: &name }),
                News::Traced(name, entry) => reporter.report(Progress::Traced {
                    name: &name,
                    entry: &entry,
                }),
                News::Finished(position, mut result) => {
                    result.rerun = Some(plain(
                        self.rerun(&jobs[position].scenario, jobs[position].seed),
                    ));
                    let told = reporter.report(Progress::ScenarioFinished(&result));
                    results.push((position, *result));
                    told
                }
            };
            if written.is_ok() {
                written = told.inspect_err(|_| harness.interrupt.cancel());
            }
        })
        .await;

        results.sort_by_key(|(position, _)| *position);
        let run = RunResult {
            info,
            duration_ms: started.elapsed().as_millis() as u64,
            scenarios: results.into_iter().map(|(_, result)| result).collect(),
            notes: attach::notes(&harness.client)
                .into_iter()
                .map(Into::into)
                .collect(),
            diagnosis: diagnosis
                .map(|diagnosis| plain(format!("{}. {}", diagnosis.seen, diagnosis.advice))),
            load_errors: selection
                .broken
                .iter()
                .map(|error| plain(error.to_string()))
                .collect(),
            interrupted: harness.interrupt.is_cancelled(),
            ..RunResult::default()
        };
        written
            .and(reporter.report(Progress::RunFinished(&run)))
            .context("cannot write the report")?;
        Ok(run.exit_code(self.strict))
    }

    fn rerun(&self, loaded: &Loaded, seed: u64) -> String {
        let selector = loaded
            .path
            .as_ref()
            .map_or_else(|| loaded.name.clone(), |path| path.display().to_string());
        let mut words = vec!["scenario".into(), "run".into(), selector];
        words.extend(self.attach.words());
        words.extend(["--seed".into(), seed.to_string()]);
        shell_line(&words)
    }
}

pub(super) fn jobs_or_cores(jobs: Option<NonZeroUsize>) -> usize {
    jobs.or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, usize::from)
        .min(MAX_JOBS)
}
