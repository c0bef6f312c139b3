//! The report for a terminal or a CI log.

mod failure;
mod log;
mod side_by_side;
pub(crate) mod style;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstream::AutoStream;
use indicatif::{ProgressBar, ProgressStyle};

use self::style::{BOLD, DIM, GREEN, Lines, RED, YELLOW, paint};
use crate::text::{counted, defuse, duration, one_line};
use crate::{Progress, Redacted, Reporter, RunInfo, RunResult, ScenarioResult, Shelf, Verdict};

const NAME_COLUMN: usize = 44;

/// Prints a line for each scenario as it ends, then each failure in full, then a summary.
pub struct Terminal {
    out: Box<dyn Write + Send>,
    verbose: bool,
    bar: Option<ProgressBar>,
    running: Vec<Redacted>,
    shelf: Shelf,
}

impl Terminal {
    /// Writes to stdout, in colour and with a progress bar if it is a terminal. Honours `NO_COLOR`.
    pub fn stdout() -> Self {
        let mut terminal = Self::coloured(AutoStream::auto(io::stdout()));
        terminal.bar = io::stdout().is_terminal().then(progress_bar);
        terminal
    }

    /// Writes plain lines to `out`.
    pub fn plain(out: impl Write + Send + 'static) -> Self {
        Self::coloured(AutoStream::never(Box::new(out) as Box<dyn Write + Send>))
    }

    /// Writes lines with colour codes to `out`.
    pub fn coloured(out: impl Write + Send + 'static) -> Self {
        Self {
            out: Box::new(out),
            verbose: false,
            bar: None,
            running: Vec::new(),
            shelf: Shelf::default(),
        }
    }

    /// Also prints the trace as it happens, each scenario's notes, and the evidence for warnings.
    pub fn verbose(mut self, verbose: bool) -> Self {
        self.verbose = verbose;
        self
    }

    /// Takes the evidence of failures from this shelf.
    pub fn shelf(mut self, shelf: Shelf) -> Self {
        self.shelf = shelf;
        self
    }

    fn print_failures(&mut self, run: &RunResult) -> io::Result<()> {
        let fails = |scenario: &&ScenarioResult| scenario.fails_run(run.info.strict);
        let warned = (run.scenarios.iter())
            .filter(|scenario| scenario.verdict == Verdict::Warn && !fails(scenario));
        // The gravest come last, where a reader of a log starts.
        for scenario in warned.chain(run.scenarios.iter().filter(fails)) {
            let mut lines = Lines::default();
            lines.blank();
            lines.failure(
                &*self.shelf.whole(scenario)?,
                self.verbose || fails(&scenario),
            );
            // Whatever comes next starts with a blank line of its own.
            self.print(&Lines(format!("{}\n", lines.0.trim_end())))?;
        }
        Ok(())
    }

    fn print(&mut self, lines: &Lines) -> io::Result<()> {
        let mut write = || {
            self.out.write_all(defuse(&lines.0).as_bytes())?;
            self.out.flush()
        };
        match &self.bar {
            _ if lines.0.is_empty() => Ok(()),
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn advance_bar(&mut self, progress: Progress<'_>) {
        let Some(bar) = &self.bar else { return };
        match progress {
            Progress::RunStarted(info) => {
                bar.set_length(info.selected as u64);
                bar.enable_steady_tick(Duration::from_millis(120));
            }
            Progress::ScenarioStarted { name } => self.running.push(name.clone()),
            Progress::ScenarioFinished(scenario) => {
                self.running.retain(|name| *name != scenario.name);
                bar.inc(1);
            }
            Progress::RunFinished(_) => return bar.finish_and_clear(),
            Progress::Traced { .. } => return,
        }
        let names: Vec<&str> = self.running.iter().map(Redacted::as_str).collect();
        bar.set_message(one_line(&names.join(", "), 200));
    }
}

impl Reporter for Terminal {
    fn report(&mut self, progress: Progress<'_>) -> io::Result<()> {
        self.advance_bar(progress);
        let mut lines = Lines::default();
        match progress {
            Progress::RunStarted(info) => lines.opening(info),
            Progress::Traced { name, entry } if self.verbose => {
                let lead = format!("{:>7} {}", duration(entry.at_us / 1000), one_line(name, 80));
                lines.entry(&(paint(DIM, lead) + " "), entry);
            }
            Progress::ScenarioFinished(scenario) => lines.verdict(scenario, self.verbose),
            Progress::RunFinished(run) => {
                self.print_failures(run)?;
                lines.closing(run);
            }
            Progress::ScenarioStarted { .. } | Progress::Traced { .. } => {}
        }
        self.print(&lines)
    }
}

fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {pos}/{len} {elapsed} {wide_msg}");
    ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()))
}

