//! `[service]`, `open` and `http`, on an application that shares no code with the reference client.

use std::net::TcpListener;

use super::assert_says;
use crate::common::Workshop;

const SERVICE: &str = "run = 'node {{dir}}/app.mjs {{port}} {{url}}'";
const LOGIN: &str = "{ open = 'http://localhost:{{port}}/hop?user={{user}}' }";
const CALL: &str = r#"{ http = "POST /call?user={{user}}", json = '{"name": "{{tool}}", "arguments": {{args}}}' }"#;
const TWO_USERS: [&str; 4] = [
    "users/own-token",
    "users/logins-at-once",
    "users/callback-elsewhere",
    "users/nothing-in-browser",
];

fn app(service: &str, login: &str, call: &str) -> Workshop {
    let workshop = Workshop::new();
    let profile = format!(
        "features = ['users']\ncredentials = []\nlacks = ['refresh']\n[service]\n{service}\n[commands]\nlogin = {login}\ncall = {call}\n"
    );
    workshop
        .write("app.mjs", include_str!("../../clients/app.mjs"))
        .write("scenario.toml", profile);
    workshop
}

#[test]
fn a_login_ends_by_a_redirect_a_link_a_json_reply_or_after_the_reply() {
    let workshop = app(&format!("{SERVICE}\nready = 'up and running'"), LOGIN, CALL);
    for style in ["STYLE=plain", "STYLE=link", "STYLE=json", "STYLE=later"] {
        workshop
            .run(&[&TWO_USERS[..], &["--env", style]].concat())
            .assert(&["pass"; 4], &[]);
    }
    workshop.assert_nothing_left();
}

#[test]
fn pkce_is_a_defence_against_a_forged_callback_if_the_verifier_stays_with_the_browser() {
    let workshop = app(SERVICE, LOGIN, CALL);
    let scenarios = ["users/callback-elsewhere", "users/consent-elsewhere"];
    let run = |style| workshop.run(&[&scenarios[..], &["--env", style]].concat());
    run("STYLE=pkce-alone").assert(&["pass"; 2], &[]);
    run("STYLE=one-verifier").assert(&["fail"; 2], &["users/callback-unbound"]);
}

#[test]
fn two_logins_overlap_however_slowly_they_begin_unless_the_application_takes_turns() {
    let workshop = app(SERVICE, LOGIN, CALL);
    let run = |style| workshop.run(&["users/logins-at-once", "--env", style]);
    run("STYLE=ponders+one-pending").assert(&["fail"], &["users/logins-crossed"]);
    run("STYLE=takes-turns+one-pending").assert(&["pass"], &[]);
}

#[test]
fn what_is_captured_lasts_for_each_user() {
    let login = r#"[
        { http = "/key?user={{user}}", capture = { key = 'value="([^"]+)"' } },
        { http = "/connect", headers = { x-key = "{{key}}" }, capture = { next = "/url" } },
        { open = "{{next}}" },
    ]"#;
    let call = CALL.replace(
        r#"?user={{user}}","#,
        r#"", headers = { x-key = "{{key}}" },"#,
    );
    let run = app(SERVICE, login, &call).run(&[&TWO_USERS[..], &["--env", "STYLE=json"]].concat());
    run.assert(&["pass"; 4], &[]);
}

#[test]
fn the_receipt_shows_whose_token_it_was_and_must_reach_only_that_user() {
    let run = app(SERVICE, LOGIN, CALL).run(&["users/own-token", "--env", "STYLE=caches"]);
    assert_eq!(run.json["problems"].as_array().unwrap().len(), 1);
    assert_eq!(run.json["problems"][0]["rule"], "users/wrong-token");
    let result = run.json.to_string();
    assert!(
        result.contains("alice was shown the reply to bob's call") && result.contains("-bob"),
        "{result}"
    );
}

#[test]
fn what_makes_no_sense_for_a_service_is_skipped_and_a_refusal_is_no_success() {
    let scenarios = [
        "consent/denied",
        "consent/no-opener",
        "consent/first-processes-at-once",
        "consent/port-taken",
        "consent/usual-port-taken",
        "registration/native-type",
    ];
    let run = app(SERVICE, LOGIN, CALL).run(&scenarios);
    run.assert(&["pass", "skip", "skip", "skip", "skip", "skip"], &[]);
    assert!(
        run.scenarios()[1..]
            .iter()
            .all(|it| it["reason"].as_str().unwrap().contains("web application"))
    );
}

#[test]
fn the_reference_service_takes_parallel_calls_restarts_and_step_ups() {
    let scenarios = [
        "refresh/parallel-calls",
        "refresh/bound-to-client",
        "retry/late-401",
        "scopes/step-up",
        "native-lifecycle",
        "servers/logout-of-one",
    ];
    let run = |client| Workshop::new().run(&[&scenarios[..], &["--client", client]].concat());
    run("reference-web").assert(&["pass"; 6], &[]);
    assert!(
        run("reference-web:no-file-lock")
            .rules()
            .contains(&"refresh/concurrent")
    );
}

