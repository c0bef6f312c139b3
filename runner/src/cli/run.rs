//! `scenario run`.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use authstage_report::{Note, Progress, RunInfo, RunResult, Shard};
use authstage_scenarios::model::{Catalogue, Loaded};
use clap::Args;

use super::Folders;
use super::attach::{self, Attach};
use super::baseline::{BaselineFile, BaselineOptions};
use super::choice::{Choice, Chosen};
use super::demo::{not_your_client, require_client};
use super::failure::{Failure, Outcome};
use super::output::Output;
use super::rounds::Rounds;
use crate::clients::REFERENCE;
use authstage_engine::scheduler::Schedule;

const MAX_JOBS: usize = 1024;

/// How many more times a scenario must pass before an entry of the baseline is stale.
const LOOKS_BEFORE_STALE: usize = 2;

/// How many more times an update runs a scenario that it takes an entry from, to see whether the
/// failure is steady. One that has a race in it runs as many times again, even if it has passed.
const LOOKS_BEFORE_UPDATE: usize = 2;

const EXAMPLES: &str = "\
Examples:
  scenario run native-mode -v                            one suite, with each request as it happens
  scenario run all --client acme.toml --out report       every report, with secrets redacted
  scenario run core --strict --baseline known.toml       in CI: fail on anything new
  scenario run --rerun report --client acme.toml         only the scenarios that failed in that report
  scenario run --rerun report --rule leak/file           only those that broke one rule
  scenario run refresh/server-503 --debug                for a client in a debugger
  scenario run refresh/two-processes --repeat 20         how often does it fail?";

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// Scenarios, suites of them, globs, files, `core` or `all` [default: acceptance, eight basic scenarios]
    #[arg(value_name = "SELECTOR")]
    selectors: Vec<String>,
    #[command(flatten)]
    folders: Folders,
    #[command(flatten)]
    choice: Choice,
    /// How many scenarios run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = super::at_least_one::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    /// Seed the fake servers' random choices, to repeat a run [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run each scenario this many times, to find flaky failures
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
    /// Do not stop early when the first scenarios fail and the client never gets a token
    #[arg(long)]
    keep_going: bool,
    /// Run each scenario separately; by default, compatible ones share one run of the client
    #[arg(long)]
    no_sharing: bool,
    /// Run one scenario with no timeouts, and print the client's output and requests live
    #[arg(long, conflicts_with_all = ["repeat", "shard", "update_baseline"])]
    debug: bool,
    #[command(flatten)]
    attach: Attach,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    baseline: BaselineOptions,
}

