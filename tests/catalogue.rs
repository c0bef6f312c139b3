//! Holds the catalogue to its word: the reference client passes all of it, and every scenario and
//! every rule catches one of that client's faults. `catalogue.txt` says which.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, Mutex};
use std::thread;

use assert_cmd::Command;
use authstage_reference_client::Fault;
use authstage_scenarios::{Catalogue, rule_book};
use serde::Deserialize;

const TABLE: &str = include_str!("catalogue.txt");
const ONLY_IN_COMBINATION: &str = "only-in-combination";
/// Runs at once. More than there are cores, since much of a faulty run is spent waiting.
const PARALLEL_RUNS: usize = 4;

#[derive(Default)]
struct Table {
    /// For each fault, the scenarios that catch it and by which rule.
    caught: BTreeMap<Fault, Vec<(&'static str, &'static str)>>,
    only_in_combination: Vec<Fault>,
}

fn table() -> Table {
    let mut table = Table::default();
    for line in TABLE
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let fault = |name: &str| {
            name.parse()
                .unwrap_or_else(|_| panic!("no such fault: {line}"))
        };
        match Vec::from_iter(line.split_whitespace())[..] {
            [name, ONLY_IN_COMBINATION] => table.only_in_combination.push(fault(name)),
            [name, scenario, rule] => table
                .caught
                .entry(fault(name))
                .or_default()
                .push((scenario, rule)),
            _ => panic!("not a row: {line}"),
        }
    }
    table
}

#[derive(Deserialize)]
struct Report {
    scenarios: Vec<Outcome>,
}

#[derive(Debug, Deserialize)]
struct Outcome {
    name: String,
    verdict: String,
    reason: Option<String>,
    findings: Vec<Finding>,
    trace: serde_json::Value,
}

#[derive(Debug, Deserialize)]
struct Finding {
    rule: String,
    level: String,
    message: String,
}

impl Outcome {
    /// Whether `rule` was broken, and weighed on the verdict as its level says.
    fn breaks(&self, rule: &str) -> bool {
        self.findings
            .iter()
            .filter(|finding| finding.rule == rule)
            .any(|finding| match &*finding.level {
                "error" => self.verdict == "fail",
                "warning" => matches!(&*self.verdict, "warn" | "fail"),
                _ => true,
            })
    }

    fn describe(&self) -> String {
        let findings = self
            .findings
            .iter()
            .map(|finding| format!("{}: {}", finding.rule, finding.message));
        let details = Vec::from_iter(findings.chain(self.reason.clone()));
        format!("{} is `{}` {details:?}", self.name, self.verdict)
    }
}

fn run<'a>(fault: Option<Fault>, selectors: impl IntoIterator<Item = &'a str>) -> Vec<Outcome> {
    let client = fault.map_or("reference".into(), |fault| format!("reference:{fault}"));
    // A hang lasts as long as the timeout does.
    let timeout = if fault == Some(Fault::Hang) {
        "10"
    } else {
        "60"
    };
    let output = Command::new(assert_cmd::cargo::cargo_bin!("scenario"))
        .args([
            "run",
            "--format",
            "json",
            "--keep-going",
            "--timeout",
            timeout,
            "--client",
            &client,
        ])
        .args(selectors)
        .output()
        .unwrap();
    let report: Report = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{client}: {}", String::from_utf8_lossy(&output.stderr)));
    assert!(!report.scenarios.is_empty());
    report.scenarios
}

/// Runs `check` on every job, a few at a time, and fails with all the complaints.
fn check_all<T: Send>(
    jobs: impl IntoIterator<Item = T, IntoIter: Send>,
    check: impl Fn(T) -> Vec<String> + Sync,
) {
    // Side by side, the tests of this file would crowd each other's clients into timeouts.
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap();
    let jobs = Mutex::new(jobs.into_iter());
    let work =
        || Vec::from_iter(std::iter::from_fn(|| jobs.lock().unwrap().next()).flat_map(&check));
    let complaints: Vec<String> = thread::scope(|scope| {
        let workers = Vec::from_iter((0..PARALLEL_RUNS).map(|_| scope.spawn(work)));
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    });
    drop(turn);
    assert!(complaints.is_empty(), "\n{}", complaints.join("\n"));
}

