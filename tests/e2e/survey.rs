//! A habit in the way hides no bug, and what was adapted is told.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::common::{HEALTHY, Run, SCENARIO, Workshop};

fn run(client: &str, args: &[&str]) -> Run {
    Workshop::new().run(&[&["--client", &format!("reference:{client}")], args].concat())
}

fn names(run: &Run) -> Vec<&str> {
    run.scenarios()
        .iter()
        .map(|it| it["name"].as_str().unwrap())
        .collect()
}

#[test]
fn a_client_that_refreshes_by_its_clock_reaches_the_point_and_is_judged_for_the_habit() {
    let correct = run("clock-refresh", &["refresh/server-503"]);
    correct.assert(&["pass", "fail"], &["retry/no-refresh"]);
    assert_eq!(
        (correct.code, names(&correct)[1]),
        (1, "retry/refresh-on-401")
    );
    for notes in [&correct.json["notes"], &correct.scenarios()[0]["notes"]] {
        assert!(
            notes
                .to_string()
                .contains("adapted: the client refreshes only by its own clock"),
            "{notes}"
        );
    }
    let buggy = run("clock-refresh+outage-ends-login", &["refresh/server-503"]);
    buggy.assert(
        &["fail", "fail"],
        &[
            "refresh/login-lost",
            "refresh/tokens-dropped",
            "retry/no-refresh",
        ],
    );
}

/// The questions that a run put to trials, and the scenarios that it finished, in their order.
fn progress(workshop: &Workshop, args: &[&str]) -> Vec<String> {
    let (_, text) = workshop.text(&[&["run", "--format", "jsonl"], args].concat());
    let events = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let told = events.filter_map(|event| match event["event"].as_str()? {
        "surveying" => event["question"].as_str().map(String::from),
        "scenario-finished" => event["name"].as_str().map(String::from),
        _ => None,
    });
    told.collect()
}

fn is_question(told: &str) -> bool {
    told.ends_with('?')
}

#[test]
fn a_verdict_is_the_same_alone_and_among_others() {
    let (name, others) = (
        "retry/401-on-stream",
        ["refresh/resource-on-refresh", "-j1"],
    );
    let outcome = |args: &[&str]| {
        let run = run("clock-refresh", args);
        let mut scenarios = run.scenarios().iter();
        let scenario = scenarios.find(|scenario| scenario["name"] == name).unwrap();
        [&scenario["verdict"], &scenario["reason"]].map(Value::to_string)
    };
    let [alone, after, before] = std::thread::scope(|scope| {
        let selections = [
            vec![name],
            [&others[..], &[name]].concat(),
            [&[name], &others[..]].concat(),
        ];
        let runs = selections.map(|args| scope.spawn(move || outcome(&args)));
        runs.map(|run| run.join().unwrap())
    });
    assert!(alone[1].contains("only by its own clock"), "{alone:?}");
    assert_eq!([&after, &before], [&alone; 2]);
}

#[test]
fn a_refresh_after_a_faults_401_does_not_rule_out_a_habit() {
    let (workshop, name) = (Workshop::new(), "retry/401-at-tools-call");
    // Like a client that heeds a 401 to a call, and not one to the request with which it connects.
    let client = r#"[ "$AUTHSTAGE_SCENARIO" != survey ] || export AUTHSTAGE_REFERENCE_FAULT=clock-refresh
        reference mcp call stage "$@""#;
    let call = "call = 'sh {{dir}}/call.sh {{tool}} {{args}}'";
    workshop
        .host_profile("credentials = ['.refhost/oauth/**']", &[call])
        .script("call.sh", client);
    let alone = workshop.run(&[name]);
    assert!(
        alone.json["survey"].to_string().contains("clock-refresh"),
        "{}",
        alone.json["survey"]
    );
}

#[test]
fn a_scenario_is_fitted_only_to_the_answers_that_bear_on_it() {
    let alone = run("clock-refresh", &["healthy.toml", "consent/pkce"]);
    alone.assert(&["pass"; 2], &[]);
    assert_eq!(alone.json["survey"]["host"]["refresh"], Value::Null);
}

