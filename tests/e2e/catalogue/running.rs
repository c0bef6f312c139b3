//! Runs the reference client, and reads the result.

use std::sync::Mutex;
use std::thread;

use assert_cmd::Command;
use serde::Deserialize;

use super::table::{NO_BUG, Row};

/// Runs at once. More than there are cores, since much of a buggy run is spent waiting.
pub const PARALLEL_RUNS: usize = 6;

#[derive(Deserialize)]
pub struct Listed {
    pub name: String,
    pub rules: Vec<String>,
}

pub fn listed_scenarios() -> Vec<Listed> {
    listed("all")
}

pub fn listed(selector: &str) -> Vec<Listed> {
    let mut command = Command::new(assert_cmd::cargo::cargo_bin!("scenario"));
    let listing = command
        .args(["list", selector, "--format", "json"])
        .assert()
        .success();
    let listed: Vec<Listed> = serde_json::from_slice(&listing.get_output().stdout).unwrap();
    assert!(listed.iter().any(|scenario| !scenario.rules.is_empty()));
    listed
}

#[derive(Deserialize)]
pub struct Report {
    pub scenarios: Vec<Outcome>,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Deserialize)]
pub struct Problem {
    pub rule: String,
    pub scenarios: Vec<String>,
    pub symptoms: Vec<String>,
}

impl Problem {
    pub fn has(&self, row: &Row) -> bool {
        let mut rules = self.symptoms.iter().chain([&self.rule]);
        rules.any(|rule| rule == row.rule) && self.scenarios.iter().any(|name| name == row.scenario)
    }
}

#[derive(Debug, Deserialize)]
pub struct Outcome {
    pub name: String,
    pub verdict: String,
    pub reason: Option<String>,
    pub shared_with: usize,
    pub findings: Vec<Finding>,
    pub observed: Vec<Finding>,
    pub notes: Vec<String>,
    pub trace: serde_json::Value,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    pub rule: String,
    pub level: String,
    pub message: String,
    #[serde(default)]
    pub fingerprint: serde_json::Value,
}

impl Outcome {
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.findings.iter().chain(&self.observed)
    }

    /// Whether the row's rule was broken, and weighed on the verdict as the row says.
    pub fn shows(&self, row: &Row) -> bool {
        if row.is_observed {
            return self.observed.iter().any(|seen| seen.rule == row.rule);
        }
        self.findings
            .iter()
            .filter(|finding| finding.rule == row.rule)
            .any(|finding| match (&*finding.level, row.is_note) {
                ("error", false) => self.verdict == "fail",
                ("warning", false) => matches!(&*self.verdict, "warn" | "fail"),
                ("note", true) => self.verdict == "pass",
                _ => false,
            })
    }

    /// Whether it fails, or shows an error beside what it tests.
    pub fn has_error(&self) -> bool {
        self.verdict == "fail" || self.observed.iter().any(|seen| seen.level == "error")
    }

    pub fn describe(&self) -> String {
        let findings = (self.all_findings())
            .map(|finding| format!("{}[{}]: {}", finding.level, finding.rule, finding.message));
        let details = Vec::from_iter(findings.chain(self.reason.clone()));
        format!("{} is `{}` {details:?}", self.name, self.verdict)
    }
}

pub fn run<'a>(client: &str, selectors: impl IntoIterator<Item = &'a str>) -> Vec<Outcome> {
    report(client, selectors).scenarios
}

/// `scenario run` with these options, for a client that has the bugs and habits of `names`.
pub fn run_command(names: &str, options: &[&str]) -> Command {
    let has = |prefix: &str| names.split('+').any(|name| name.starts_with(prefix));
    // A hang lasts as long as the timeout does, and a slow client needs time for its pauses.
    let timeout = match (has("hang"), has("slow-")) {
        (true, false) => "3",
        (false, true) => "120",
        _ => "15",
    };
    let mut command = Command::new(assert_cmd::cargo::cargo_bin!("scenario"));
    command.args(["run", "--format", "json", "--timeout", timeout]);
    command.args(options);
    command
}

pub fn report<'a>(client: &str, selectors: impl IntoIterator<Item = &'a str>) -> Report {
    let name = match client {
        NO_BUG => "reference".into(),
        names => format!("reference:{names}"),
    };
    let mut command = run_command(client, &["--keep-going", "--client", &name]);
    let output = command.args(selectors).output().unwrap();
    let report: Report = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{client}: {}", String::from_utf8_lossy(&output.stderr)));
    assert!(!report.scenarios.is_empty());
    report
}

/// Runs `check` on every job, a few at a time, and fails with all the complaints.
pub fn check_all<T: Send>(
    jobs: impl IntoIterator<Item = T, IntoIter: Send>,
    check: impl Fn(T) -> Vec<String> + Sync,
) {
    assert_none(side_by_side(PARALLEL_RUNS, jobs, check).concat());
}

#[track_caller]
pub fn assert_none(complaints: Vec<String>) {
    assert!(complaints.is_empty(), "\n{}", complaints.join("\n"));
}

/// The results of `work` on every job, in no fixed order.
pub fn side_by_side<T: Send, R: Send>(
    at_once: usize,
    jobs: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let jobs = Mutex::new(jobs.into_iter());
    let worker = || Vec::from_iter(std::iter::from_fn(|| jobs.lock().unwrap().next()).map(&work));
    thread::scope(|scope| {
        let workers = Vec::from_iter((0..at_once).map(|_| scope.spawn(worker)));
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    })
}