#[test]
fn doctor_names_the_link_and_shows_the_reply() {
    let workshop = app(SERVICE, LOGIN, CALL);
    assert_says(
        &workshop,
        &["doctor"],
        0,
        &["as a web application", "Ready"],
    );
    let lost_cookie = [
        "BROKEN  its callback answers",
        "| no session for this login",
        "127.0.0.1",
    ];
    assert_says(
        &workshop,
        &["doctor", "--env", "STYLE=other-host"],
        1,
        &lost_cookie,
    );
    assert_says(
        &workshop,
        &["doctor", "--env", "STYLE=elsewhere"],
        1,
        &["https://elsewhere.test/sso, which is neither the stage nor on loopback"],
    );
}

#[test]
fn a_service_that_dies_in_a_step_has_crashed() {
    let workshop = app(SERVICE, LOGIN, CALL);
    let run = workshop.run(&["healthy.toml", "--env", "STYLE=dies"]);
    assert_eq!(run.json["problems"].as_array().unwrap().len(), 1);
    assert_eq!(
        run.json["problems"][0]["message"],
        "the service ended by itself (exit 3)"
    );
    workshop.assert_nothing_left();
}

#[test]
fn a_service_that_never_listens_is_told_from_one_that_ends() {
    for (service, why) in [
        (
            "run = ['sh', '-c', 'sleep 600 & wait', '{{port}}']",
            "the service to listen on port",
        ),
        (
            "run = ['sh', '-c', 'echo no database; exit 4', '{{port}}']",
            "the service ended (exit 4) before it was ready",
        ),
        (
            &format!("{SERVICE}\nready = 'never said'"),
            "the service to print `never said`",
        ),
    ] {
        let workshop = app(service, LOGIN, CALL);
        assert_says(
            &workshop,
            &["doctor", "--timeout", "2"],
            1,
            &["BROKEN  the client starts", why],
        );
        workshop
            .run(&["healthy.toml", "--timeout", "2"])
            .assert(&["fail"], &["client/login-failed"]);
        workshop.assert_nothing_left();
    }
}

#[test]
fn a_fixed_port_that_is_taken_is_refused() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let workshop = app(
        &SERVICE.replace("{{port}}", &port),
        &LOGIN.replace("{{port}}", &port),
        CALL,
    );
    assert_says(
        &workshop,
        &["run"],
        2,
        &[&format!("port, {port}, is taken")],
    );
}

#[test]
fn a_bad_command_is_refused_when_the_profile_is_read() {
    for (login, why) in [
        (
            "{ open = 'http://app.test/connect' }",
            "not plain HTTP on loopback",
        ),
        (
            "{ http = 'GET http://localhost@app.test:{{port}}/' }",
            "not plain HTTP on loopback",
        ),
        ("{ http = 'FETCH /connect' }", "`FETCH` is not a method"),
        ("{ open = 'connect' }", "is not a URL"),
        ("{ http = '/a', json = '{user: 1}' }", "`json` is not JSON"),
        (
            "{ http = '/a', json = '{}', form = 'a=b' }",
            "`json` or `form`",
        ),
        (
            "{ open = '/a', http = '/b' }",
            "one of `run`, `open` and `http`",
        ),
        (
            "{ open = '/a', headers = { a = 'b' } }",
            "only `http` takes",
        ),
        ("{ open = '{{nxet}}' }", "unknown placeholder"),
        (
            "{ http = '/a', capture = { url = '/url' } }",
            "not placeholders already",
        ),
        (
            "{ http = '/a', capture = { next = 'no group' } }",
            "(group)",
        ),
    ] {
        assert_says(&app(SERVICE, login, CALL), &["run"], 2, &[why]);
    }
    assert_says(
        &app("run = 'node app.mjs'", LOGIN, CALL),
        &["run"],
        2,
        &["nothing tells the service where to listen"],
    );
}

#[test]
fn a_step_names_users_that_can_be_told_apart() {
    let workshop = Workshop::new();
    for (step, why) in [
        ("do = 'login'\nuser = 'A B'", "cannot name a user"),
        ("do = 'login'\nuser = ['bob', 'bob']", "named twice"),
        ("do = 'logout'\nuser = ['ann', 'bob']", "takes one user"),
        ("do = 'restart'\nuser = 'bob'", "means nothing"),
        (
            "do = 'login'\nbrowser = 'callback-elsewhere'",
            "another user's browser",
        ),
    ] {
        workshop.write(
            "bad.toml",
            format!("summary = 's'\n[[step]]\ndo = 'login'\n[[step]]\n{step}"),
        );
        assert_says(&workshop, &["verify", "bad.toml"], 2, &[why]);
    }
}

#[test]
fn an_expiry_for_one_user_leaves_the_other_alone() {
    let steps = [
        ("login", "ann", ""),
        ("login", "bob", ""),
        ("expire-access-token", "ann", ""),
        ("call", "bob", "max = 0"),
        ("call", "ann", "min = 1"),
    ];
    let steps = steps.map(|(action, user, bound)| {
        let expect = format!("expect = [{{ rule = 'refresh/login-lost', count = {{ grant = 'refresh_token', {bound} }} }}]");
        format!("[[step]]\ndo = '{action}'\nuser = '{user}'\n{}\n", if bound.is_empty() { "" } else { &expect })
    });
    let workshop = Workshop::new();
    workshop.write("one.toml", format!("summary = 's'\n{}", steps.concat()));
    workshop.run(&["one.toml"]).assert(&["pass"], &[]);
}
