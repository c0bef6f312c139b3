//! `scenario explore`, end to end. The gate runs a sample of each measurement, and
//! `.ci/long explore` the whole.

use std::collections::BTreeSet;
use std::fs;

use crate::common::{Run, Workshop};
use crate::sample::{generator, shuffled};
use rand::Rng;
use serde_json::Value;

const MOST_STEPS: u64 = 8;
/// Bugs of refresh and retry that a built-in scenario catches, and 200 runs do not.
const MISSED: [&str; 8] = [
    "goes-on-without-session",
    "initializes-with-dead-id",
    "keeps-refused-token",
    "needs-invalid-token",
    "no-offline-access",
    "refreshes-without-id",
    "refreshes-without-scope",
    "refreshes-without-secret",
];
/// With these the client waits in most steps of shrinking, which takes too long for the gate.
const SLOW_TO_SHRINK: [&str; 5] = [
    "guesses-token-endpoint",
    "keeps-dead-token",
    "logs-in-only-once",
    "reuses-registration",
    "stale-refresh-lock",
];

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn explore(workshop: &Workshop, options: &str) -> Run {
    let line = format!("explore --format json {options}");
    Run::of(workshop.scenario(&words(&line)).get_output())
}

fn discoveries(run: &Run) -> &[Value] {
    run.json["explore"]["discoveries"].as_array().unwrap()
}

/// Explores the correct client, and returns what was covered.
fn find_nothing(runs: u64) -> Value {
    let workshop = Workshop::new();
    let run = explore(&workshop, &format!("--seed 1 --runs {runs} --strict"));
    run.assert(&[], &[]);
    let summary = &run.json["explore"];
    assert_eq!((run.code, summary["runs"].as_u64()), (0, Some(runs)));
    assert!(summary["idle"].as_u64().unwrap() <= runs / 4, "{summary}");
    assert!(!workshop.path("explored").exists());
    workshop.assert_nothing_left();
    summary.clone()
}

/// Finds a fault, and shows that the file catches it and that the correct client passes the file.
fn find(fault: &str, limits: &str) -> Value {
    let workshop = Workshop::new();
    let client = format!("--client reference:{fault} --strict");
    let limits = format!("--seed 1 {limits} --stop-after 1 --replays 2");
    let run = explore(&workshop, &format!("{client} {limits}"));
    let (1, [found]) = (run.code, discoveries(&run)) else {
        panic!("{fault}: exit {}, {}", run.code, run.json["explore"]);
    };
    let file = found["file"].as_str().unwrap();
    let text = fs::read_to_string(workshop.path(file)).unwrap();
    assert!(found["steps"].as_u64().unwrap() <= MOST_STEPS, "{text}");
    assert_eq!(found["steps"], text.matches("[[step]]").count());
    assert!(text.starts_with("# Found by"), "{text}");

    let faulty = workshop.run(&words(&format!("{file} {client}")));
    assert!(
        faulty.rules().iter().any(|rule| found["rule"] == *rule),
        "{text}"
    );
    workshop.run(&[file]).assert(&["pass"], &[]);
    found.clone()
}

#[test]
fn the_reference_client_is_not_accused() {
    let summary = find_nothing(16);
    assert!(summary["coverage"]["pairs"].as_array().unwrap().len() >= 40);
}

#[test]
fn a_rotation_forgotten_only_after_an_outage_is_found() {
    let found = find("forgets-rotation-after-outage", "--runs 30");
    assert!(found["causes"].as_array().unwrap().len() >= 3, "{found}");
}

#[test]
fn a_login_lost_only_at_the_second_outage_is_found() {
    let found = find("second-outage-ends-login", "--runs 30");
    assert_eq!(found["rule"], "refresh/login-lost");
    assert_eq!(found["causes"].to_string().matches("refresh-5").count(), 2);
}

#[test]
fn a_violation_is_reported_once_whatever_the_jobs() {
    let found = |jobs: u8| {
        let options = "--client reference:calls-twice --seed 2 --runs 3 --replays 1";
        let run = explore(&Workshop::new(), &format!("{options} --jobs {jobs}"));
        discoveries(&run).to_vec()
    };
    let alone = found(1);
    assert_eq!(alone.len(), 1, "{alone:?}");
    assert_eq!(alone[0]["rule"], "retry/ran-twice");
    assert_eq!(alone[0]["seen"], 3);
    assert_eq!(alone, found(3));
}

#[test]
fn a_client_that_keeps_nothing_is_explored_within_one_process() {
    let workshop = Workshop::new();
    workshop.script("adapter", "reference once \"$1\"");
    let run = explore(&workshop, "--command ./adapter --seed 1 --runs 6");
    run.assert(&[], &[]);
    assert_eq!(run.code, 0);
}

#[test]
fn a_client_that_cannot_log_in_fails_and_covers_nothing() {
    let run = explore(&Workshop::new(), "--command true --runs 5");
    run.assert(&["fail"], &["client/login-failed"]);
    assert_eq!(
        (run.code, run.json["explore"]["runs"].as_u64()),
        (1, Some(0))
    );
}

