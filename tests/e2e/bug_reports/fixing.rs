//! Running one problem again until it is fixed, and keeping its scenario in the gate.

use crate::common::{HEALTHY, Workshop};

#[test]
fn a_rerun_says_what_is_fixed_what_remains_and_what_was_not_tested() {
    let workshop = Workshop::new();
    let scenarios = ["refresh/server-503", "time/clock-fast"];
    let both = "--client=reference:outage-ends-login+checks-token-times";
    workshop
        .scenario(&[&["run", both, "--out=before"], &scenarios[..]].concat())
        .code(1);
    let states = |more: &[&str]| {
        let args = ["--rerun=before", "--client=reference:outage-ends-login"];
        let run = workshop.run(&[&args, more].concat());
        let fixes = run.json["fixes"].as_array().unwrap().iter();
        let told = |fix: &serde_json::Value| {
            format!("{} {}", fix["state"], fix["scenarios"]).replace('"', "")
        };
        (run.code, Vec::from_iter(fixes.map(told)).join(", "))
    };
    assert_eq!(
        states(&[]),
        (1, "fixed [], remains [refresh/server-503]".into())
    );
    assert_eq!(
        states(&["--rule=time/skew-refused"]),
        (0, "fixed [], not-tested [refresh/server-503]".into())
    );
    let (code, said) = workshop.text(&["run", "--rerun=before", "--rule=leak/file"]);
    assert!(code == 2 && said.contains("time/skew-refused"), "{said}");
}

#[test]
fn a_users_scenario_joins_core() {
    let workshop = Workshop::new();
    workshop.write("own/bug-17.toml", HEALTHY);
    let (_, listed) = workshop.text(&["list", "core", "--scenarios=own"]);
    assert!(listed.contains("bug-17"), "{listed}");
}

#[test]
fn a_leak_is_not_called_fixed_while_a_new_failure_may_hide_it() {
    let workshop = Workshop::new();
    for (out, bug) in [
        ("before", "token-on-stdout"),
        ("after", "outage-ends-login"),
    ] {
        let (client, out) = (format!("--client=reference:{bug}"), format!("--out={out}"));
        let args = ["run", "refresh/server-503", &client, &out];
        workshop.scenario(&args).code(1);
    }
    let rerun = workshop.run(&["--rerun=before", "--client=reference:outage-ends-login"]);
    assert_eq!(rerun.json["fixes"][0]["state"], "not-tested");
    let (_, compared) = workshop.text(&["report", "before", "after", "--format=json"]);
    let changes = &serde_json::from_str::<serde_json::Value>(&compared).unwrap()["changes"];
    assert_eq!(changes["not_retested"][0]["rule"], "leak/stdout");
}

#[test]
fn a_bug_that_was_also_seen_in_passing_can_be_called_fixed() {
    let workshop = Workshop::new();
    let scenarios = ["consent/state-sent", "refresh/server-503"];
    let run = [
        "run",
        "--strict",
        "--client=reference:no-state",
        "--out=before",
    ];
    workshop.scenario(&[&run[..], &scenarios].concat()).code(1);
    let rerun = workshop.run(&["--rerun=before", "--client=reference"]);
    assert_eq!(rerun.json["scenarios"].as_array().unwrap().len(), 1);
    assert_eq!(rerun.json["fixes"][0]["state"], "fixed");
}
