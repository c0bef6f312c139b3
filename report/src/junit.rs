//! JUnit XML, for the test tab of a CI service.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::comparison::titles;
use crate::text::some_of;
use crate::{Finding, RunResult, ScenarioResult, Verdict};

const MAX_NAMES: usize = 20;

/// One test suite for each of Authstage's, and a failed case wherever the run is red.
pub fn junit(runs: &[RunResult]) -> io::Result<String> {
    let mut report = Report::new("authstage");
    report.set_time(
        runs.iter()
            .map(|run| Duration::from_millis(run.duration_ms))
            .sum(),
    );
    for (run, client) in runs.iter().zip(titles(runs)) {
        let overview = overview(run);
        let suite_of = |name: &str, cases: Vec<TestCase>| {
            let name = if runs.len() > 1 {
                format!("{client}: {name}")
            } else {
                name.to_owned()
            };
            let mut suite = TestSuite::new(&name);
            suite.add_properties([("client", &*client), ("seed", &*run.info.seed.to_string())]);
            suite.system_out = (!overview.is_empty()).then(|| overview.as_str().into());
            suite.set_time(cases.iter().filter_map(|case| case.time).sum());
            for mut case in cases {
                case.set_classname(&name);
                suite.add_test_case(case);
            }
            suite
        };
        for (name, scenarios) in run.suites() {
            let cases = scenarios
                .iter()
                .map(|scenario| case_of(scenario, run.info.strict));
            report.add_test_suite(suite_of(name, cases.collect::<io::Result<_>>()?));
        }
        let mut of_run = Vec::from_iter(run.mishaps().into_iter().map(mishap_case));
        of_run.extend(observed_cases(run));
        if !of_run.is_empty() {
            report.add_test_suite(suite_of("run", of_run));
        }
    }
    report.to_string().map_err(io::Error::other)
}

/// What holds for the whole run. JUnit has no place for that above the suites, so each has it.
fn overview(run: &RunResult) -> String {
    let problems = run.problems();
    let problems = problems.iter().map(|problem| {
        format!(
            "{} in {}: {}\n",
            problem.title(),
            problem.reach(),
            problem.message
        )
    });
    let notes = run.notes.iter().map(|note| format!("{note}\n"));
    problems.chain(notes).collect()
}

fn case_of(scenario: &ScenarioResult, strict: bool) -> io::Result<TestCase> {
    let headline = scenario.headline().unwrap_or_default();
    let mut status = match scenario.verdict {
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ if scenario.fails_run(strict) => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Fail | Verdict::Skip => TestCaseStatus::skipped(),
        Verdict::Warn | Verdict::Pass => TestCaseStatus::success(),
    };
    if scenario.fails_run(strict) {
        let new = scenario
            .findings
            .iter()
            .filter(|finding| finding.known.is_none());
        if let Some(gravest) = new.min_by_key(|finding| finding.level) {
            status.set_type(scenario.cause_of(gravest).unwrap_or(gravest).rule.as_str());
        }
        status
            .set_message(headline)
            .set_description(scenario.with_evidence()?.in_full());
    } else if scenario.is_known_failure() {
        status.set_message(format!("known failure: {headline}"));
    } else {
        status.set_message(headline);
    }

    let mut case = TestCase::new(scenario.name.as_str(), status);
    case.set_time(Duration::from_millis(scenario.duration_ms));
    if !scenario.fails_run(strict) && !scenario.findings.is_empty() {
        case.set_system_out(scenario.with_evidence()?.in_full());
    } else if scenario.gaps().next().is_some() {
        let gaps = scenario
            .gaps()
            .map(|(kind, text)| format!("{kind}: {text}\n"));
        case.set_system_out(gaps.collect::<String>());
    }
    Ok(case)
}

/// One case for each rule that was broken beside what the scenarios test, however many showed it.
fn observed_cases(run: &RunResult) -> Vec<TestCase> {
    let mut by_rule: BTreeMap<&str, Vec<(&ScenarioResult, &Finding)>> = BTreeMap::new();
    for scenario in &run.scenarios {
        for finding in scenario.observed.iter().filter(|seen| seen.fails(true)) {
            let seen = by_rule.entry(&finding.rule).or_default();
            seen.push((scenario, finding));
        }
    }
    let cases = by_rule.into_iter().filter_map(|(rule, seen)| {
        // A known mistake must not stand for a new one that breaks the same rule.
        let weight = |finding: &Finding| (finding.known.is_some(), finding.level);
        let (scenario, finding) = seen.iter().min_by_key(|(_, finding)| weight(finding))?;
        let mut status = match (finding.fails(run.info.strict), &finding.known) {
            (true, None) => TestCaseStatus::non_success(NonSuccessKind::Failure),
            (true, Some(_)) => TestCaseStatus::skipped(),
            (false, _) => TestCaseStatus::success(),
        };
        let mut names = Vec::from_iter(seen.iter().map(|(scenario, _)| scenario.name.as_str()));
        names.dedup();
        let fields = [
            ("hint", finding.hint.as_deref().map(String::from)),
            ("seen in", Some(some_of(&names, MAX_NAMES))),
            ("rerun", scenario.rerun.as_deref().map(String::from)),
        ];
        let lines = fields.map(|(name, value)| value.map(|value| format!("{name}: {value}\n")));
        let details = format!(
            "{}\n{}",
            finding.message,
            String::from_iter(lines.into_iter().flatten())
        );
        status.set_type(rule).set_message(finding.message.as_str());
        let mut case = TestCase::new(rule, status);
        case.status.set_description(details.as_str());
        if !finding.fails(run.info.strict) {
            case.set_system_out(details);
        }
        Some(case)
    });
    cases.collect()
}

fn mishap_case((title, text): (&str, &str)) -> TestCase {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(text);
    TestCase::new(
        format!("{title}: {}", crate::text::one_line(text, 80)),
        status,
    )
}
