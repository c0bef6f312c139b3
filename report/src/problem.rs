//! Problems: each is one cause, with all the findings that follow from it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::grouping::Grouping;
use crate::own_verdict::OwnVerdict;
use crate::rule_group::is_leak_rule;
use crate::text::{counted, one_line};
use crate::{Finding, Harm, Level, RunResult, ScenarioResult};

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Problem<'a> {
    pub rule: &'a str,
    /// The level of the problem's gravest finding.
    pub level: Level,
    pub message: &'a str,
    pub hint: Option<&'a str>,
    /// The scenarios that show the problem, with that of `example` first.
    pub scenarios: Vec<&'a str>,
    /// The other rules that it breaks.
    pub symptoms: BTreeSet<&'a str>,
    pub harm: Harm,
    /// True if the baseline accepts all of the problem's findings.
    pub known: bool,
    /// The scenario that shows it best, and its finding there.
    #[serde(skip)]
    pub example: (&'a ScenarioResult, &'a Finding),
}

/// A cause in one scenario.
struct Case<'a> {
    scenario: &'a ScenarioResult,
    cause: &'a Finding,
    level: Level,
    known: bool,
}

impl RunResult {
    pub fn rules_of_problems(&self) -> Vec<&str> {
        self.problems().iter().map(|problem| problem.rule).collect()
    }

    /// Worst first: new before known, errors before warnings, then by harm, then by reach.
    pub(crate) fn problems(&self) -> Vec<Problem<'_>> {
        let all: Vec<_> = self.scenarios.iter().flat_map(Case::all_in).collect();
        let grouping = Grouping::of(all.iter().map(|case| case.cause));
        let mut cases: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for case in all {
            // A known bug must not pass for a new one.
            let key = (grouping.key_of(case.cause), case.known);
            cases.entry(key).or_default().push(case);
        }
        let mut problems = Vec::from_iter(cases.into_values().filter_map(Problem::of));
        problems.sort_by_key(|problem| {
            (
                problem.known,
                problem.level,
                problem.harm,
                problem.example.1.is_symptom,
                Reverse(problem.scenarios.len()),
            )
        });
        problems
    }
}

/// The example of each problem among findings that belong to no scenario, worst first.
pub fn one_for_each_problem(findings: Vec<Finding>) -> Vec<Finding> {
    let scenario = ScenarioResult {
        findings,
        ..ScenarioResult::default()
    };
    let run = RunResult {
        scenarios: vec![scenario],
        ..RunResult::default()
    };
    let problems = run.problems();
    problems
        .iter()
        .map(|problem| problem.example.1.clone())
        .collect()
}

impl<'a> Case<'a> {
    fn all_in(scenario: &'a ScenarioResult) -> impl Iterator<Item = Self> {
        // A new hang or leak is told by itself, and not under a cause that the baseline knows.
        let stands_out = move |symptom: &&Finding| {
            let cause = scenario.cause_of(symptom);
            symptom.known.is_none()
                && symptom.needs_own_entry()
                && cause.is_some_and(|cause| cause.known.is_some())
        };
        let causes = (scenario.causes()).chain(scenario.findings.iter().filter(stands_out));
        causes.chain(&scenario.observed).filter_map(move |cause| {
            let symptoms = || {
                scenario
                    .symptoms_of(cause)
                    .filter(|symptom| !stands_out(symptom))
            };
            let weighty = || {
                symptoms()
                    .chain([cause])
                    .filter(|finding| finding.fails(true))
            };
            // What the baseline accepts must not make the rest look graver than it is.
            let new = weighty()
                .filter(|finding| finding.known.is_none())
                .map(|finding| finding.level)
                .min();
            Some(Self {
                scenario,
                cause,
                level: new.or(weighty().map(|finding| finding.level).min())?,
                known: new.is_none(),
            })
        })
    }

    /// Orders the cases of a problem so that the best example is least: a scenario that is about
    /// the problem, and about little else.
    fn clutter(&self) -> impl Ord + use<> {
        let scenario = self.scenario;
        (
            self.cause.is_symptom,
            self.level,
            scenario.has_only_observed(self.cause),
            scenario.own_verdict() == OwnVerdict::NotReached,
            Self::all_in(scenario).count(),
            self.cause.request.is_none(),
            scenario.steps.len(),
        )
    }
}

impl<'a> Problem<'a> {
    fn of(cases: Vec<Case<'a>>) -> Option<Self> {
        let best = cases.iter().min_by_key(|case| case.clutter())?;
        let mut seen = BTreeSet::new();
        let names = [best]
            .into_iter()
            .chain(&cases)
            .map(|case| &*case.scenario.name);
        let symptoms = cases
            .iter()
            .flat_map(|case| case.scenario.symptoms_of(case.cause));
        let findings = symptoms.chain(cases.iter().map(|case| case.cause));
        let findings = Vec::from_iter(findings);
        let rules = findings.iter().map(|finding| &*finding.rule);
        Some(Self {
            rule: &best.cause.rule,
            level: cases.iter().map(|case| case.level).min()?,
            message: &best.cause.message,
            hint: best.cause.hint.as_deref(),
            scenarios: names.filter(|name| seen.insert(*name)).collect(),
            symptoms: rules.filter(|rule| best.cause.rule != *rule).collect(),
            harm: findings.iter().map(|finding| finding.harm).min()?,
            known: best.known,
            example: (best.scenario, best.cause),
        })
    }

    /// Whether it turns the run red.
    pub fn fails_run(&self, strict: bool) -> bool {
        !self.known && (strict || self.level == Level::Error)
    }

    /// Whether only its example's `observed` has it, so that no scenario is about it.
    pub fn is_only_observed(&self) -> bool {
        self.example.0.has_only_observed(self.example.1)
    }

    /// Whether a problem of another run is this one. Its name may differ: a result from before causes
    /// were named has only the symptom, and a run of other scenarios may see another side of it.
    pub fn is_same_as(&self, other: &Problem<'_>) -> bool {
        let shares_scenario = || (self.scenarios.iter()).any(|name| other.scenarios.contains(name));
        let is_renamed = other.symptoms.contains(self.rule) || self.symptoms.contains(other.rule);
        let is_other_file =
            is_leak_rule(self.rule) && self.example.1.signature != other.example.1.signature;
        (self.rule == other.rule && !is_other_file) || (is_renamed && shares_scenario())
    }

    /// Such as `error[leak/file]`.
    pub fn title(&self) -> String {
        format!("{}[{}]", self.level, one_line(self.rule, 80))
    }

    /// Such as `12 scenarios`.
    pub fn reach(&self) -> String {
        counted(self.scenarios.len(), "scenario")
    }
}

/// Such as `4 problems: 1 error, 2 warnings, 1 known`.
pub(crate) fn count_of(problems: &[Problem<'_>]) -> String {
    let new = |level| {
        problems
            .iter()
            .filter(|problem| !problem.known && problem.level == level)
            .count()
    };
    let (errors, warnings) = (new(Level::Error), new(Level::Warning));
    let known = problems.len() - errors - warnings;
    let parts = [
        (errors, counted(errors, "error")),
        (warnings, counted(warnings, "warning")),
        (known, format!("{known} known")),
    ];
    let parts: Vec<_> = (parts.into_iter().filter(|(count, _)| *count > 0))
        .map(|(_, words)| words)
        .collect();
    match problems.len() {
        0 => "No problems".into(),
        count => format!("{}: {}", counted(count, "problem"), parts.join(", ")),
    }
}
