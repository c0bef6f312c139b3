//! The options that choose a run's reports.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::PathBuf;

use authstage_report::{
    EvidenceFile, JsonLines, Progress, ReportFile, Reporter, RunResult, ScenarioResult, Terminal,
    Verdict, github, markdown, write_results,
};
use clap::{Args, ValueEnum};

use super::failure::{Failure, Outcome};

#[derive(Debug, Args)]
#[command(next_help_heading = "Reports")]
pub struct Output {
    /// What to print on stdout
    #[arg(long, value_enum, default_value_t = Format::Pretty)]
    format: Format,
    /// Print each request as it is answered, and every failure in full
    #[arg(long, short)]
    verbose: bool,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write a self-contained page, with a diagram of each scenario
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the JSON, JUnit and HTML reports, with each scenario's traffic and logs, all redacted
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A debugger prints to the terminal too.
    #[arg(skip)]
    pub shares_terminal: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Pretty,
    Json,
    Jsonl,
    Markdown,
}

impl Output {
    /// Refuses a report whose path is that of an input, or of another report.
    fn spare(&self, inputs: Vec<PathBuf>) -> anyhow::Result<()> {
        let real = |path: &PathBuf| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        let mut taken: Vec<PathBuf> = inputs.iter().filter_map(real).collect();
        for (flag, path) in [("--junit", &self.junit), ("--html", &self.html)] {
            let Some(path) = path
                .as_ref()
                .and_then(real)
                .filter(|path| !path.starts_with("/dev"))
            else {
                continue;
            };
            anyhow::ensure!(
                !taken.contains(&path),
                "{flag} would overwrite {}, which this command also uses",
                path.display()
            );
            taken.push(path);
        }
        Ok(())
    }

    /// Opens the reports, so that a bad path is found before any work is done.
    pub fn open(&self, inputs: Vec<PathBuf>) -> Result<Reports, Failure> {
        self.spare(inputs).map_err(Failure::usage)?;
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let on_github = variable("GITHUB_ACTIONS").is_some_and(|value| value == "true");
        let summary = variable("GITHUB_STEP_SUMMARY").filter(|_| on_github);
        let files = [
            self.junit.clone().map(ReportFile::Junit),
            self.html.clone().map(ReportFile::Html),
            self.out.clone().map(ReportFile::Folder),
            summary.map(|path| ReportFile::StepSummary(path.into())),
        ];
        let files: Vec<_> = files.into_iter().flatten().collect();
        files
            .iter()
            .try_for_each(ReportFile::prepare)
            .map_err(Failure::usage)?;

        let terminal = |terminal: Terminal| Box::new(terminal.verbose(self.verbose));
        let live: Option<Box<dyn Reporter>> = match self.format {
            Format::Pretty if self.shares_terminal => {
                Some(terminal(Terminal::stdout().without_bar()))
            }
            Format::Pretty => Some(terminal(Terminal::stdout())),
            Format::Jsonl => Some(Box::new(JsonLines(io::stdout()))),
            _ if self.verbose => Some(terminal(Terminal::plain(io::stderr()))),
            _ => None,
        };
        Ok(Reports {
            traced: self.verbose,
            shows_passes: self.html.is_some() || self.out.is_some() || self.format == Format::Json,
            format: self.format,
            on_github,
            files,
            live,
            evidence: EvidenceFile::default(),
            broken: None,
        })
    }
}

/// The reports of one command.
pub struct Reports {
    /// Whether a report shows the trace as it happens.
    pub traced: bool,
    /// Whether a report shows, at the end, the evidence of scenarios that passed.
    shows_passes: bool,
    evidence: EvidenceFile,
    format: Format,
    on_github: bool,
    files: Vec<ReportFile>,
    live: Option<Box<dyn Reporter>>,
    /// Why the live report stopped.
    broken: Option<io::Error>,
}

impl Reports {
    /// Passes on a moment of the run. An error is kept for [`Reports::finish`].
    pub fn tell(&mut self, progress: Progress<'_>) {
        self.write_live(|live| live.report(progress));
    }

    /// Reports a scenario that has ended, and takes its evidence out of memory.
    pub fn conclude(&mut self, result: &mut ScenarioResult) {
        self.tell(Progress::ScenarioFinished(result));
        self.free_memory(result);
    }

    /// Changes the result of a scenario that has been reported, with its evidence at hand.
    pub fn amend(&mut self, result: &mut ScenarioResult, change: impl FnOnce(&mut ScenarioResult)) {
        if let Ok(Cow::Owned(whole)) = result.with_evidence() {
            *result = whole;
        }
        change(result);
        self.free_memory(result);
    }

    /// Moves a scenario's evidence to disk, or drops it if no report will show it.
    fn free_memory(&mut self, result: &mut ScenarioResult) {
        if result.verdict == Verdict::Pass && result.observed.is_empty() && !self.shows_passes {
            (result.trace, result.output) = Default::default();
        } else {
            self.evidence.store(result);
        }
    }

    /// Whether stdout can no longer be written to.
    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    /// Prints runs that are already over.
    pub fn replay(&mut self, runs: &[RunResult]) {
        if runs.len() > 1 && self.format == Format::Pretty {
            self.broken = Terminal::stdout().side_by_side(runs).err();
        } else {
            self.write_live(|live| runs.iter().try_for_each(|run| live.replay(run)));
        }
    }

    /// Writes what needs the whole result, going on past an error, and gives the gravest exit code.
    pub fn finish(self, runs: &[RunResult]) -> Outcome {
        let mut errors: Vec<_> = self
            .files
            .iter()
            .filter_map(|file| file.write(runs).err())
            .collect();
        let printed = match self.format {
            Format::Json => write_results(io::stdout(), runs),
            Format::Markdown => io::stdout().write_all(markdown(runs).as_bytes()),
            Format::Pretty | Format::Jsonl => Ok(()),
        };
        let unprinted = self.broken.or(printed.err());
        errors.extend(
            unprinted.map(|error| io::Error::other(format!("cannot write to stdout: {error}"))),
        );
        if self.on_github {
            // The runner reads both streams, and stdout may be JSON.
            let annotations = github::annotations(runs);
            errors.extend(io::stderr().write_all(annotations.as_bytes()).err());
        }
        if !errors.is_empty() {
            let messages: Vec<_> = errors.iter().map(io::Error::to_string).collect();
            return Err(Failure::usage(anyhow::anyhow!(messages.join("; "))));
        }
        Ok(RunResult::gravest_exit_code(runs))
    }

    fn write_live(&mut self, write: impl FnOnce(&mut dyn Reporter) -> io::Result<()>) {
        if let Some(live) = self.live.as_deref_mut().filter(|_| self.broken.is_none()) {
            self.broken = write(live).err();
        }
    }
}
