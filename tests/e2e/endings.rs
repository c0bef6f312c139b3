//! How the engine ends a step, and what it lets rest on that.

use crate::common::{HEALTHY, Workshop};

const STORE: &str = "credentials = ['.refhost/oauth/**']";
const LOGIN: &str = "login = 'sh {{dir}}/login.sh {{url}} {{dir}}'";
const PROBE: &str = "curl -s -o /dev/null -X POST \"$1\"";

fn logging_in(script: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop
        .host_profile(STORE, &[LOGIN])
        .script("login.sh", script);
    workshop
}

fn one_shot(script: &str) -> Workshop {
    let workshop = Workshop::new();
    let profile = "credentials = []\n[commands]\ncall = 'sh {{dir}}/once.sh {{url}} {{dir}}'";
    workshop
        .write("scenario.toml", profile)
        .script("once.sh", script);
    workshop
}

#[test]
fn leave_to_wait_is_no_leave_to_poll_for_ever() {
    let workshop = logging_in(&format!(
        "reference mcp login stage && exit; while {PROBE}; do sleep 0.1; done"
    ));
    let run = workshop.run(&["discovery/wrong-issuer", "--timeout", "5"]);
    run.assert(&["fail"], &["client/hang"]);
}

#[test]
fn a_client_that_waits_quietly_after_refusing_has_not_hung() {
    let workshop = logging_in("reference mcp login stage || sleep 1000");
    workshop
        .run(&["discovery/wrong-issuer"])
        .assert(&["pass"], &[]);
}

#[test]
fn a_stop_that_hangs_after_the_last_step_is_judged() {
    let workshop = Workshop::new();
    workshop.host_profile(STORE, &["start = 'true'", "stop = 'sleep 1000'"]);
    let run = workshop.run(&["healthy.toml", "--timeout", "5"]);
    run.assert(&["fail"], &["client/hang"]);
    let message = run.findings().next().unwrap()["message"].as_str().unwrap();
    assert!(message.starts_with("`stop` did not end"), "{message}");
    workshop.assert_nothing_left();
}

#[test]
fn one_failed_control_run_is_tried_again() {
    let second_start_fails = "echo >> \"$2/starts\"; [ $(wc -l < \"$2/starts\") != 2 ] || exit 1";
    let workshop = logging_in(&format!("{second_start_fails}; reference mcp login stage"));
    let run = workshop.run(&["discovery/wrong-issuer", "--repeat", "3", "-j1"]);
    run.assert(&["pass"], &[]);
}

#[test]
fn a_control_run_that_is_blamed_shows_its_traffic_and_output() {
    let run =
        logging_in(&format!("{PROBE}; echo out of luck; exit 1")).run(&["discovery/wrong-issuer"]);
    run.assert(&["fail"], &["client/login-failed"]);
    let [notes, output] = ["notes", "output"].map(|key| run.scenarios()[0][key].to_string());
    assert!(
        notes.contains("the control run ended with") && notes.contains("401"),
        "{notes}"
    );
    assert!(output.contains("control run's stdout"), "{output}");
}

#[test]
fn a_banner_is_no_report_of_a_denial() {
    let workshop = logging_in(
        "echo Do not close this window.; reference mcp login stage >/dev/null 2>&1; exit 0",
    );
    assert_eq!(
        workshop.run(&["consent/denied"]).rules(),
        ["consent/silent"]
    );
}

#[test]
fn a_fault_finds_its_request_by_a_placeholder() {
    let workshop = Workshop::new();
    let fault = "[[fault]]\non = { endpoint = 'token', params = { resource = '{{url}}' } }\npatch = { set = { extra = '1' } }";
    workshop.write("own.toml", format!("{HEALTHY}{fault}"));
    workshop.run(&["own.toml"]).assert(&["pass"], &[]);
}

#[test]
fn a_one_shot_client_is_given_patience_only_once_it_has_met_the_fault() {
    // The pause outlasts the patience, and twice the time to the first request.
    let pause = "began=$(date +%s); curl -s -o /dev/null -X POST \"$1\"; sleep $((3 + 3 * ($(date +%s) - began)))";
    let workshop = one_shot(&format!("{pause}; reference once \"$1\""));
    let fault =
        "[[fault]]\non = { endpoint = 'token' }\npatch = { set = { token_type = 'bearer' } }";
    let login = "[[step]]\ndo = 'login'\nrule = 'grants/intolerant'\npatience = 2";
    workshop.write("own.toml", format!("summary = 's'\n{fault}\n{login}"));
    workshop.run(&["own.toml"]).assert(&["pass"], &[]);
}

