//! A run's problems: a worked example of each, and the ranked list.

use super::WIDTH;
use super::style::{self, BOLD, DIM, Lines, YELLOW, paint};
use crate::changes::Changes;
use crate::problem::{Problem, count_of};
use crate::text::one_line;
use crate::{Level, ScenarioResult};

/// In a longer list, a warning gets one line.
const SHORT_LIST: usize = 10;
const SCREEN_WIDTH: usize = 120;
const LEAD_UP: usize = 3;

impl Lines {
    /// A problem in a few lines. `scenario` is its example, with the evidence.
    pub(super) fn brief_example(&mut self, problem: &Problem<'_>, scenario: &ScenarioResult) {
        let (_, cause) = problem.example;
        let title = paint(style::of_level(problem.level), problem.title());
        self.hanging(format!("{title}: "), problem.message);
        let place = scenario.place_of(cause).map(|place| format!(", {place}"));
        self.field(
            "at",
            Some(&format!("{}{}", scenario.name, place.unwrap_or_default())),
        );
        if problem.level == Level::Error {
            self.field(
                "actual",
                cause
                    .actual
                    .as_deref()
                    .map(|it| one_line(it, WIDTH))
                    .as_deref(),
            );
            self.marked(cause, scenario, LEAD_UP);
            self.symptoms(cause, scenario);
        }
        self.field("hint", problem.hint);
        self.field("remark", cause.remark());
        self.field("rerun", scenario.rerun.as_deref());
    }

    pub(super) fn other_scenarios(&mut self, problem: &Problem<'_>) {
        let (scenario, cause) = problem.example;
        let is_untold = |rule: &&str| scenario.symptoms_of(cause).all(|it| it.rule != *rule);
        let rules: Vec<_> = problem.symptoms.iter().copied().filter(is_untold).collect();
        self.wrapped(&format!("  {} ", paint(DIM, "also as  ")), &rules);
        if let [_, others @ ..] = &problem.scenarios[..] {
            self.wrapped(&format!("  {} ", paint(DIM, "also in  ")), others);
        }
    }

    pub(super) fn ranking(&mut self, problems: &[Problem<'_>]) {
        if !problems.is_empty() {
            self.blank();
            self.line(paint(BOLD, count_of(problems)));
            self.list(problems);
        }
    }

    pub(super) fn changes(&mut self, changes: &Changes<'_>) {
        for (title, problems) in changes.groups() {
            self.blank();
            self.line(paint(BOLD, format!("{title}: {}", problems.len())));
            self.list(problems);
        }
    }

    fn list(&mut self, problems: &[Problem<'_>]) {
        for (rank, problem) in (1..).zip(problems) {
            let (style, title) = match problem.known {
                true => (YELLOW, format!("known[{}]", one_line(problem.rule, 80))),
                false => (style::of_level(problem.level), problem.title()),
            };
            let used = title.chars().count() + problem.reach().len();
            let lead = format!("{rank:>3}. {} in {}", paint(style, title), problem.reach());
            if problem.known || (problem.level != Level::Error && problems.len() > SHORT_LIST) {
                let room = SCREEN_WIDTH.saturating_sub(used + " 10.  in : ".len());
                self.hanging(lead + ": ", &one_line(problem.message, room));
            } else {
                self.line(lead);
                self.hanging("     ", &one_line(problem.message, WIDTH));
            }
        }
    }
}
