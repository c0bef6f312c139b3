//! One bug is one problem in every report, beside what the run left open.

use super::{Project, SCENARIO, assert_has};

#[test]
fn a_bug_that_shows_everywhere_is_told_once() {
    let project = Project::new();
    let words = "run leaks --client reference:readable-store --out out";
    let mut command = project.command(words);
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md");
    let printed = super::Printed::from(command.assert().code(1).get_output());
    assert_eq!(printed.out.matches("─── FAIL").count(), 1);
    let last_screen: Vec<_> = printed.out.lines().rev().take(5).collect();
    assert_has(&last_screen.join("\n"), "1 problem: 1 error");
    assert_eq!(printed.err.matches("::error").count(), 1);
    assert_eq!(project.read("summary.md").matches("###").count(), 1);
    assert!(project.read("out/junit.xml").matches("<failure").count() > 10);

    project.run(0, "report out --baseline known.toml --update-baseline");
    assert!(!project.read("known.toml").contains("scenario ="));
}

#[test]
fn what_was_left_open_is_in_every_report() {
    let project = Project::new();
    let mut command = project
        .command("run storage/outlives-access-token --client reference:encrypted-store --watch off --out out");
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md");
    let printed = super::Printed::from(command.assert().code(0).get_output());
    let files = [
        "summary.md",
        "out/junit.xml",
        "out/report.html",
        "out/result.json",
    ];
    for report in files
        .map(|it| project.read(it))
        .into_iter()
        .chain([printed.out, printed.err])
    {
        assert_has(&report, "no token was found in any file");
    }
}

#[test]
fn a_run_says_so_when_the_reference_client_stands_in() {
    let project = Project::new();
    assert_has(
        &project.run(0, &format!("run {SCENARIO}")).out,
        "and not yours",
    );
    let named = project.run(0, &format!("run {SCENARIO} --client reference"));
    assert!(!named.out.contains("and not yours"));
}

#[test]
fn a_clients_log_is_kept_redacted_and_its_leak_has_an_excerpt() {
    let project = Project::new();
    let words = "run consent/pkce --client reference:token-in-log --out out --format json";
    let run = project.run(1, words).json();
    let excerpt = &run["scenarios"][0]["findings"][0]["actual"];
    assert_has(excerpt.as_str().unwrap(), "‹access-token#1›");
    let log = project.read("out/scenarios/consent.pkce.log");
    let (_, kept) = log.split_once("log file ~/.refhost/debug.log").unwrap();
    assert_has(kept, "‹access-token#1›");
}

#[test]
fn two_results_of_one_client_say_what_is_fixed() {
    let project = Project::new();
    project.run(
        1,
        "run refresh/bound-to-client --client reference:registers-for-refresh --out before",
    );
    project.run(
        0,
        "run refresh/bound-to-client --client reference --out after",
    );
    let changes = project.run(1, "report before after").out;
    assert_has(&changes, "Fixed: 1\n  1. error[refresh/other-client]");
}

#[test]
fn the_rerun_command_keeps_a_long_value_but_not_a_key() {
    let settings = "--env MODE=some-rather-long-setting --env GH=ghp_a1B2c3D4e5F6g7H8i9J0";
    let run = Project::new()
        .run(0, &format!("run bridge-setup --format json {settings}"))
        .json();
    let rerun = run["scenarios"][0]["rerun"].as_str().unwrap();
    assert!(
        rerun.contains("MODE=some-rather-long-setting") && !rerun.contains("ghp_"),
        "{rerun}"
    );
}

#[test]
fn each_leaking_file_is_a_problem_of_its_own() {
    let bugs = "token-in-log+token-in-gzip+token-in-passing-file";
    let words = format!("run storage/file-modes consent/pkce --client reference:{bugs}");
    assert_has(&Project::new().run(1, &words).out, "3 problems: 3 errors");
}

#[test]
fn a_known_error_is_listed_as_known_beside_a_new_warning() {
    let project = Project::new();
    let words =
        "run leaks/echo-in-token-error leaks/echo-in-rpc-error --client reference:no-redaction";
    let gate = format!("{words} --baseline known.toml");
    let printed = project.run(0, &format!("{gate} --update-baseline"));
    assert_has(&printed.out, "2 problems: 1 warning, 1 known");
}

#[test]
fn two_results_call_fixed_and_new_only_what_both_tested() {
    let project = Project::new();
    let run = |code, scenarios: &str, client: &str, out: &str| {
        project.run(
            code,
            &format!("run {scenarios} --client {client} --out {out}"),
        );
    };
    let both = "refresh/server-503 refresh/gateway-502";
    run(1, both, "reference:outage-ends-login", "before");
    run(
        1,
        "refresh/server-503 discovery/wrong-issuer",
        "reference:no-issuer-check",
        "after",
    );
    let changes = project.run(1, "report before after").out;
    for group in [
        "New: 0",
        "Fixed: 0",
        "Not tested again: 1",
        "Not tested before: 1",
    ] {
        assert_has(&changes, group);
    }
}

#[test]
fn a_scenario_whose_only_check_was_not_made_is_skipped() {
    let words = "run storage/file-modes --client reference:encrypted-store --watch off";
    assert_has(&Project::new().run(4, words).out, "no token was found");
}
