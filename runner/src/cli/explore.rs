//! `scenario explore`.

use std::io::{IsTerminal, Write};
use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use authstage_report::{Progress, Reporter, RunInfo, RunResult, Terminal};
use clap::{ArgGroup, Args, ValueEnum};
use serde::Serialize;

use super::attach::{self, Attach};
use super::failure::{Failure, Outcome, printable};
use super::print;
use super::run::jobs_or_cores;
use crate::explore::{Discovery, News, Settings, Summary, explore, replayed};

/// How often a log, which cannot be redrawn, gets a line of progress.
const LOG_INTERVAL: Duration = Duration::from_secs(10);
const ALL_SKIPPED: u8 = 4;

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("limit").required(true).multiple(true))]
pub struct Explore {
    /// How many scenarios to generate
    #[arg(long, value_name = "N", group = "limit", value_parser = super::at_least_one::<NonZeroU64>)]
    runs: Option<NonZeroU64>,
    /// Start no new scenario after this long
    #[arg(long, value_name = "SECONDS", group = "limit", value_parser = attach::seconds)]
    duration: Option<f64>,
    /// The same seed gives the same scenarios [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many scenarios run at once [default: the number of cores]
    #[arg(long, short, value_name = "N", value_parser = super::at_least_one::<NonZeroUsize>)]
    jobs: Option<NonZeroUsize>,
    /// Where to write a scenario file for each bug
    #[arg(long, value_name = "DIR", default_value = "explored")]
    out: PathBuf,
    /// Stop after this many different bugs
    #[arg(long, value_name = "N")]
    stop_after: Option<NonZeroUsize>,
    /// How many times to replay each bug, to see how reliably it shows
    #[arg(long, value_name = "N", default_value = "5", value_parser = replays)]
    replays: NonZeroU32,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// What to print on stdout
    #[arg(long, value_enum, default_value_t = Format::Pretty)]
    format: Format,
    #[command(flatten)]
    attach: Attach,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Format {
    Pretty,
    Json,
}

/// The document of `scenario run`, with a scenario for each violation, and what the search covered.
#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    run: &'a RunResult,
    explore: &'a Summary,
}

impl Explore {
    pub async fn execute(self) -> Outcome {
        let started = Instant::now();
        if let Some(file) = self.out.ancestors().find(|it| it.exists() && !it.is_dir()) {
            let problem = anyhow::anyhow!("--out: {} is not a folder", file.display());
            return Err(Failure::usage(problem));
        }
        super::demo::require_client(&self.attach)?;
        let harness = Arc::new(self.attach.harness(&[])?);
        let settings = Settings {
            seed: self.seed.unwrap_or_else(|| rand::random::<u16>().into()),
            runs: self.runs.map(u64::from),
            duration: self.duration.map(Duration::from_secs_f64),
            stop_after: self.stop_after.map(usize::from),
            replays: self.replays.into(),
            jobs: jobs_or_cores(self.jobs),
            folder: self.out.clone(),
        };
        let (client, seed) = (harness.redact(&harness.client().name), settings.seed);
        let mut ticker = Ticker::new(settings.runs);
        ticker.say(&format!("Exploring {client}, seed {seed}"));
        let summary = explore(&harness, &settings, |news| ticker.follow(news)).await;
        ticker.clear();
        let summary = summary?;

        let found = summary.discoveries.iter().map(|discovery| {
            let mut result = discovery.result.clone();
            let file = discovery.file.display().to_string();
            result.file = Some(harness.redact(&file));
            result.rerun = Some(harness.redact(self.attach.rerun(file, seed, 1, self.strict)));
            result
        });
        let scenarios: Vec<_> = found.chain(summary.obstacle.clone()).collect();
        let run = RunResult {
            info: RunInfo {
                seed,
                client,
                strict: self.strict,
                selected: scenarios.len(),
                ..RunInfo::default()
            },
            duration_ms: started.elapsed().as_millis() as u64,
            scenarios,
            notes: attach::notes(&harness),
            interrupted: harness.interrupt().is_cancelled(),
            ..RunResult::default()
        };
        self.report(&run, &summary)?;
        Ok(match run.exit_code(self.strict) {
            ALL_SKIPPED if summary.runs > summary.idle => 0,
            code => code,
        })
    }

