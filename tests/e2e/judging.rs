//! Cases in which a careless harness would accuse wrongly, or pass vacuously.

use crate::common::Workshop;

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
    workshop.run(&["consent/state-sent"]).assert(
        &["fail"],
        &["client/login-failed", "grants/reply-not-understood"],
    );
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
    workshop.write(
        "waits.toml",
        format!("{}{rules}\n[mcp]\npath = '/waits'", crate::common::HEALTHY),
    );
    workshop.host_profile(STORE, &["call = 'sh {{dir}}/call.sh {{args}}'"]);
    // The control run has the usual path, so its call works.
    for (first, verdict, rule) in [
        ("true", "warn", "refresh/slow-recovery"),
        ("rm ~/.refhost/oauth/*", "fail", "refresh/login-lost"),
    ] {
        let wait = format!("{first}; xdg-open file:///dev/null; exec sleep 100");
        workshop.script(
            "call.sh",
            &format!(
                "if grep -q /waits ~/.refhost/mcp.json; then {wait}; fi; reference mcp call stage echo \"$1\""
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
        format!("{}[as]\npre_registered = {{}}\n", crate::common::HEALTHY),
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

#[test]
fn callers_that_send_the_same_arguments_have_not_run_a_call_twice() {
    let workshop = Workshop::new();
    let twice = format!(
        "{}processes = 2\nexpect = ['retry/ran-twice']",
        crate::common::HEALTHY
    );
    workshop
        .host_profile(STORE, &[CALL])
        .write("two.toml", twice);
    let fixed = r#"reference mcp call stage echo '{"text":"hi"}'"#;
    (workshop.script("call.sh", fixed).run(&["two.toml"])).assert(&["pass"], &[]);
    (workshop.script("call.sh", &format!("{fixed}; {fixed}")))
        .run(&["two.toml"])
        .assert(&["fail"], &["retry/ran-twice"]);
}

#[test]
fn the_daemon_of_a_client_that_keeps_nothing_is_started() {
    let workshop = Workshop::new();
    let commands = [
        "prepare",
        "login",
        "start = 'touch up'",
        "call = 'sh {{dir}}/call.sh {{url}}'",
    ];
    workshop
        .host_profile("credentials = []", &commands)
        .script("call.sh", "test -e up && reference once \"$1\"")
        .run(&["healthy.toml"])
        .assert(&["pass"], &[]);
}

#[test]
fn a_token_left_deep_in_a_large_store_is_not_passed_in_silence() {
    let workshop = Workshop::new();
    let bury = "cd ~/.refhost/oauth; { yes | head -c 17000000; cat *.json; } > ../big; reference mcp logout stage; chmod 600 ../big; mv ../big .";
    workshop
        .host_profile(STORE, &["logout = 'sh {{dir}}/logout.sh'"])
        .script("logout.sh", bury);
    let logout = "[[step]]\ndo = 'logout'\nexpect = ['storage/token-left']";
    workshop.write("logout.toml", format!("{}{logout}", crate::common::HEALTHY));
    workshop
        .run(&["logout.toml"])
        .assert(&["fail"], &["storage/token-left"]);
}

#[test]
fn a_secret_that_is_relayed_in_a_large_or_folded_message_is_still_only_relayed() {
    let echo = "outcome = 'any'\n[[step.fault]]\non = { rpc = 'tools/call' }";
    let large = "patch = { pad = 3000000, set = { '/result/echo' = '{{presented}}' } }";
    let folded = r#"reply.status = 200
        reply.headers.content-type = 'text/event-stream'
        reply.body = "data: {\"jsonrpc\": \"2.0\", \"id\": {{rpc_id}},\ndata: \"result\": \"{{presented}}\"}\n\n""#;
    for reply in [large, folded] {
        Workshop::new()
            .write(
                "echo.toml",
                format!("via = 'bridge'\n{}{echo}\n{reply}", crate::common::HEALTHY),
            )
            .run(&["echo.toml", "--client", "reference:no-redaction"])
            .assert(&["warn"], &["leak/relayed"]);
    }
}

#[test]
fn a_frame_past_the_limit_is_no_stray_line_but_an_empty_batch_is() {
    let huge = r#"printf '{"jsonrpc":"2.0","method":"note","params":{"a":"'; head -c 17000000 /dev/zero | tr '\0' ' '; echo '"}}'"#;
    let run = |first: &str| {
        Workshop::new()
            .script("bridge.sh", &format!("{first}; reference bridge \"$1\""))
            .run(&[
                "bridge-first-use",
                "--stdio",
                "sh bridge.sh",
                "--timeout",
                "300",
            ])
    };
    run(huge).assert(&["pass"], &[]);
    run("echo '[]'").assert(&["fail"], &["bridge/not-json-rpc"]);
}

#[test]
fn a_patch_reaches_a_reply_in_any_spelling_of_an_event_stream() {
    let fault = "rule = 'retry/no-resend'\n[[step.fault]]\non = { rpc = 'tools/call' }\npatch = { remove = ['/result/content/0'] }";
    for spelling in [
        "terse = true",
        "comments = true",
        "multi_line = true",
        "line_end = 'cr'",
    ] {
        let stream = format!("[mcp]\nreplies = 'sse'\nsse = {{ {spelling} }}");
        Workshop::new()
            .write(
                "patch.toml",
                format!("{}{fault}\n{stream}", crate::common::HEALTHY),
            )
            .run(&["patch.toml"])
            .assert(&["fail"], &["retry/no-resend"]);
    }
}