impl Lines {
    fn opening(&mut self, info: &RunInfo) {
        let client = paint(BOLD, one_line(&info.client_title(), 120));
        let shard = info
            .shard
            .map(|shard| format!(" (shard {shard})"))
            .unwrap_or_default();
        self.line(format!(
            "Testing {client}: {}{shard}, seed {}",
            counted(info.selected, "scenario"),
            info.seed
        ));
        self.blank();
    }

    fn verdict(&mut self, scenario: &ScenarioResult, verbose: bool) {
        let status = match scenario.fails_run(false) {
            true => scenario.status().to_uppercase(),
            false => scenario.status().into_owned(),
        };
        let status = paint(style::of_scenario(scenario), format!("{status:>5}"));
        let name = one_line(&scenario.name, 120);
        if scenario.verdict == Verdict::Skip {
            return self.line(format!("{status}  {}", paint(DIM, name)));
        }
        let time = paint(DIM, format!("{:>7}", duration(scenario.duration_ms)));
        self.line(format!("{status}  {name:<NAME_COLUMN$} {time}"));

        let repeats = scenario.repeats.filter(|repeats| repeats.failed > 0);
        let kept = scenario
            .kept_sandbox
            .as_ref()
            .map(|path| format!("sandbox kept, with its secrets, in {path}"));
        let notes = scenario
            .notes
            .iter()
            .filter(|_| verbose)
            .map(|note| format!("note: {note}"));
        let remarks = scenario
            .headline()
            .into_iter()
            .chain(repeats.map(|repeats| repeats.to_string()));
        for remark in remarks.chain(notes) {
            self.hanging("       ", &one_line(&remark, 200));
        }
        if let Some(kept) = kept {
            self.hanging("       ", &kept);
        }
    }

    fn closing(&mut self, run: &RunResult) {
        let strict = run.info.strict;
        let failed: Vec<_> = (run.scenarios.iter())
            .filter(|scenario| scenario.fails_run(strict))
            .map(|scenario| scenario.name.as_str())
            .collect();
        for (why, names) in run.skips() {
            self.blank();
            self.hanging(
                format!("{} ", paint(BOLD, format!("Skipped {}:", names.len()))),
                &why,
            );
            self.wrapped(&names);
        }
        self.notes(run);
        for (title, text) in run.mishaps() {
            self.blank();
            self.hanging(format!("{} ", paint(RED, format!("{title}:"))), text);
        }
        if run.scenarios.len() > 1 && !failed.is_empty() {
            self.blank();
            self.line(paint(RED, "Failed:"));
            self.wrapped(&failed);
        }
        let style = match run.exit_code(strict) {
            0 => GREEN,
            4 => YELLOW,
            _ => RED,
        };
        self.blank();
        self.line(format!(
            "{} in {}",
            paint(style, run.tally()),
            duration(run.duration_ms)
        ));
    }

    /// The run's notes and those of passing scenarios, each said once: a pass may rest on one.
    fn notes(&mut self, run: &RunResult) {
        let passed = run
            .scenarios
            .iter()
            .filter(|scenario| scenario.verdict == Verdict::Pass);
        let mut said: Vec<&Redacted> = Vec::new();
        for note in run
            .notes
            .iter()
            .chain(passed.flat_map(|scenario| &scenario.notes))
        {
            if said.is_empty() {
                self.blank();
            }
            if !said.contains(&note) {
                self.hanging(format!("{} ", paint(BOLD, "Note:")), note);
                said.push(note);
            }
        }
    }

    fn wrapped(&mut self, names: &[&str]) {
        let mut line = String::new();
        for name in names {
            if !line.is_empty() && line.len() + name.len() > 96 {
                self.line(std::mem::take(&mut line));
            }
            line.extend(["  ", &one_line(name, 120)]);
        }
        self.line(line);
    }
}
