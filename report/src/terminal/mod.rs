//! The report for a terminal or a CI log.

mod ending;
mod failure;
mod log;
mod problems;
mod side_by_side;
pub(crate) mod style;
mod traffic;

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anstream::AutoStream;
use indicatif::{ProgressBar, ProgressStyle};

use self::style::{BOLD, DIM, Lines, paint};
use crate::text::{counted, defuse, duration, one_line};
use crate::{Progress, Redacted, Reporter, RunInfo, ScenarioResult, Verdict};

const NAME_COLUMN: usize = 44;
/// The most of one line of somebody else's text.
const WIDTH: usize = 240;
/// Up to this many scenarios, each gets a line.
const SHORT_RUN: usize = 60;
/// A survey that takes longer tells of its progress, even in a short run.
const SHORT_WAIT: Duration = Duration::from_secs(3);
const PROGRESS_EVERY: usize = 50;

/// Prints scenarios as they end, then an example of each problem, then the ranked list of them.
pub struct Terminal {
    out: Box<dyn Write + Send>,
    verbose: bool,
    bar: Option<ProgressBar>,
    running: Vec<Redacted>,
    selected: usize,
    started: Instant,
    finished: usize,
    /// The rules and the reasons that have had a line.
    seen: HashSet<Redacted>,
}

impl Terminal {
    /// Writes to stdout, in colour and with a progress bar if it is a terminal. Honours `NO_COLOR`.
    pub fn stdout() -> Self {
        let mut terminal = Self::coloured(AutoStream::auto(io::stdout()));
        terminal.bar = io::stdout().is_terminal().then(progress_bar);
        terminal
    }

    /// For a terminal that others write to as well, whose lines the bar would break into.
    #[must_use]
    pub fn without_bar(mut self) -> Self {
        self.bar = None;
        self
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
            selected: 0,
            started: Instant::now(),
            finished: 0,
            seen: HashSet::new(),
        }
    }

    /// Also prints the trace as it happens, every scenario with its notes, and all the evidence.
    pub fn verbose(mut self, verbose: bool) -> Self {
        self.verbose = verbose;
        self
    }

    /// In a long run, only a scenario that shows something new gets a line.
    fn scenario_line(&mut self, scenario: &ScenarioResult) -> Lines {
        let mut lines = Lines::default();
        let causes = scenario
            .causes()
            .filter(|it| it.fails(true) && it.known.is_none());
        let signs = causes.map(|it| it.rule.clone());
        let signs = signs.chain(
            scenario
                .reason
                .clone()
                .filter(|_| scenario.verdict == Verdict::Error),
        );
        let seen_before = self.seen.len();
        self.seen.extend(signs);
        self.finished += 1;
        let is_brief = self.selected > SHORT_RUN && !self.verbose;
        let is_notable = scenario.flaky().is_some() || scenario.kept_sandbox.is_some();
        if !is_brief || is_notable {
            lines.verdict(scenario);
            lines.remarks(scenario, self.verbose);
        } else if self.seen.len() > seen_before {
            lines.verdict(scenario);
        }
        if is_brief && self.bar.is_none() && self.finished.is_multiple_of(PROGRESS_EVERY) {
            lines.line(paint(
                DIM,
                format!("       {} of {} done", self.finished, self.selected),
            ));
        }
        lines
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

    fn is_long(&self) -> bool {
        self.selected > SHORT_RUN || self.started.elapsed() > SHORT_WAIT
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
            Progress::Surveying { question } => {
                return bar.set_message(format!("survey: {question}"));
            }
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
            Progress::RunStarted(info) => {
                (self.selected, self.finished) = (info.selected, 0);
                self.seen.clear();
                lines.opening(info);
            }
            Progress::Traced { name, entry } if self.verbose => {
                let lead = format!("{:>7} {}", duration(entry.at_us / 1000), one_line(name, 80));
                lines.entry(&(paint(DIM, lead) + " "), entry);
            }
            Progress::Surveying { question }
                if self.verbose || (self.bar.is_none() && self.is_long()) =>
            {
                lines.line(paint(DIM, format!("       survey: {question}")));
            }
            Progress::ScenarioFinished(scenario) => lines = self.scenario_line(scenario),
            Progress::RunFinished(run) => return self.end(run),
            Progress::Surveying { .. }
            | Progress::ScenarioStarted { .. }
            | Progress::Traced { .. } => {}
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

    fn verdict(&mut self, scenario: &ScenarioResult) {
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
    }

    fn remarks(&mut self, scenario: &ScenarioResult, verbose: bool) {
        if scenario.verdict == Verdict::Skip {
            return;
        }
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
}
