//! `--debug`, the one timeline, and steps of the user's own.

use crate::common::Workshop;

#[test]
fn a_client_that_is_stopped_gets_its_usual_verdict() {
    let workshop = Workshop::new();
    let stop = r#"echo at a breakpoint >&2; (sleep 3; kill -CONT $$) & kill -STOP $$; reference mcp call "$@""#;
    let call = "call = 'sh {{dir}}/call.sh {{server}} {{tool}} {{args}}'";
    workshop.script("call.sh", stop).host_profile("", &[call]);
    let (code, said) = workshop.text(&["run", "healthy.toml", "--debug", "--timeout=1s"]);
    assert_eq!(code, 0, "{said}");
    let (_, rest) = said.split_once("authorization_code").unwrap();
    let (_, rest) = rest.split_once("at a breakpoint").unwrap();
    assert!(rest.contains("tools/call"), "{said}");
}

#[test]
fn only_one_scenario_is_debugged() {
    let (code, said) = Workshop::new().text(&["run", "time", "--debug"]);
    assert!(code == 2 && said.contains("takes one scenario"), "{said}");
}

#[test]
fn each_request_of_a_race_names_its_process() {
    let run = Workshop::new().run(&["refresh/two-processes", "--client=reference:no-file-lock"]);
    let trace = &run.scenarios()[0]["trace"];
    let entries = trace["entries"].as_array().unwrap().iter();
    let refreshes = entries.filter(|entry| entry["operation"] == "refresh_token");
    let senders =
        std::collections::BTreeSet::from_iter(refreshes.map(|it| it["process"].as_str().unwrap()));
    assert!(senders.len() >= 2, "{senders:?}");
    assert!(!trace["lines"].as_array().unwrap().is_empty());
}

#[test]
fn a_step_runs_the_users_command_in_the_sandbox() {
    let with = |command: &str| {
        let workshop = Workshop::new();
        let steps = format!("[[step]]\ndo = 'login'\n[[step]]\ndo = 'run'\nrun = '{command}'");
        workshop.write("cases/own.toml", format!("summary = 's'\n{steps}"));
        workshop.script("cases/check.sh", "cat ~/.refhost/$1/*.json");
        workshop.run(&["cases/own.toml"])
    };
    let shown = with("sh {{here}}/check.sh oauth");
    shown.assert(&["pass"], &[]);
    assert_eq!(with("sh {{here}}/check.sh another").verdicts(), ["fail"]);
}
