//! A problem is named by what the evidence shows, wherever it shows, and by nothing else.

use serde_json::Value;

use super::{Project, assert_has};

/// The result of a run of the reference client with some bugs, on scenarios and on a file `own.toml`.
fn run_with(bugs: &str, selectors: &str, own_file: &str) -> Value {
    let project = Project::new();
    project.write("own.toml", own_file);
    let words = format!("run {selectors} --client reference:{bugs} --keep-going --format json");
    serde_json::from_slice(&project.command(&words).output().unwrap().stdout).unwrap()
}

fn run(bugs: &str, selectors: &str) -> Value {
    run_with(bugs, selectors, "")
}

fn problems(run: &Value) -> Vec<&str> {
    let problems = run["problems"].as_array().unwrap().iter();
    problems
        .map(|problem| problem["rule"].as_str().unwrap())
        .collect()
}

fn headline(run: &Value) -> &str {
    run["problems"][0]["message"].as_str().unwrap()
}

#[test]
fn two_bugs_that_fail_alike_are_two_problems() {
    let run = run(
        "no-resend+gzip-undecoded",
        "native-401-retry network/compression",
    );
    assert_eq!(run["problems"].as_array().unwrap().len(), 2);
    assert!(problems(&run).contains(&"network/not-decoded"));
}

#[test]
fn a_token_that_was_not_stored_is_not_blamed_on_its_lifetime() {
    let file = "summary = 'Tokens last a day'\nas.lifetime = 86400\ntokens.pad = 4000\n\
                step = [{ do = 'login' }, { do = 'call' }]";
    let run = run_with("store-has-limit", "own.toml", file);
    assert_has(headline(&run), "the token is too long");
    assert!(!headline(&run).contains("expires_in"));
}

#[test]
fn the_end_of_a_grant_at_one_server_excuses_no_failure_at_the_other() {
    let file = "summary = 'One grant ends'\nsecond.host = 'other'\nstep = [
        { do = 'login' },
        { do = 'login', at = 'second' },
        { do = 'revoke-grant', at = 'second' },
        { do = 'call', at = 'second', outcome = 'any' },
        { do = 'call', rule = 'refresh/login-lost', unless_lost = true },
    ]";
    let run = run_with("dead-grant-wipes-store", "own.toml", file);
    assert_eq!(problems(&run), ["servers/other-login-lost"]);
}

#[test]
fn a_bug_is_the_same_problem_beside_a_second_server() {
    let file = "summary = 'An outage'\nsecond.host = 'other'\nstep = [
        { do = 'login', at = 'second' },
        { do = 'login' },
        { do = 'provoke-refresh' },
        { do = 'call', outcome = 'any', fault = [{ on = { grant = 'refresh_token', nth = 1 }, reply = { status = 503 } }] },
        { do = 'call', rule = 'refresh/login-lost' },
    ]";
    let run = run_with("outage-ends-login", "own.toml refresh/server-503", file);
    assert_eq!(problems(&run), ["refresh/tokens-dropped"]);
    assert_eq!(run["problems"][0]["scenarios"].as_array().unwrap().len(), 2);
}

#[test]
fn the_failed_logins_of_a_lost_iss_are_one_problem_under_the_rule_that_names_it() {
    let run = run("loses-iss", "discovery/iss-*");
    // A client that loses a wrong `iss` also redeems the code.
    assert_eq!(
        problems(&run),
        ["discovery/iss-ignored", "discovery/iss-refused"]
    );
    assert!(run["problems"][1]["scenarios"].as_array().unwrap().len() > 1);
}

#[test]
fn a_busy_port_is_not_blamed_for_a_revoked_grant() {
    assert!(
        !problems(&run("logs-in-only-once", "consent/port-taken")).contains(&"consent/port-busy")
    );
    assert_eq!(
        problems(&run("fixed-callback-port", "consent/port-taken")),
        ["consent/port-busy"]
    );
}

#[test]
fn with_an_open_handshake_the_401_is_marked() {
    let run = run("requires-challenge", "discovery/first-401-at-tool-call");
    let scenario = &run["scenarios"][0];
    let entries = scenario["trace"]["entries"].as_array().unwrap();
    for finding in scenario["findings"].as_array().unwrap() {
        let marked = entries
            .iter()
            .find(|entry| entry["id"] == finding["request"]);
        assert_eq!(marked.unwrap()["step"], finding["step"], "{finding}");
    }
}

