//! Cases in which a careless harness would accuse wrongly, or pass vacuously.

mod common;

use common::Workshop;

const CALL: &str = "call = 'sh {{dir}}/call.sh {{args}}'";
const STORE: &str = "credentials = ['.refhost/oauth/**']";

#[test]
fn a_call_that_hides_the_reply_does_not_pass() {
    let workshop = Workshop::new();
    workshop.host_profile(STORE, &[CALL]).script(
        "call.sh",
        "reference mcp call stage echo \"$1\" > /dev/null; echo done",
    );
    workshop
        .run(&["healthy.toml"])
        .assert(&["fail"], &["client/call-failed"]);
    let (code, text) = workshop.text(&["doctor"]);
    assert!(
        code == 1 && text.contains("BROKEN  it shows the tool's reply"),
        "{text}"
    );
}

#[test]
fn a_login_that_fails_after_its_token_was_issued_does_not_pass() {
    let workshop = Workshop::new();
    workshop
        .host_profile(STORE, &["login = 'sh {{dir}}/login.sh'"])
        .script("login.sh", "reference mcp login stage; exit 1");
    workshop
        .run(&["consent/state-sent"])
        .assert(&["fail"], &["client/login-failed"]);
}

#[test]
fn a_leak_from_a_long_lived_bridge_is_put_down_to_the_step_that_wrote_it() {
    let run = Workshop::new().run(&[
        "leaks/echo-in-rpc-error",
        "--client",
        "reference:no-redaction",
    ]);
    run.assert(&["warn"], &["leak/relayed"]);
    assert_eq!(run.findings().next().unwrap()["step"], 1);
}

#[test]
fn a_client_that_waits_with_its_tokens_intact_has_not_lost_its_login() {
    let workshop = Workshop::new();
    let rules = "rule = 'refresh/login-lost'\nif_waiting = 'refresh/slow-recovery'\npatience = 0.1";
    workshop.write("waits.toml", format!("{}{rules}", common::HEALTHY));
    workshop.host_profile(STORE, &["call = 'sh {{dir}}/call.sh {{args}} {{dir}}'"]);
    // Only the first call waits, so that the control run works.
    for (first, verdict, rule) in [
        ("true", "warn", "refresh/slow-recovery"),
        ("rm ~/.refhost/oauth/*", "fail", "refresh/login-lost"),
    ] {
        let wait = format!("{first}; xdg-open file:///dev/null; sleep 100");
        workshop.script(
            "call.sh",
            &format!(
                "if mkdir \"$2/{verdict}\"; then {wait}; fi; reference mcp call stage echo \"$1\""
            ),
        );
        workshop.run(&["waits.toml"]).assert(&[verdict], &[rule]);
    }
}

#[test]
fn a_rule_newer_than_the_clients_revision_only_warns_and_says_so() {
    let run = |revision: &str| {
        let protocol = format!("AUTHSTAGE_REFERENCE_PROTOCOL={revision}");
        Workshop::new().run(&[
            "discovery/iss-wrong",
            "--client",
            "reference:no-iss-check",
            "--env",
            &protocol,
        ])
    };
    run("2026-07-28").assert(&["fail"], &["discovery/iss-ignored"]);
    let older = run("2025-11-25");
    older.assert(&["warn"], &["discovery/iss-ignored"]);
    assert!(
        older.scenarios()[0]["notes"][0]
            .as_str()
            .unwrap()
            .ends_with("speaks 2025-11-25")
    );
}

#[test]
fn what_the_runner_hands_over_is_not_the_clients_leak() {
    let workshop = Workshop::new();
    let head = format!(
        "{STORE}\n[files]\n'client.json' = '{{{{client_secret}}}}'\n[env]\nAUTHSTAGE_REFERENCE_CLIENT_ID = '{{{{client_id}}}}'\nAUTHSTAGE_REFERENCE_CLIENT_SECRET = '{{{{client_secret}}}}'"
    );
    workshop.host_profile(
        &head,
        &["call = 'sh {{dir}}/call.sh {{args}} {{client_secret}}'"],
    );
    workshop.write(
        "known.toml",
        format!("{}[as]\npre_registered = {{}}\n", common::HEALTHY),
    );
    workshop
        .script("call.sh", "reference mcp call stage echo \"$1\"; :")
        .run(&["known.toml"])
        .assert(&["pass"], &[]);
    workshop
        .script("call.sh", "reference mcp call stage echo \"$1\"; echo $2")
        .run(&["known.toml"])
        .assert(&["fail"], &["leak/stdout"]);
}
