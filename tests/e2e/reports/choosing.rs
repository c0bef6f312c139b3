//! `--exclude`, `--rule`, `--rerun`, `--fail-fast` and `list --client`.

use serde_json::Value;

use super::{Project, assert_has};

const BUGGY: &str = "--client reference:no-state";

fn names(scenarios: &Value) -> Vec<&str> {
    let scenarios = scenarios.as_array().unwrap().iter();
    scenarios.map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn exclude_and_rule_narrow_the_selection() {
    let project = Project::new();
    let list = |words: &str| {
        project
            .run(0, &format!("list --format json {words}"))
            .json()
    };
    let ignoring = list("consent --rule consent/state-ignored");
    assert_eq!(
        names(&ignoring),
        [
            "consent/longer-state",
            "consent/missing-state",
            "consent/wrong-state"
        ]
    );
    assert_eq!(
        names(&list(
            "consent --rule consent/state-ignored --exclude */missing-*"
        )),
        ["consent/longer-state", "consent/wrong-state"]
    );
    let of_cause = list("--rule refresh/not-asked-for");
    assert!(
        names(&of_cause).contains(&"providers/google-refresh")
            && !names(&of_cause).contains(&"consent/pkce")
    );

    let run = project
        .run(
            0,
            "run --rule consent/no-state --client reference --format json",
        )
        .json();
    assert_eq!(names(&run["scenarios"]), ["consent/state-sent"]);
    assert_has(
        &project.run(2, "run --rule consent/no-stat").err,
        "consent/no-state",
    );
    assert_has(
        &project.run(2, "run --exclude nothing").err,
        "matches `nothing`",
    );
    assert_has(
        &project.run(2, "run consent --exclude all").err,
        "no scenario is left",
    );
}

#[test]
fn rerun_takes_the_failures_and_the_seed_of_a_result() {
    let project = Project::new();
    project.write(
        "own.toml",
        "summary = 'x'\n[[step]]\ndo = 'login'\noutcome = 'failure'\nrule = 'consent/stuck'",
    );
    let first = format!(
        "run consent/state-sent consent/pkce own.toml --strict --seed 9 --out first {BUGGY}"
    );
    project.run(1, &first);
    let again = project
        .run(1, &format!("run --rerun first --format json {BUGGY}"))
        .json();
    assert_eq!(
        (names(&again["scenarios"]), &again["seed"]),
        (vec!["consent/state-sent", "own"], &9.into())
    );
    assert_has(
        &project.run(2, "run --rerun first").err,
        "name the client again",
    );

    project.run(0, "run bridge-setup --out green");
    assert_has(
        &project.run(0, "run --rerun green").err,
        "nothing to run again",
    );
    assert_has(
        &project.run(2, "run --rerun own.toml").err,
        "not the output of",
    );
}

#[test]
fn fail_fast_stops_at_the_first_failure_that_the_baseline_does_not_list() {
    let project = Project::new();
    let leaky = "--client reference:token-on-stderr --fail-fast -j1 --format json";
    let run = project.run(1, &format!("run all {leaky}")).json();
    assert!(
        names(&run["scenarios"]).len() < 40 && run["interrupted"] == false,
        "{}",
        run["notes"]
    );

    project.write(
        "known.toml",
        "[[known]]\nrule = 'leak/stderr'\nreason = 'later'",
    );
    let run = project.run(
        0,
        &format!("run consent/pkce consent/state-sent --baseline known.toml {leaky}"),
    );
    assert_eq!(names(&run.json()["scenarios"]).len(), 2);
}

#[test]
fn a_list_for_a_client_says_what_would_be_skipped() {
    let words = "list native-lifecycle consent/pkce --client reference:one-shot";
    let project = Project::new();
    assert_has(
        &project.run(0, words).out,
        "1 would run, and 1 would be skipped",
    );
    let rows = project.run(0, &format!("{words} --format json")).json();
    assert_eq!([&rows[0]["plan"], &rows[1]["plan"]], ["skip", "run"]);
    assert_has(rows[0]["reason"].as_str().unwrap(), "keeps no credentials");

    let words = "list native-401-retry --client reference --lacks refresh --format json";
    assert!(project.run(0, words).json()[0]["enabled_by"].is_string());
}

#[test]
fn rerun_takes_a_scenario_for_each_mistake_that_was_found_in_passing() {
    let project = Project::new();
    let client = "--client reference:silent-failure --strict";
    let scenarios = ["consent/denied", "leaks/echo-in-exchange-error"];
    project.run(
        1,
        &format!("run {} {client} --out first", scenarios.join(" ")),
    );
    for choice in ["", "--rule consent/false-success"] {
        let again = project.run(
            1,
            &format!("run --rerun first {choice} --format json {client}"),
        );
        assert_eq!(names(&again.json()["scenarios"]), scenarios);
    }
}