#[test]
fn what_the_servers_put_up_with_is_a_problem_in_any_scenario() {
    let project = Project::new();
    let words =
        "run native-401-retry refresh/many-rotations --client reference:registers-for-refresh";
    let printed = project.run(1, &format!("{words} --out out")).out;
    assert_has(&printed, "error[refresh/other-client] in 2 scenarios");
    assert_has(&printed, "2 passed");
    assert_eq!(project.read("out/junit.xml").matches("<failure").count(), 1);
    assert_has(
        &project.read("out/report.html"),
        "not the one that logged in",
    );
    let markdown = project.run(1, &format!("{words} --format markdown")).out;
    assert_has(&markdown, "POST /mcp");
    assert_has(
        &project
            .run(
                1,
                "run --rerun out --client reference:registers-for-refresh",
            )
            .out,
        "refresh/other-client",
    );

    project.write(
        "known.toml",
        "[[known]]\nscenario = 'refresh/bound-to-client'\nrule = 'refresh/other-client'\nreason = 'later'",
    );
    project.run(0, &format!("{words} --baseline known.toml"));
}

#[test]
fn a_headline_says_what_the_client_did_and_not_what_was_expected() {
    for (bug, scenario, change) in [
        ("no-issuer-check", "discovery/wrong-issuer", "(set issuer)"),
        (
            "no-pkce-support-check",
            "discovery/pkce-not-advertised",
            "(no code_challenge_methods_supported)",
        ),
    ] {
        let run = run(bug, scenario);
        assert!(headline(&run).starts_with("the client went on to send GET "));
        assert!(headline(&run).ends_with(change), "{}", headline(&run));
    }
}

#[test]
fn a_failure_with_no_cause_says_so_in_the_clients_own_words() {
    let project = Project::new();
    project.write(
        "client.sh",
        "echo 'starting'; echo 'error: no licence' >&2; exit 3",
    );
    let mut command = project.command("run consent/state-sent --format json --command");
    let output = command.arg("sh {{dir}}/client.sh").output().unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_has(
        headline(&run),
        "The trace shows no cause; the client said: “error: no licence”",
    );
}

#[test]
fn a_client_that_loops_for_ever_has_reached_the_point() {
    let run = run("resends-for-ever", "retry/endless-401");
    assert_eq!(run["scenarios"][0]["point"], "broke");
}

#[test]
fn a_forgotten_registration_is_one_problem_however_the_client_learns_of_it() {
    let selectors =
        "refresh/forgotten-client registration/forgotten-unnoticed registration/secret-expires";
    let run = run("reuses-registration", selectors);
    assert_eq!(problems(&run), ["registration/forgotten-id-kept"]);
}

#[test]
fn a_headline_says_what_is_missing_or_what_should_have_stopped_the_client() {
    let unanswered = run("ignores-ping", "transport/ping");
    assert_has(headline(&unanswered), "did not answer the server's ping");
    let trusting = run("accepts-any-result-type", "transport/unknown-result-type");
    assert_has(headline(&trusting), "although the reply to POST /mcp");
}

#[test]
fn failures_at_two_places_are_two_problems_whatever_the_client_always_says() {
    let project = Project::new();
    let script = format!(
        "'{}' reference once \"$1\" >/dev/null 2>&1 && exit 0; echo 'it did not work' >&2; exit 1",
        env!("CARGO_BIN_EXE_scenario")
    );
    project.write("client.sh", &script);
    for (name, on) in [
        ("a", "endpoint = 'as-metadata'"),
        ("b", "rpc = 'tools/call'"),
    ] {
        let file = format!(
            "summary = 'An outage'\nstep = [{{ do = 'call' }}]\n\
             fault = [{{ on = {{ {on} }}, drop = 'before' }}]"
        );
        project.write(&format!("{name}.toml"), &file);
    }
    let mut command = project.command("run a.toml b.toml --keep-going --format json --command");
    let output = command.arg("sh {{dir}}/client.sh").output().unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(problems(&run), ["client/call-failed"; 2]);
}

#[test]
fn a_bridge_that_leaves_its_host_waiting_is_named_by_the_last_reply() {
    let project = Project::new();
    let script = format!(
        "echo 'warning: abort if this is unexpected' >&2; '{}' reference bridge \"$1\" >/dev/null",
        env!("CARGO_BIN_EXE_scenario")
    );
    project.write("bridge.sh", &script);
    project.write("own.toml", "summary = 'A login'\nstep = [{ do = 'login' }]");
    let mut command = project.command("run own.toml --timeout 3 --format json --stdio");
    let output = command.arg("sh {{dir}}/bridge.sh").output().unwrap();
    let run: Value = serde_json::from_slice(&output.stdout).unwrap();
    let all = "the reply to POST /mcp (initialize) arrived whole, but the client kept waiting";
    assert_eq!(headline(&run), all);
}
