//! Where each report goes, and what happens when it cannot.

use std::process::Stdio;

use assert_cmd::cargo::cargo_bin;
use serde_json::Value;

use super::{LEAKY, Printed, Project, SCENARIO, assert_has};

#[test]
fn a_stored_result_renders_as_the_run_did() {
    let project = Project::new();
    let run = project.run(1, &format!("run {SCENARIO} {LEAKY} --out out"));
    let again = project.run(1, "report out --junit a/junit.xml --html a/report.html");
    // The heading of a live run is printed before the client has said its version.
    let version = concat!(" ", env!("CARGO_PKG_VERSION"), ":");
    assert_eq!(again.out.replacen(version, ":", 1), run.out);
    assert_eq!(project.read("a/junit.xml"), project.read("out/junit.xml"));
    assert_eq!(
        project.read("a/report.html"),
        project.read("out/report.html")
    );
    assert_has(
        &project.read(&format!("out/scenarios/{SCENARIO}.log")),
        "‹refresh-token#1›",
    );
    assert_has(
        &project.read(&format!("out/scenarios/{SCENARIO}.har")),
        "Bearer ‹access-token#1›",
    );
}

#[test]
fn json_lines_follow_the_run() {
    let printed = Project::new().run(0, &format!("run {SCENARIO} --format jsonl -v"));
    let event = |line| serde_json::from_str::<Value>(line).unwrap()["event"].take();
    let mut events: Vec<_> = printed.out.lines().map(event).collect();
    events.dedup();
    assert_eq!(
        events,
        [
            "run-started",
            "scenario-started",
            "traced",
            "surveying",
            "scenario-finished",
            "run-finished"
        ]
    );
}

#[test]
fn colour_follows_the_environment() {
    let project = Project::new();
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = project.command("run bridge-setup");
        command
            .env_remove("NO_COLOR")
            .envs(variables.iter().copied());
        command
            .assert()
            .success()
            .get_output()
            .stdout
            .contains(&0x1b)
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn github_gets_annotations_and_a_summary_and_stdout_stays_json() {
    let project = Project::new();
    project.write("summary.md", "An earlier step.\n");
    let mut command = project.command(&format!("run {SCENARIO} {LEAKY} --format json"));
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md");
    let printed = Printed::from(command.assert().code(1).get_output());
    assert_eq!(printed.json()["scenarios"][0]["verdict"], "fail");
    assert_has(&printed.err, "::error title=leak/stderr in 1 scenario");
    assert_has(
        &project.read("summary.md"),
        "An earlier step.\n## ❌ Authstage",
    );
}

#[test]
fn an_unwritable_path_stops_the_run_before_it_starts() {
    let project = Project::new();
    project.write("file", "");
    for option in ["--junit", "--html", "--out"] {
        let printed = project.run(2, &format!("run {option} file/report"));
        assert_has(&printed.err, "cannot write file/report");
        assert_eq!(printed.out, "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_and_costs_no_other_report() {
    let project = Project::new();
    let printed = project.run(2, "run bridge-setup --junit /dev/full --html report.html");
    assert_has(&printed.err, "cannot write /dev/full: No space left");
    assert_has(&project.read("report.html"), "bridge-setup");
}

#[test]
fn a_closed_stdout_is_an_error_and_the_files_are_still_written() {
    let project = Project::new();
    // Unlike a closed pipe, this cannot be kept open by a process that another test is starting.
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    theirs.shutdown(std::net::Shutdown::Write).unwrap();
    let mut command = std::process::Command::new(cargo_bin!("scenario"));
    command
        .args(["run", "--junit", "junit.xml"])
        .current_dir(&project.0)
        .env_remove("GITHUB_ACTIONS");
    let output = command
        .stdout(Stdio::from(std::os::fd::OwnedFd::from(theirs)))
        .output()
        .unwrap();
    drop(ours);
    assert_eq!(output.status.code(), Some(2));
    assert_has(&Printed::from(&output).err, "cannot write to stdout");
    assert_has(&project.read("junit.xml"), "Interrupted");
}

#[test]
fn a_file_that_is_no_result_is_refused_by_name() {
    let project = Project::new();
    project.write("package.json", "{\"name\": \"acme\"}");
    assert_has(
        &project.run(2, "report package.json").err,
        "package.json: not the output of `--format json`",
    );
    assert_has(
        &project.run(2, "report missing.json").err,
        "missing.json: No such file",
    );
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert_has(
            &Project::new().run(0, &format!("completions {shell}")).out,
            "update-baseline",
        );
    }
}