    fn report(&self, run: &RunResult, explore: &Summary) -> Result<(), Failure> {
        if let Format::Json = self.format {
            let document = serde_json::to_string(&Document { run, explore });
            let document = document.context("cannot make the report")?;
            let written = writeln!(std::io::stdout(), "{document}");
            return Ok(written.context("cannot write the report")?);
        }
        if !run.scenarios.is_empty() {
            let written = Terminal::stdout().report(Progress::RunFinished(run));
            written.context("cannot write the report")?;
        }
        print(&closing(explore, run))
    }
}

fn closing(summary: &Summary, run: &RunResult) -> String {
    if summary.runs == 0 {
        let why = match summary.obstacle {
            _ if run.interrupted => "the search was interrupted",
            Some(_) => "the run above has to work first",
            None => "the client has no `call`, `connect` or `bridge` command, or time ran out",
        };
        return format!("\nNothing was explored: {why}.\n");
    }
    let found: String = (summary.discoveries.iter())
        .map(|discovery| format!("  {}\n", describe(discovery)))
        .collect();
    format!(
        "\nTrouble met in one run (x a pair, . not yet; columns as rows; o met, - never met):\n{}\n\
         {}, seed {}, {} s\n{found}",
        summary.coverage.table(),
        figures(summary, None),
        run.info.seed,
        run.duration_ms / 1000,
    )
}

fn figures(summary: &Summary, planned: Option<u64>) -> String {
    let coverage = &summary.coverage;
    format!(
        "runs: {}{} ({} broke a rule, {} proved nothing), pairs: {} of {}, violations: {}",
        summary.runs,
        planned.map(|runs| format!("/{runs}")).unwrap_or_default(),
        summary.failed,
        summary.idle,
        coverage.pairs.len(),
        coverage.possible_pairs(),
        summary.discoveries.len(),
    )
}

fn describe(discovery: &Discovery) -> String {
    format!(
        "{}: {} (steps: {}; {})",
        discovery.rule,
        discovery.file.display(),
        discovery.steps,
        replayed(discovery.replays).to_lowercase(),
    )
}

fn replays(text: &str) -> Result<NonZeroU32, &'static str> {
    let count = text
        .parse::<NonZeroU32>()
        .ok()
        .filter(|it| it.get() <= 1000);
    count.ok_or("give a number from 1 to 1000")
}

/// Progress on stderr: one line that a terminal redraws, or a line now and then in a log.
struct Ticker {
    planned: Option<u64>,
    is_terminal: bool,
    last_logged: Instant,
}

impl Ticker {
    fn new(planned: Option<u64>) -> Self {
        Self {
            planned,
            is_terminal: std::io::stderr().is_terminal(),
            last_logged: Instant::now(),
        }
    }

    fn follow(&mut self, news: News<'_>) {
        match news {
            News::Ran(summary) if self.is_terminal => {
                self.clear();
                let _ = write!(std::io::stderr(), "{}", figures(summary, self.planned));
            }
            News::Ran(summary) if self.last_logged.elapsed() >= LOG_INTERVAL => {
                self.say(&figures(summary, self.planned));
            }
            News::Ran(_) => {}
            News::Shrinking { run, rule } => {
                self.say(&format!("run {run} broke {rule}; shrinking"))
            }
            News::Discovered(discovery) => self.say(&format!("found {}", describe(discovery))),
        }
    }

    fn say(&mut self, line: &str) {
        self.clear();
        self.last_logged = Instant::now();
        let _ = writeln!(std::io::stderr(), "{}", printable(line));
    }

    fn clear(&self) {
        if self.is_terminal {
            let _ = write!(std::io::stderr(), "\r\x1b[2K");
        }
    }
}