#[test]
fn a_one_shot_client_is_not_blamed_for_a_second_try_that_it_cannot_be_given() {
    let workshop = one_shot("reference once \"$1\"");
    let fault = "[[step.fault]]\non = { rpc = 'tools/call', nth = 1 }\nreply = { status = 500 }";
    let rule = "rule = 'refresh/login-lost'\nretry_for = 60";
    workshop.write("later.toml", format!("{HEALTHY}{rule}\n{fault}"));
    workshop.run(&["later.toml"]).assert(&["skip"], &[]);

    // A new process would log in anew, which is no recovery.
    workshop.write(
        "fresh.toml",
        format!("summary = 's'\n[[step]]\ndo = 'call'\n{rule}\n{fault}"),
    );
    workshop.run(&["fresh.toml"]).assert(&["skip"], &[]);
}

#[test]
fn a_one_shot_client_that_hangs_at_its_end_is_charged_in_the_last_step() {
    let run =
        one_shot("reference once \"$1\"; sleep 1000").run(&["healthy.toml", "--timeout", "5"]);
    run.assert(&["fail"], &["client/hang"]);
    assert_eq!(run.findings().next().unwrap()["step"], 1);
}

#[test]
fn a_one_shot_client_that_waits_at_the_gate_does_not_wait_for_a_job_slot() {
    // The scenario that is lent the slot keeps it until the first one's client is done.
    let spin = "while [ ! -e \"$2/done\" ]; do :; done";
    let first = "reference once \"$1\"; touch \"$2/done\"";
    let workshop = one_shot(&format!(
        "if [ $AUTHSTAGE_SCENARIO = lends ]; then {first}; exit; fi
        if [ $AUTHSTAGE_SCENARIO = healthy ]; then {spin}; fi; reference once \"$1\""
    ));
    let hold = "[[fault]]\non = { endpoint = 'token' }\nhold = { ms = 1500 }";
    workshop.write("lends.toml", format!("{HEALTHY}{hold}"));
    let run = workshop.run(&["lends.toml", "healthy.toml", "-j1"]);
    run.assert(&["pass", "pass"], &[]);
}

#[test]
fn time_for_which_the_stage_holds_a_request_is_not_the_clients() {
    let workshop = Workshop::new();
    let slow_user = "[[fault]]\non = { endpoint = 'authorize' }\nhold = { ms = 5000 }";
    workshop.write("own.toml", format!("{HEALTHY}{slow_user}"));
    workshop
        .run(&["own.toml", "--timeout", "3"])
        .assert(&["pass"], &[]);
}

#[test]
fn a_step_that_may_fail_may_wait_unless_it_must_end() {
    let workshop = logging_in("reference mcp login stage || sleep 1000");
    let denied = "summary = 's'\nas.consent = 'deny'\n[[step]]\ndo = 'login'\noutcome = 'any'\n";
    workshop.write("waits.toml", denied);
    workshop.write("ends.toml", format!("{denied}must_end = true\ntimeout = 2"));
    let run = workshop.run(&["waits.toml", "ends.toml", "--timeout", "1000"]);
    run.assert(&["pass", "fail"], &["client/hang"]);
}

#[test]
fn a_wait_sees_what_a_daemon_sends_later() {
    let workshop = Workshop::new();
    let daemon = "start = { run = 'sh {{dir}}/daemon.sh {{url}}', ready = 'up' }";
    workshop.host_profile(STORE, &[daemon]);
    workshop.script(
        "daemon.sh",
        "echo up; while curl -s -o /dev/null \"$1/later\"; do sleep 0.1; done",
    );
    let count =
        "expect = [{ rule = 'retry/unbounded', count = { path = '/mcp/later', max = 40 } }]";
    workshop.write(
        "own.toml",
        format!("{count}\n{HEALTHY}[[step]]\ndo = 'wait'\nseconds = 1\n[[step]]\ndo = 'wait'"),
    );
    workshop
        .run(&["own.toml"])
        .assert(&["fail"], &["retry/unbounded"]);
}

#[test]
fn the_usual_port_is_held_before_the_first_login_and_then_let_go() {
    let run = Workshop::new().run(&[
        "consent/usual-port-taken",
        "--client",
        "reference:fixed-port",
    ]);
    run.assert(&["pass"], &[]);
    let entries = run.scenarios()[0]["trace"]["entries"].as_array().unwrap();
    let callbacks = entries.iter().filter(|entry| entry["kind"] == "callback");
    let ports: Vec<_> = callbacks
        .map(|it| it["url"].as_str().unwrap().split('/').nth(2))
        .collect();
    assert!(ports.len() == 2 && ports[0] != ports[1], "{ports:?}");
}

#[test]
fn a_result_has_the_version_that_the_client_gave() {
    let run = Workshop::new().run(&["healthy.toml"]);
    assert_eq!(
        run.json["client_version"],
        env!("CARGO_PKG_VERSION"),
        "{}",
        run.json
    );
}