#[test]
fn the_survey_comes_first_and_asks_each_question_once() {
    let args = [
        "--client=reference:only-2026-07-28+clock-refresh",
        "refresh/resource-on-refresh",
        "refresh/server-503",
        "healthy.toml",
    ];
    let told = progress(&Workshop::new(), &args);
    let (questions, scenarios) =
        told.split_at(told.iter().take_while(|told| is_question(told)).count());
    assert!(
        scenarios.len() == 4 && !scenarios.iter().any(|told| is_question(told)),
        "{told:?}"
    );
    assert!(
        questions.contains(&"what makes the client refresh?".into()),
        "{told:?}"
    );
    assert_eq!(
        BTreeSet::from_iter(questions).len(),
        questions.len(),
        "{told:?}"
    );
}

#[test]
fn a_rerun_takes_the_survey_of_the_same_client_from_the_result() {
    let workshop = Workshop::new();
    let client = "--client=reference:only-2026-07-28+no-pkce";
    let mut first = workshop.run(&[client, "consent/pkce"]).json;
    let asks = |result: &Value, client: &str| {
        workshop.write("result.json", result.to_string());
        let told = progress(&workshop, &[client, "--rerun", "result.json"]);
        assert_eq!(told.last().unwrap(), "consent/pkce");
        told.contains(&"with which server settings can the client log in and call?".into())
    };
    assert!(!asks(&first, client));
    let again = workshop.run(&[client, "--rerun", "result.json"]);
    again.assert(&["fail"], &["consent/no-pkce"]);
    assert_eq!(
        again.json["survey"]["host"]["reach"]["habits"][0],
        "stateless"
    );

    assert!(asks(&first, "--client=reference:only-2026-07-28"));
    first["survey"]["host"]["reach"]["habits"][0] = "no-such-habit".into();
    assert!(asks(&first, client));
}

#[test]
fn expiring_a_token_keeps_its_meaning() {
    let workshop = Workshop::new();
    let steps = "[[step]]\ndo = 'expire-access-token'\n[[step]]\ndo = 'call'\nrule = 'refresh/not-refreshed'";
    workshop.write("own.toml", format!("{HEALTHY}{steps}"));
    let run = workshop.run(&[
        "refresh/resource-on-refresh",
        "own.toml",
        "-j1",
        "--client",
        "reference:clock-refresh",
    ]);
    run.assert(
        &["pass", "fail", "fail"],
        &["refresh/not-refreshed", "retry/no-refresh"],
    );
}

#[test]
fn a_client_of_one_revision_is_offered_it_unless_the_scenario_says_otherwise() {
    let run = run(
        "only-2026-07-28",
        &["native-401-retry", "transport/revision-2025-06-18"],
    );
    run.assert(&["pass", "skip"], &[]);
    let reason = run.scenarios()[1]["reason"].as_str().unwrap();
    assert!(
        reason.contains("sets `mcp.revisions` otherwise"),
        "{reason}"
    );
}

#[test]
fn a_client_that_looks_on_the_resources_origin_gets_one_finding_for_that() {
    let run = run(
        "only-2025-03-26+no-pkce",
        &["consent/pkce", "hostile/as-certificate-expired"],
    );
    run.assert(
        &["fail", "skip", "warn"],
        &["consent/no-pkce", "discovery/metadata-ignored"],
    );
}

#[test]
fn a_bridge_whose_store_cannot_be_read_is_still_restarted() {
    let bridge = format!("'{SCENARIO}' reference bridge");
    let args = ["refresh/cold-start-under-path", "--stdio", &bridge, "--env"];
    let with = |names| {
        Workshop::new().run(&[&args[..], &[&format!("AUTHSTAGE_REFERENCE_FAULT={names}")]].concat())
    };
    with("encrypted-store").assert(&["pass"], &[]);
    with("encrypted-store+guesses-token-endpoint")
        .assert(&["fail"], &["refresh/guessed-url", "refresh/login-lost"]);
}

