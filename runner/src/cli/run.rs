//! `scenario run`.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Instant, UNIX_EPOCH};

use authstage_report::{Progress, Remark, RunInfo, RunResult, ScenarioResult, Shard};
use authstage_scenarios::model::Loaded;
use clap::Args;

use super::Folders;
use super::attach::{self, Attach};
use super::baseline::{BaselineFile, BaselineOptions};
use super::choice::{Choice, Chosen};
use super::failure::{Failure, Outcome};
use super::output::{Output, Reports};
use super::repeats::Repeats;
use crate::clients::REFERENCE;
use authstage_engine::Harness;
use authstage_engine::scheduler::{self, Job, Schedule, Update};
use authstage_judge::Diagnosis;

const MAX_JOBS: usize = 1024;

const NOT_YOUR_CLIENT: Remark<'_> = Remark::NotChecked {
    what: "your client",
    why: "none was named, so this run tested the built-in reference client, and not yours. Use --client, --stdio or --command",
};
const EXAMPLES: &str = "\
Examples:
  scenario run native-mode -v                            one suite, with each request as it happens
  scenario run all --client acme.toml --out report       every report, redacted and safe to upload
  scenario run all --baseline known.toml --shard 2/3     in CI: a third of it, failing only on what is new
  scenario run --rerun report --client acme.toml         only what failed there
  scenario run refresh/two-processes --repeat 20         how often does it fail?";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Scenarios, suites, globs, files, `core` or `all` [default: acceptance]
    #[arg(value_name = "SELECTOR")]
    selectors: Vec<String>,
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    choice: Choice,
    /// How many scenarios work at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = super::at_least_one::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    /// Fix every choice that the stage makes [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run each scenario this many times, and report one that fails only sometimes as flaky
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    repeat: u16,
    /// Run every Nth scenario, starting at the Ith
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Stop at the first scenario that fails the run
    #[arg(long, conflicts_with = "update_baseline")]
    fail_fast: bool,
    /// Run everything, even if the client never gets a token
    #[arg(long)]
    keep_going: bool,
    #[command(flatten)]
    attach: Attach,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    baseline: BaselineOptions,
}

impl Run {
    pub async fn execute(self) -> Outcome {
        let started = Instant::now();
        let catalogue = self.folders.catalogue()?;
        let chosen = self.choice.apply(&catalogue, &self.selectors);
        let Chosen {
            mut selection,
            excluded: mut never_added,
            earlier,
        } = chosen.map_err(Failure::usage)?;
        if let Some(earlier) = &earlier {
            if self.attach.falls_back() && earlier.info.client != REFERENCE {
                let client = &earlier.info.client;
                return Err(Failure::usage(anyhow::anyhow!(
                    "that result is of `{client}`; name the client again with --client, --stdio or --command"
                )));
            }
            if selection.scenarios.is_empty() {
                eprintln!(
                    "Nothing failed in that result but what its baseline lists, so there is nothing to run again."
                );
                return Ok(0);
            }
        }
        never_added.extend(selection.scenarios.iter().map(|it| it.name.clone()));
        if let Some(shard) = self.shard {
            selection.scenarios = shard.pick(selection.scenarios);
        }
        let mut baseline = self.baseline.load()?;
        let harness = Arc::new(self.attach.harness(&selection.scenarios)?);
        let scenario_files = selection
            .scenarios
            .iter()
            .filter_map(|loaded| loaded.path.clone());
        let inputs = scenario_files
            .chain(self.attach.files())
            .chain(self.choice.file())
            .chain(self.baseline.path());
        let mut reports = self.output.open(inputs.collect())?;
        let mut info = RunInfo {
            seed: self
                .seed
                .or(earlier.map(|run| run.info.seed))
                .unwrap_or_else(|| rand::random::<u16>().into()),
            client: harness.redact(&harness.client().name),
            strict: self.strict,
            selected: selection.scenarios.len(),
            shard: self.shard,
            ..RunInfo::default()
        };

        reports.tell(Progress::RunStarted(&info));
        let (mut scenarios, diagnosis) = self
            .run_all(
                &harness,
                &selection.scenarios,
                &mut info,
                baseline.as_ref(),
                &mut reports,
            )
            .await;
        // Adapting to a bug must not turn a red run green.
        let habits = harness.habits().await;
        let owners = habits.owners().filter(|name| !never_added.contains(*name));
        let owners: Vec<_> = owners
            .filter_map(|name| Some(Arc::new(catalogue.get(name)?.load().ok()?)))
            .collect();
        info.selected += owners.len();
        let joined = self.run_all(
            &harness,
            &owners,
            &mut info,
            baseline.as_ref(),
            &mut reports,
        );
        scenarios.extend(joined.await.0);

        let own = selection.scenarios.iter().filter(|it| it.path.is_some());
        let warnings = own.flat_map(|loaded| loaded.warnings()).map(|warning| {
            let line = warning.line.unwrap_or(1);
            harness.redact(format!("{}:{line}: {}", warning.file, warning.message))
        });
        let is_empty_shard = self.shard.is_some() && selection.scenarios.is_empty();
        let stand_in = self
            .attach
            .falls_back()
            .then(|| harness.redact(NOT_YOUR_CLIENT.to_string()));
        let failed_fast = self.fail_fast && scenarios.iter().any(|it| it.fails_run(self.strict));
        let stopped = failed_fast && scenarios.len() < info.selected;
        let mut run = RunResult {
            info,
            duration_ms: started.elapsed().as_millis() as u64,
            scenarios,
            notes: attach::notes(&harness)
                .await
                .into_iter()
                .chain(stand_in)
                .chain(stopped.then(|| "--fail-fast stopped the run".into()))
                .chain(warnings)
                .chain(
                    is_empty_shard.then(|| "this shard got no scenario: use fewer shards".into()),
                )
                .collect(),
            diagnosis: diagnosis.map(|diagnosis| {
                harness.redact(format!("{}. {}", diagnosis.seen, diagnosis.advice))
            }),
            load_errors: selection
                .broken
                .iter()
                .map(|error| harness.redact(error.to_string()))
                .collect(),
            interrupted: harness.interrupt().is_cancelled() && !failed_fast,
            ..RunResult::default()
        };
        if let Some(baseline) = &mut baseline {
            baseline.settle(&mut run, &catalogue, harness.secrets());
        }
        reports.tell(Progress::RunFinished(&run));
        reports.finish(&[run])
    }

