//! The commands, flags, names and exit codes that scripts rely on.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use authstage::scenarios::model::providers;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::read;
use crate::common::{SCENARIO, Workshop};

#[test]
fn every_command_and_flag_is_still_accepted() {
    let workshop = Workshop::new();
    // Arguments are parsed in order, so a final `--help` is reached only if the rest is good.
    let parse = |line: &str| workshop.text(&line.split(' ').chain(["--help"]).collect::<Vec<_>>());
    for line in read("lists/commands.txt").lines() {
        let (code, text) = parse(line);
        assert_eq!(code, 0, "scenario {line}\n{text}");
    }
    for line in [
        "nonesuch",
        "run --nonesuch",
        "run --format nonesuch",
        "reference mcp nonesuch",
    ] {
        assert_eq!(parse(line).0, 2, "`--help` hides the mistake in `{line}`");
    }
    for flag in ["-h", "--help", "help", "-V", "--version"] {
        workshop.scenario(&[flag]).success();
    }
}

#[track_caller]
fn assert_all_among(list: &str, now: &[&str]) {
    let released = read(&format!("lists/{list}.txt"));
    let gone: Vec<_> = released
        .split_whitespace()
        .filter(|name| !now.contains(name))
        .collect();
    assert!(gone.is_empty(), "{list} that are gone: {gone:?}");
}

#[test]
fn every_name_is_still_there() {
    let workshop = Workshop::new();
    for (list, option, key) in [
        ("scenarios", "all", "name"),
        ("suites", "all", "suites"),
        ("rules", "--rules", "id"),
        ("clients", "--clients", "name"),
        ("faults", "--faults", "name"),
    ] {
        let listed = workshop
            .scenario(&["list", option, "--format", "json"])
            .success();
        let listed: Vec<Value> = serde_json::from_slice(&listed.get_output().stdout).unwrap();
        let names = listed.iter().flat_map(|item| match &item[key] {
            Value::Array(several) => several.as_slice(),
            one => std::slice::from_ref(one),
        });
        assert_all_among(list, &names.filter_map(Value::as_str).collect::<Vec<_>>());
    }
    assert_all_among(
        "providers",
        &providers().keys().map(String::as_str).collect::<Vec<_>>(),
    );
}

#[test]
fn exit_codes_mean_the_same() {
    let workshop = Workshop::new();
    workshop.write("broken.toml", "summary = ");
    let exec = ["exec", "--", SCENARIO, "reference", "once", "{{url}}"];
    let cases: [(i32, &[&str]); 13] = [
        (0, &["run", "healthy.toml", "--client", "reference"]),
        (0, &["doctor", "--client", "reference"]),
        (0, &exec),
        (
            1,
            &[
                "run",
                "healthy.toml",
                "--client",
                "reference:token-on-stdout",
            ],
        ),
        (1, &["doctor", "--command", "false"]),
        (1, &["exec", "--", "false"]),
        (2, &["run", "no-such-scenario"]),
        (2, &["run", "broken.toml"]),
        (2, &["run", "healthy.toml", "--stdio", "no-such-program"]),
        (
            2,
            &["run", "native-mode", "--junit", "healthy.toml/junit.xml"],
        ),
        (2, &["verify", "broken.toml"]),
        (2, &["report", "broken.toml"]),
        (4, &["run", "bridge-setup", "--stdio", "true"]),
    ];
    for (wanted, args) in cases {
        let (code, text) = workshop.text(args);
        assert_eq!(code, wanted, "{args:?}\n{text}");
    }

    let mut broken = workshop.command(&["run", "healthy.toml", "--client", "reference"]);
    let broken = broken
        .env("TMPDIR", workshop.path("missing"))
        .output()
        .unwrap();
    assert_eq!(broken.status.code(), Some(3), "{broken:?}");
}

#[test]
fn an_interrupted_run_exits_130() {
    let workshop = Workshop::new();
    let client = ["--command", "sh -c 'exec sleep 600'", "--timeout", "600"];
    let words = [&["run", "healthy.toml", "--format", "jsonl"], &client[..]].concat();
    let mut run = workshop.command(&words);
    let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
    let mut events = BufReader::new(run.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(events.any(|line| line.contains("scenario-started")));
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    let last: Value = serde_json::from_str(&events.last().unwrap()).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_eq!(
        (&last["event"], &last["exit_code"]),
        (&"run-finished".into(), &130.into())
    );
}