#[test]
fn a_client_with_no_odd_habit_is_started_no_more_often() {
    let workshop = Workshop::new();
    workshop
        .host_profile("", &["login = 'sh {{dir}}/login.sh {{dir}}'"])
        .script(
            "login.sh",
            "echo \"$AUTHSTAGE_SCENARIO\" >> \"$1/logins\"; reference mcp login stage",
        );
    workshop.run(&["refresh/server-503"]).assert(&["pass"], &[]);
    assert_eq!(
        std::fs::read_to_string(workshop.path("logins")).unwrap(),
        "refresh/server-503\n"
    );
}

#[test]
fn several_scenarios_cost_a_client_with_no_odd_habit_one_more_run() {
    let workshop = Workshop::new();
    let login = "login = 'sh {{dir}}/login.sh {{dir}}'";
    workshop
        .host_profile("credentials = ['.refhost/oauth/**']", &[login])
        .script(
            "login.sh",
            "echo \"$AUTHSTAGE_SCENARIO\" >> \"$1/logins\"; reference mcp login stage",
        );
    // Under the watch, a signal to the shell can have a scenario with a failing step run again.
    let scenarios = ["healthy.toml", "native-401-retry", "refresh/server-503"];
    let run = workshop.run(&[&scenarios[..], &["--watch=off"]].concat());
    run.assert(&["pass"; 3], &[]);
    let logins = std::fs::read_to_string(workshop.path("logins")).unwrap();
    let mut logins = Vec::from_iter(logins.lines());
    logins.sort_unstable();
    assert_eq!(
        logins,
        [
            "healthy",
            "native-401-retry",
            "refresh/server-503",
            "survey"
        ]
    );
}

#[test]
fn one_scenario_needs_no_trial_if_the_client_sends_nothing_or_only_logs_in() {
    for args in [
        ["discovery/well-known", "--command=true"],
        ["consent/denied", "--client=reference"],
    ] {
        assert_eq!(progress(&Workshop::new(), &args), args[..1]);
    }
}

#[test]
fn a_profile_can_state_a_habit_and_nothing_joins_the_run() {
    let workshop = Workshop::new();
    let head = "lacks = ['refresh-on-401']\nas.on_resource_origin = true\nenv.AUTHSTAGE_REFERENCE_FAULT = 'only-2025-03-26+clock-refresh'";
    workshop.host_profile(head, &[]);
    workshop.run(&["refresh/server-503"]).assert(&["pass"], &[]);

    workshop.host_profile("as.lifetime = 0", &[]);
    let (code, text) = workshop.text(&["verify", "scenario.toml"]);
    assert!(
        code == 2 && text.contains("`lifetime` is at least 1"),
        "{text}"
    );
}

#[test]
fn a_provider_goes_under_every_scenario() {
    let workshop = Workshop::new();
    let run = workshop.run(&["healthy.toml", "--provider", "entra-id"]);
    run.assert(&["pass"], &[]);
    let scenario = run.scenarios()[0].to_string();
    assert!(
        scenario.contains("offline_access") && scenario.contains("--provider entra-id"),
        "{scenario}"
    );
    let (code, text) = workshop.text(&["run", "--provider", "okto"]);
    assert!(code == 2 && text.contains("`okta`"), "{text}");
}

#[test]
fn doctor_prints_the_habits() {
    let (code, text) = Workshop::new().text(&[
        "doctor",
        "--client",
        "reference:only-2026-07-28+clock-refresh",
    ]);
    let has_both =
        text.contains("habit: the client speaks only 2026-07-28") && text.contains("own clock");
    assert!(code == 0 && has_both, "{text}");
}

#[test]
fn a_slow_client_that_ignores_state_is_waited_for_and_caught() {
    let run = run("slow-token+no-state-check", &["consent/wrong-state"]);
    assert_eq!(run.rules(), ["consent/state-ignored"]);
}