/// The whole catalogue with no fault on, run once for the tests that need it.
static CORRECT: LazyLock<Vec<Outcome>> = LazyLock::new(|| run(None, ["all"]));

fn not_passed(fault: Option<Fault>, outcomes: &[Outcome]) -> Vec<String> {
    let others = outcomes.iter().filter(|outcome| outcome.verdict != "pass");
    others
        .map(|outcome| format!("with fault {fault:?}, {}", outcome.describe()))
        .collect()
}

#[test]
fn the_reference_client_passes_everything() {
    check_all([None], |fault| not_passed(fault, &CORRECT));
}

#[test]
fn every_scenario_rule_and_fault_has_a_row() {
    let table = table();
    let (scenarios, rules): (BTreeSet<_>, BTreeSet<_>) =
        table.caught.values().flatten().copied().unzip();
    let catalogue = Catalogue::built_in();
    let scenarios = catalogue
        .entries()
        .iter()
        .map(|entry| &*entry.name)
        .filter(|name| !scenarios.contains(name));
    let rules = rule_book()
        .keys()
        .map(|rule| rule.as_str())
        .filter(|rule| !rules.contains(rule));
    let faults = Fault::all().iter().filter(|fault| {
        !table.caught.contains_key(fault) && !table.only_in_combination.contains(fault)
    });
    let missing: Vec<_> = (scenarios.map(|name| format!("scenario {name}")))
        .chain(rules.map(|rule| format!("rule {rule}")))
        .chain(faults.map(|fault| format!("fault {fault}")))
        .collect();
    assert!(
        missing.is_empty(),
        "in no row of tests/catalogue.txt:\n{}",
        missing.join("\n")
    );
}

#[test]
fn every_row_catches_its_fault_by_its_rule() {
    check_all(table().caught, |(fault, rows)| {
        let outcomes = run(
            Some(fault),
            BTreeSet::from_iter(rows.iter().map(|(scenario, _)| *scenario)),
        );
        let complaint = |(scenario, rule): &(&str, &str)| {
            let outcome = outcomes.iter().find(|outcome| outcome.name == *scenario);
            let outcome = outcome.unwrap_or_else(|| panic!("`{scenario}` is not one scenario"));
            (!outcome.breaks(rule))
                .then(|| format!("{fault} should break {rule}, but {}", outcome.describe()))
        };
        rows.iter().filter_map(complaint).collect()
    });
}

/// Each of these faults acts in the scenarios beside it, which are about something else.
#[test]
fn a_fault_leaves_unrelated_scenarios_green() {
    let cases: [(Fault, &[&str]); 5] = [
        (
            Fault::NoState,
            &["native-mode", "refresh/server-503", "storage"],
        ),
        (
            Fault::NoResourceOnRefresh,
            &["acceptance", "refresh/many-rotations"],
        ),
        (
            Fault::NoFileLock,
            &[
                "native-mode",
                "refresh/parallel-calls",
                "refresh/sibling-rotated",
            ],
        ),
        (Fault::NoRevocation, &["native-lifecycle", "disconnect"]),
        (
            Fault::OutageEndsLogin,
            &[
                "retry/server-500",
                "refresh/invalid-grant",
                "refresh/two-processes",
            ],
        ),
    ];
    check_all(cases, |(fault, selectors)| {
        not_passed(Some(fault), &run(Some(fault), selectors.iter().copied()))
    });
}

#[test]
fn no_scenario_catches_a_fault_that_needs_a_combination() {
    let faults = table().only_in_combination;
    assert!(faults.len() >= 2);
    // They change only what follows a refresh, so no other scenario could tell.
    let refreshes = |outcome: &&Outcome| {
        outcome
            .trace
            .to_string()
            .contains("grant_type=refresh_token")
    };
    check_all(faults, |fault| {
        let names = Vec::from_iter(
            CORRECT
                .iter()
                .filter(refreshes)
                .map(|outcome| &*outcome.name),
        );
        assert!(names.contains(&"refresh/server-503"));
        not_passed(Some(fault), &run(Some(fault), names))
    });
}
