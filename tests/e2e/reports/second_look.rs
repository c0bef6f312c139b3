//! Silence is no answer, and a verdict that rests on timing is confirmed before it counts.

use super::baselines::wrap_reference;
use super::{Project, assert_has};

/// A login, and a call that may fail because the server does.
const OUTAGE: &str = "summary = 's'\n[[step]]\ndo = 'login'\n[[step]]\ndo = 'call'\noutcome = 'any'\n\
    [[step.fault]]\non = { endpoint = 'mcp' }\nreply = { status = 503 }\n[[step]]\ndo = 'call'";

/// Counts the client's calls in a file, and does `then` in those whose number matches `which`.
fn in_calls(project: &Project, which: &str, then: &str) {
    let count = "echo >>calls; case $(wc -l <calls) in";
    wrap_reference(
        project,
        &format!("[ $3 = call ] && {{ {count} {which}) {then};; esac; }}"),
    );
}

fn calls(project: &Project) -> usize {
    project.read("calls").lines().count()
}

#[test]
fn a_timeout_counts_only_if_it_comes_again() {
    let run = "run healthy.toml --timeout 3";
    let project = Project::new();
    // The survey makes calls of its own.
    let hang_once =
        "[ $3 = call ] && [ $AUTHSTAGE_SCENARIO = healthy ] && mkdir hung && exec sleep 60";
    wrap_reference(&project, hang_once);
    assert_has(&project.run(0, run).out, "not when it was run again alone");

    wrap_reference(&project, &hang_once.replace("mkdir hung", "true"));
    project.run(1, run);
}

#[test]
fn a_fault_that_was_seen_needs_no_second_look() {
    let project = Project::new();
    in_calls(&project, "1", "cat \"$HOME\"/.refhost/oauth/*");
    project.run(1, "run healthy.toml");
    assert_eq!(calls(&project), 1);
}

#[test]
fn one_pass_does_not_make_an_entry_stale() {
    let project = Project::new();
    let gate = "run healthy.toml --baseline known.toml";
    in_calls(&project, "[1235]", "cat \"$HOME\"/.refhost/oauth/*");
    project.run(0, &format!("{gate} --update-baseline"));
    assert_eq!(calls(&project), 3);
    assert!(!project.read("known.toml").contains("flaky"));
    project.run(0, gate);
    assert_eq!(calls(&project), 5);
    assert_has(&project.run(1, gate).out, "no longer fails");
}

#[test]
fn an_update_finds_out_that_a_failure_is_flaky() {
    let project = Project::new();
    let gate = "run healthy.toml --baseline known.toml";
    in_calls(&project, "1", "cat \"$HOME\"/.refhost/oauth/*");
    project.run(0, &format!("{gate} --update-baseline"));
    assert_has(&project.read("known.toml"), "flaky = true");
    project.run(0, gate);
}

/// Has a call that fails do `then`, once it has been silent for longer than a step's usual patience.
fn after_backing_off(project: &Project, then: &str) {
    let binary = assert_cmd::cargo::cargo_bin!("scenario").display();
    let call = format!("'{binary}' \"$@\" && exit; sleep 4; {then}");
    wrap_reference(project, &format!("[ $3 = call ] && {{ {call}; }}"));
    project.write("outage.toml", OUTAGE);
}

#[test]
fn a_client_that_backs_off_is_waited_for() {
    let project = Project::new();
    after_backing_off(&project, "exit 1");
    project.run(0, "run outage.toml --strict");
    after_backing_off(&project, "rm -r \"$HOME/.refhost/oauth\"; exit 1");
    project.run(1, "run outage.toml");
}

#[test]
fn a_call_that_is_cut_off_is_no_pass() {
    let project = Project::new();
    after_backing_off(&project, "exec sleep 60");
    let run = project
        .run(0, "run outage.toml --timeout 4 --format json")
        .json();
    assert_eq!(run["scenarios"][0]["verdict"], "warn");
    assert_eq!(run["problems"][0]["rule"], "client/no-answer");
}

#[test]
fn a_known_failure_does_not_hide_a_new_hang_beside_it() {
    let project = Project::new();
    let gate = "run outage.toml --timeout 2 --strict --baseline known.toml";
    let binary = assert_cmd::cargo::cargo_bin!("scenario").display();
    let after_failure = |then: &str| {
        let call = format!("'{binary}' \"$@\" && exit; rm -r ~/.refhost/oauth && {then}; exit 1");
        wrap_reference(&project, &format!("[ $3 = call ] && {{ {call}; }}"));
    };
    project.write(
        "outage.toml",
        format!("{OUTAGE}\nrule = 'refresh/login-lost'"),
    );
    after_failure("true");
    project.run(0, &format!("{gate} --update-baseline"));
    after_failure("exec sleep 60");
    let printed = project.run(1, gate).out;
    assert_has(&printed, "2 problems: 1 warning, 1 known");
    assert_has(&printed, "1. warning[client/no-answer]");
    project.run(0, &format!("{gate} --update-baseline"));
    assert_has(&project.read("known.toml"), "client/no-answer");
}