#[test]
fn a_client_that_needs_one_port_is_run_one_scenario_at_a_time() {
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let port = format!("AUTHSTAGE_REFERENCE_CALLBACK_PORT={port}");
    let scenarios = [
        "consent/state-sent",
        "discovery/resource-sent",
        "discovery/unknown-fields",
    ];
    let workshop = Workshop::new();
    let login = "login = 'sh {{dir}}/login.sh'";
    // The first login stays on the port until another has tried for it.
    let script = r#"cd "$(dirname "$0")"
        mkdir port || { touch collided; exit 1; }
        until test -e collided; do sleep 0.05; done
        reference mcp login stage; status=$?; rmdir port; exit $status"#;
    workshop
        .host_profile("credentials = ['.refhost/oauth/**']", &[login])
        .script("login.sh", script);
    let run = workshop.run(&[&scenarios[..], &["-j3", "--env", &port]].concat());
    run.assert(&["pass"; 3], &[]);
    assert!(run.json["notes"].to_string().contains("one at a time"));
}

#[test]
fn a_login_that_loses_its_port_by_chance_is_tried_once_more() {
    let workshop = Workshop::new();
    let script = r#"cd "$(dirname "$0")"; echo >> tries
        if [ "$(wc -l < tries)" -le "$UNLUCKY" ]; then echo "listen $SAYS"; exit 1; fi
        reference mcp login stage"#;
    workshop
        .host_profile("", &["login = 'sh {{dir}}/login.sh'"])
        .script("login.sh", script);
    let verdict = |unlucky: &str, says: &str| {
        workshop.write("tries", "");
        let run = workshop.run(&["healthy.toml", "--env", unlucky, "--env", says]);
        run.verdicts().concat()
    };
    assert_eq!(verdict("UNLUCKY=1", "SAYS=EADDRINUSE"), "pass");
    assert_eq!(verdict("UNLUCKY=99", "SAYS=EADDRINUSE"), "fail");
    assert_eq!(verdict("UNLUCKY=1", "SAYS=EPERM"), "fail");
}

#[test]
fn a_scenario_is_skipped_if_what_was_put_under_it_withholds_the_refresh_token() {
    run(
        "no-offline-access",
        &["refresh/server-503", "--provider", "google"],
    )
    .assert(&["skip"], &[]);
    run("no-offline-access", &["providers/google-refresh"])
        .assert(&["warn"], &["providers/refresh", "refresh/not-asked-for"]);
}

#[test]
fn a_client_is_not_blamed_for_refusing_the_short_life_that_it_was_given() {
    let args = ["refresh/no-refresh-token", "--lacks", "refresh-on-401"];
    run("clock-refresh+margin-exceeds-life", &args).assert(&["skip"], &[]);
}

#[test]
fn one_process_that_refreshes_by_its_clock_cannot_be_provoked() {
    let args = ["refresh/resource-on-refresh", "--lacks", "refresh-on-401"];
    run("one-shot+clock-refresh", &args).assert(&["skip"], &[]);
}

#[test]
fn a_habit_is_found_beside_a_bug_that_fails_every_call() {
    let run = run("clock-refresh+request-storm", &["storage/file-modes"]);
    assert!(
        run.rules().contains(&"client/request-storm"),
        "{:?}",
        run.rules()
    );
}

#[test]
fn a_client_that_never_gets_a_token_is_not_said_to_need_one_port() {
    let (_, text) = Workshop::new().text(&["doctor", "--client", "reference:repeats-parameter"]);
    assert!(
        text.contains("given twice") && !text.contains("callback port"),
        "{text}"
    );
}

#[test]
fn a_client_that_goes_around_the_proxy_is_surveyed_before_it_is_blamed() {
    let client = "reference:only-2026-07-28+ignores-proxy";
    let run = Workshop::new().run(&["network/proxy-honoured", "--client", client]);
    run.assert(&["warn"], &["network/proxy-ignored"]);
}