    /// Runs each scenario as often as asked, and reports it when its last run ends.
    async fn run_all(
        &self,
        harness: &Arc<Harness>,
        scenarios: &[Arc<Loaded>],
        info: &mut RunInfo,
        baseline: Option<&BaselineFile>,
        reports: &mut Reports,
    ) -> (Vec<ScenarioResult>, Option<Diagnosis>) {
        let seed = info.seed;
        let mut repeats = Repeats::new(scenarios.len(), self.repeat.into(), self.strict);
        let order = repeats.order();
        let jobs = order.iter().map(|scenario| Job {
            scenario: scenarios[*scenario].clone(),
            seed,
        });
        let schedule = Schedule {
            jobs: jobs_or_cores(self.jobs),
            keep_going: self.keep_going,
            traced: reports.traced,
        };
        let conclude = |result: &mut ScenarioResult, reports: &mut Reports| {
            if let Some(baseline) = baseline {
                baseline.excuse(result, self.strict);
            }
            reports.conclude(result);
        };

        let is_new_failure = |result: &ScenarioResult| {
            let mut judged = result.clone();
            baseline.inspect(|it| it.excuse(&mut judged, self.strict));
            judged.fails_run(self.strict)
        };
        let mut started = HashSet::new();
        let diagnosis = scheduler::run(harness, jobs, schedule, |update| {
            match update {
                Update::Started(name) if started.insert(name.clone()) => {
                    reports.tell(Progress::ScenarioStarted { name: &name })
                }
                Update::Started(_) => {}
                Update::Traced(name, entry) => reports.tell(Progress::Traced {
                    name: &name,
                    entry: &entry,
                }),
                Update::Finished(job, run) => {
                    info.client_version = info.client_version.take().or(run.client_version);
                    let mut result = run.result;
                    result.rerun = Some(harness.redact(self.rerun(&scenarios[order[job]], seed)));
                    result.started_at_ms = now_ms().saturating_sub(result.duration_ms);
                    if self.fail_fast && is_new_failure(&result) {
                        harness.interrupt().cancel();
                    }
                    if let Some(result) = repeats.add(order[job], result) {
                        conclude(result, reports);
                    }
                }
            }
            if reports.is_broken() {
                harness.interrupt().cancel();
            }
        })
        .await;
        repeats
            .cut_short()
            .for_each(|result| conclude(result, reports));
        (repeats.into_results(), diagnosis)
    }

    fn rerun(&self, loaded: &Loaded, seed: u64) -> String {
        let selector = loaded
            .path
            .as_ref()
            .map_or_else(|| loaded.name.clone(), |path| path.display().to_string());
        self.attach.rerun(selector, seed, self.repeat, self.strict)
    }
}

fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

pub(super) fn jobs_or_cores(jobs: Option<NonZeroUsize>) -> usize {
    jobs.or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, usize::from)
        .min(MAX_JOBS)
}