#[test]
fn a_harness_error_while_shrinking_ends_the_search() {
    let workshop = Workshop::new();
    // The parent of a command is its scenario's supervisor.
    let sabotage = "[ \"$AUTHSTAGE_SCENARIO\" != shrinking ] || { kill -9 $PPID; exit; }";
    let call = "reference mcp call stage echo \"$1\"";
    workshop
        .host_profile(
            "credentials = ['.refhost/oauth/**']",
            &["call = 'sh {{dir}}/call.sh {{args}}'"],
        )
        .script("call.sh", &format!("{sabotage}; {call}"));
    let bug = "--env AUTHSTAGE_REFERENCE_FAULT=keeps-old-refresh-token";
    let run = explore(
        &workshop,
        &format!("--seed 1 --runs 50 --stop-after 1 {bug}"),
    );
    run.assert(&["error"], &[]);
    assert_eq!((run.code, discoveries(&run).len()), (3, 0));
}

#[test]
fn bad_usage_is_refused_before_any_run() {
    for (line, cause) in [
        ("explore", "--runs"),
        ("explore --runs 0", "--runs"),
        ("explore --duration nan", "seconds"),
        ("explore --runs 1 --out healthy.toml/below", "not a folder"),
    ] {
        let (code, text) = Workshop::new().text(&words(line));
        assert!(code == 2 && text.contains(cause), "{line}: {code}, {text}");
    }
}

#[test]
fn a_failed_call_is_excused_only_if_the_grant_may_be_lost() {
    let run = |client: &str, effect: &str| {
        let text = format!(
            r#"summary = "A refresh goes wrong"
            step = [
                {{ do = "login" }},
                {{ do = "call" }},
                {{ do = "expire-access-token" }},
                {{ do = "call", outcome = "any", fault = [{{ on.grant = "refresh_token", {effect} }}] }},
                {{ do = "call", rule = "refresh/login-lost", unless_lost = true }},
            ]"#
        );
        Workshop::new()
            .write("a.toml", text)
            .run(&["a.toml", "--client", client])
    };
    run("reference", "drop = 'before'").assert(&["pass"], &[]);
    run("reference:outage-ends-login", "drop = 'before'")
        .assert(&["fail"], &["refresh/login-lost", "refresh/tokens-dropped"]);
    run("reference", "drop = 'after'").assert(&["skip"], &[]);
    run("reference", "kill = 'after'").assert(&["skip"], &[]);
}

#[test]
fn in_a_sample_of_seeds_nothing_is_found() {
    let seed: u32 = generator("seeds to explore").random();
    let run = explore(
        &Workshop::new(),
        &format!("--seed {seed} --runs 8 --strict"),
    );
    run.assert(&[], &[]);
    assert_eq!(
        (run.code, run.json["explore"]["runs"].as_u64()),
        (0, Some(8))
    );
}

#[test]
#[ignore = "`.ci/long explore` runs it"]
fn measure_two_thousand_clean_runs() {
    let summary = find_nothing(2000);
    let count = |key: &str| summary["coverage"][key].as_array().unwrap().len();
    let (pairs, kinds, idle) = (count("pairs"), count("kinds"), &summary["idle"]);
    println!("{pairs} pairs of {kinds} kinds; {idle} runs proved nothing");
}

/// The bugs of refresh and retry that 200 runs find.
fn findable_bugs() -> Vec<&'static str> {
    let is_on_topic = |row: &&str| {
        let rule = row.split_whitespace().nth(2).unwrap_or_default();
        ["refresh/", "retry/"].iter().any(|it| rule.starts_with(it))
            || row.ends_with("only-in-combination")
    };
    let rows = include_str!("../catalogue/catches.txt").lines();
    let faults: BTreeSet<&str> = rows
        .filter(|row| !row.starts_with('#') && is_on_topic(row))
        .filter_map(|row| row.split(' ').next())
        .filter(|client| !client.starts_with("one-shot+"))
        .collect();
    assert!(faults.len() > 30 && MISSED.iter().all(|it| faults.contains(it)));
    Vec::from_iter(faults.into_iter().filter(|bug| !MISSED.contains(bug)))
}

#[test]
fn in_a_sample_each_bug_of_refresh_and_retry_is_found() {
    let mut bugs = findable_bugs();
    bugs.retain(|bug| !SLOW_TO_SHRINK.contains(bug));
    find(shuffled("bugs to find", bugs)[0], "--runs 200 --timeout 5");
}

#[test]
#[ignore = "`.ci/long explore` runs it"]
fn measure_every_refresh_and_retry_fault() {
    for fault in findable_bugs() {
        let found = find(fault, "--runs 200");
        let (rule, run, steps) = (&found["rule"], &found["run"], &found["steps"]);
        println!("{fault}: {rule} in run {run}, {steps} steps");
    }
}
