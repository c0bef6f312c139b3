//! What is printed when a run is over. The last screen is the ranked list of problems.

use std::collections::HashSet;
use std::io;

use super::Terminal;
use super::style::{BOLD, GREEN, Lines, RED, YELLOW, paint};
use crate::note::other_notes;
use crate::problem::Problem;
use crate::text::{duration, one_line, some_of};
use crate::{RunResult, ScenarioResult, Verdict};

/// Up to this many examples are shown with all their evidence.
const FULL_EXAMPLES: usize = 4;
const FEW_NAMES: usize = 3;
const WRAP_AT: usize = 100;

impl Terminal {
    pub(super) fn end(&mut self, run: &RunResult) -> io::Result<()> {
        let problems = run.problems();
        for scenarios in run.breakdowns().values() {
            let names: Vec<_> = scenarios[1..]
                .iter()
                .map(|scenario| scenario.name.as_str())
                .collect();
            self.block(scenarios[0], |lines, scenario| {
                lines.failure(scenario, true);
                lines.wrapped("  also in   ", &names);
            })?;
        }
        match self.verbose {
            true => {
                let observed = problems.iter().filter(|problem| problem.is_only_observed());
                self.examples(&Vec::from_iter(observed.cloned()), run.info.strict)?;
                self.every_failure(run)?;
            }
            false => self.examples(&problems, run.info.strict)?,
        }
        let mut lines = Lines::default();
        lines.left_open(run, self.verbose);
        lines.ranking(&problems);
        lines.outcome(run);
        if !run.fixes.is_empty() {
            lines.blank();
            lines.line("Of the earlier run's problems:");
        }
        for fix in &run.fixes {
            let names = Vec::from_iter(fix.scenarios.iter().map(|name| name.as_str()));
            let places = (!names.is_empty()).then(|| format!(" in {}", some_of(&names, FEW_NAMES)));
            let line = format!("{}{}", fix.rule, places.unwrap_or_default());
            lines.line(format!(
                "  {:<12}{}",
                fix.state.to_string(),
                one_line(&line, 2 * WRAP_AT)
            ));
        }
        self.print(&lines)
    }

    /// The gravest come last, where a reader of a log starts.
    fn every_failure(&mut self, run: &RunResult) -> io::Result<()> {
        for verdict in [Verdict::Warn, Verdict::Fail] {
            for scenario in run
                .scenarios
                .iter()
                .filter(|scenario| scenario.verdict == verdict)
            {
                self.block(scenario, |lines, scenario| lines.failure(scenario, true))?;
            }
        }
        Ok(())
    }

    fn examples(&mut self, problems: &[Problem<'_>], strict: bool) -> io::Result<()> {
        let new = || problems.iter().filter(|problem| !problem.known);
        let of_scenarios = new().filter(|problem| !problem.is_only_observed());
        let examples: HashSet<_> = of_scenarios
            .map(|problem| &problem.example.0.name)
            .collect();
        let mut shown = HashSet::new();
        for problem in new().rev() {
            let (scenario, _) = problem.example;
            let is_brief = examples.len() > FULL_EXAMPLES || problem.is_only_observed();
            // One scenario in full may be the example of several problems.
            let is_repeat = !is_brief && !shown.insert(&scenario.name);
            if is_repeat && !is_brief && problem.scenarios.len() == 1 {
                continue;
            }
            self.block(scenario, |lines, scenario| {
                match is_brief || is_repeat {
                    true => lines.brief_example(problem, scenario),
                    false => lines.failure(scenario, scenario.fails_run(strict)),
                }
                lines.other_scenarios(problem);
            })?;
        }
        Ok(())
    }

    /// Prints what `write` makes of a scenario with its evidence, after a blank line.
    fn block(
        &mut self,
        scenario: &ScenarioResult,
        write: impl FnOnce(&mut Lines, &ScenarioResult),
    ) -> io::Result<()> {
        let mut lines = Lines::default();
        lines.blank();
        write(&mut lines, &*scenario.with_evidence()?);
        self.print(&Lines(format!("{}\n", lines.0.trim_end())))
    }
}

impl Lines {
    fn left_open(&mut self, run: &RunResult, verbose: bool) {
        let most = if verbose { usize::MAX } else { FEW_NAMES };
        let mut remarks = Lines::default();
        let mut remark = |title: String, text: &str| {
            remarks.hanging(format!("{} ", paint(BOLD, title + ":")), text)
        };
        for (why, names) in run.skips() {
            remark(
                format!("Skipped {}", names.len()),
                &format!("{why} ({})", some_of(&names, most)),
            );
        }
        // A pass may rest on a note, so each is said once.
        let passed = run
            .scenarios
            .iter()
            .filter(|scenario| scenario.verdict == Verdict::Pass);
        let of_passes = passed.flat_map(|scenario| other_notes(&scenario.notes));
        let mut said = HashSet::new();
        for note in other_notes(&run.notes)
            .chain(of_passes)
            .filter(|note| said.insert(*note))
        {
            remark("Note".into(), note);
        }
        for gap in run.gaps() {
            remark(gap.kind.to_string(), &gap.told(most));
        }
        if !remarks.0.is_empty() {
            self.blank();
            self.0 += &remarks.0;
        }
    }

    fn outcome(&mut self, run: &RunResult) {
        for (title, text) in run.mishaps() {
            self.blank();
            self.hanging(format!("{} ", paint(RED, format!("{title}:"))), text);
        }
        let style = match run.exit_code(run.info.strict) {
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
        let strict = run.info.strict;
        let any = |test: fn(&ScenarioResult, bool) -> bool| {
            run.scenarios.iter().any(|scenario| test(scenario, strict))
        };
        if any(ScenarioResult::turns_run_red) && !any(ScenarioResult::fails_run) {
            let why = "The run fails for the problems above, although no scenario was about them.";
            self.line(paint(RED, why));
        }
    }

    /// `lead` fills a column of twelve, under which further lines are indented.
    pub(super) fn wrapped(&mut self, lead: &str, names: &[&str]) {
        let (mut lead, mut line) = (lead, String::new());
        for name in names {
            if !line.is_empty() && line.len() + name.len() > WRAP_AT {
                self.line(format!("{lead}{}", std::mem::take(&mut line)));
                lead = "            ";
            }
            line.extend([&one_line(name, 120), "  "]);
        }
        if !line.is_empty() {
            self.line(format!("{lead}{line}"));
        }
    }
}