impl Run {
    pub async fn execute(mut self) -> Outcome {
        let started = Instant::now();
        let catalogue = self.folders.catalogue()?;
        let chosen = self.choice.apply(&catalogue, &self.selectors, self.strict);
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
        let is_demo = self.attach.falls_back();
        let is_acceptance = selection
            .scenarios
            .iter()
            .all(|loaded| loaded.is_acceptance());
        if !is_acceptance || self.baseline.path().is_some() {
            require_client(&self.attach)?;
        }
        let strict = self.strict || earlier.as_ref().is_some_and(|run| run.info.strict);
        never_added.extend(selection.scenarios.iter().map(|it| it.name.clone()));
        if let Some(shard) = self.shard {
            selection.scenarios = shard.pick(selection.scenarios);
        }
        if self.debug {
            self.output.shares_terminal = true;
            self.attach.debugger = Some(super::debug::debugger(&selection.scenarios)?);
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
        let before = earlier;
        let earlier = before.as_ref().map(|run| run.info.clone());
        let seed = self.seed.or(earlier.as_ref().map(|info| info.seed));
        let seed = seed.unwrap_or_else(|| rand::random::<u16>().into());
        let info = RunInfo {
            seed,
            client: harness.redact(&harness.client().name),
            strict,
            selected: selection.scenarios.len(),
            shard: self.shard,
            demo: is_demo,
            ..RunInfo::default()
        };
        reports.tell(Progress::RunStarted(&info));
        let mut rounds = Rounds {
            harness: &harness,
            baseline: baseline.as_ref(),
            info,
            schedule: Schedule {
                jobs: if self.debug {
                    1
                } else {
                    jobs_or_cores(self.jobs)
                },
                keep_going: self.keep_going,
                shares_runs: !self.no_sharing && self.repeat == 1,
                traced: reports.traced,
                user_pause: Duration::ZERO,
            },
            reports: &mut reports,
            times: self.repeat.into(),
            fail_fast: self.fail_fast,
            rerun: &|loaded| self.rerun(loaded, seed, strict),
            diagnosis: None,
            started: Default::default(),
        };
        let may_join = |name: &str| {
            let entry = catalogue
                .get(name)
                .filter(|_| !never_added.contains(name))?;
            entry.load().ok().map(Arc::new)
        };
        let mut added = rounds
            .survey(&selection.scenarios, earlier.as_ref(), &may_join)
            .await;
        let mut scenarios = rounds.run(&selection.scenarios).await;
        for name in harness.flawed_foundations() {
            if added.iter().all(|it| it.name != name) {
                added.extend(may_join(&name));
            }
        }
        rounds.info.selected += added.len();
        scenarios.extend(rounds.run(&added).await);

        let mut run = RunResult {
            info: rounds.info.clone(),
            scenarios,
            load_errors: (selection.broken.iter())
                .map(|error| harness.redact(error.to_string()))
                .collect(),
            ..RunResult::default()
        };
        if let Some(baseline) = &baseline {
            let all = [&selection.scenarios[..], &added].concat();
            look_again(&mut rounds, baseline, &catalogue, &all, &mut run).await;
        }
        let diagnosis = rounds.diagnosis;

        let own = selection.scenarios.iter().filter(|it| it.path.is_some());
        let warnings = own.flat_map(|loaded| loaded.warnings()).map(|warning| {
            let line = warning.line.unwrap_or(1);
            harness.redact(format!("{}:{line}: {}", warning.file, warning.message))
        });
        let is_empty_shard = self.shard.is_some() && selection.scenarios.is_empty();
        let stand_in = is_demo.then(not_your_client);
        let failed_fast = self.fail_fast && run.scenarios.iter().any(|it| it.turns_run_red(strict));
        let stopped = failed_fast && run.scenarios.len() < run.info.selected;
        let mut run = RunResult {
            duration_ms: started.elapsed().as_millis() as u64,
            notes: attach::notes(&harness)
                .into_iter()
                .chain(stand_in)
                .chain((!added.is_empty()).then(|| harness.redact(why_added(&added)).into()))
                .chain(stopped.then(|| "--fail-fast stopped the run".into()))
                .chain(warnings.map(Note::from))
                .chain(
                    is_empty_shard.then(|| "this shard got no scenario: use fewer shards".into()),
                )
                .collect(),
            diagnosis: diagnosis.map(|diagnosis| {
                harness.redact(format!("{}. {}", diagnosis.seen, diagnosis.advice))
            }),
            interrupted: harness.interrupt().is_cancelled() && !failed_fast,
            ..run
        };
        if let Some(baseline) = &mut baseline {
            baseline.settle(&mut run, &catalogue, harness.secrets());
        }
        run.fixes = before
            .map(|before| run.fixes_since(&before))
            .unwrap_or_default();
        reports.tell(Progress::RunFinished(&run));
        reports.finish(&[run])
    }

    fn rerun(&self, loaded: &Loaded, seed: u64, strict: bool) -> String {
        let selector = loaded
            .path
            .as_ref()
            .map_or_else(|| loaded.name.clone(), |path| path.display().to_string());
        self.attach.rerun(selector, seed, self.repeat, strict)
    }
}

fn why_added(added: &[Arc<Loaded>]) -> String {
    let names = Vec::from_iter(added.iter().map(|loaded| loaded.name.as_str()));
    format!(
        "Authstage also ran {}, to report what it had to work around in the scenarios that you selected",
        names.join(", ")
    )
}

/// Runs again what a change to the baseline would rest on, since one run may have been chance.
async fn look_again(
    rounds: &mut Rounds<'_>,
    baseline: &BaselineFile,
    catalogue: &Catalogue,
    scenarios: &[Arc<Loaded>],
    run: &mut RunResult,
) {
    let alone = rounds.schedule.alone();
    for _ in 0..LOOKS_BEFORE_STALE {
        let passed = baseline.stale_by(run, catalogue);
        (rounds.repeat(scenarios, &passed, alone, &mut run.scenarios)).await;
    }
    if baseline.update && run.why_unhealthy().is_none() {
        let racing = scenarios.iter().filter(|loaded| {
            let mut steps = loaded.scenario.steps.iter();
            steps.any(|step| step.races())
        });
        let mut names = baseline.new_sources(run);
        names.extend(racing.map(|loaded| rounds.harness.redact(&loaded.name)));
        let names = vec![names; LOOKS_BEFORE_UPDATE].concat();
        let schedule = Schedule {
            keep_going: true,
            shares_runs: false,
            ..rounds.schedule
        };
        (rounds.repeat(scenarios, &names, schedule, &mut run.scenarios)).await;
    }
}

pub(super) fn jobs_or_cores(jobs: Option<NonZeroUsize>) -> usize {
    jobs.or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, usize::from)
        .min(MAX_JOBS)
}
