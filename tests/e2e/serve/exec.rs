//! `scenario exec`.

use super::{User, assert_has};

const CLIENT: &str = "scenario exec -- scenario reference once '{{url}}'";

#[test]
fn a_correct_client_logs_in_through_the_stand_in_browser() {
    let user = User::new();
    let output = user.sh(0, &CLIENT.replace("exec", "exec --verbose"));
    assert_has(&output, "tools/call ‹access-token#1› → 200");
    assert!(
        !output.contains("error") && !output.contains("warning"),
        "{output}"
    );
    assert_eq!(user.temporary_files(), 0);
}

#[test]
fn other_findings_are_printed_and_do_not_fail_the_run() {
    let client = CLIENT.replace("exec", "exec consent/wrong-state");
    let output = User::new().sh(
        0,
        &format!("AUTHSTAGE_REFERENCE_FAULT=no-state-check {client}"),
    );
    assert_has(&output, "warning[consent/state-ignored]");
}

#[test]
fn a_leak_fails_the_run_and_is_not_shown() {
    let user = User::new();
    for (leak, rule) in [
        (r#"echo "is $T""#, "leak/stdout"),
        (r#"echo "$T" | base64 >&2"#, "leak/stderr"),
        (r#"echo "$T" | fold -w 30"#, "leak/stdout"),
        (
            r#"printf %.9s "$T"; sleep 0.4; echo "${T#?????????}""#,
            "leak/stdout",
        ),
        (r#"sh -c "sleep 0.5; true" "$T""#, "leak/arguments"),
    ] {
        let script = format!("T=$(scenario ctl mint); echo $T > token; {leak}");
        let output = user.sh(1, &format!("scenario exec -- sh -c '{script}'"));
        assert_has(&output, &format!("error[{rule}]: ‹access-token#1›"));
        let token = std::fs::read_to_string(user.home().join("token")).unwrap();
        assert!(!output.contains(&token[12..28]), "{output}");
    }
}

#[test]
fn a_reset_does_not_forgive_a_leak_on_the_wire() {
    let script = r#"scenario reference once "$AUTHSTAGE_MCP_URL"; scenario ctl reset"#;
    let command =
        format!("AUTHSTAGE_REFERENCE_FAULT=token-in-query scenario exec -- sh -c '{script}'");
    assert_has(&User::new().sh(1, &command), "error[leak/url]");
}

#[test]
fn the_command_keeps_its_streams_and_its_failure_counts() {
    let user = User::new();
    let script = r#"printf 'in' | MINE=kept scenario exec -- sh -c 'cat; echo " $MINE"; echo aside >&2' 2>stderr"#;
    assert_eq!(user.sh(0, script), "in kept\n");
    let stderr = std::fs::read_to_string(user.home().join("stderr")).unwrap();
    assert_eq!(
        stderr,
        "aside\nnote: no request reached the stage, so nothing was tested\n"
    );

    assert_has(&user.sh(1, "scenario exec -- sh -c 'exit 7'"), "exit 7");
    assert_has(
        &user.sh(1, "scenario exec -- sh -c 'kill -9 $$'"),
        "signal 9",
    );
    assert_has(
        &user.sh(2, "scenario exec -- no-such-program"),
        "no-such-program",
    );
    assert_has(
        &user.sh(0, "scenario exec -- yes | head -n 1"),
        "cannot pass the command's output on",
    );
    let unmet = user.sh(0, &CLIENT.replace("exec", "exec refresh/server-503"));
    assert_has(&unmet, "a fault never fired: reply 503");
}

#[test]
fn nothing_outlives_an_interrupted_command() {
    let user = User::new();
    let mut exec = user.spawn(&[
        "exec",
        "--",
        "sh",
        "-c",
        "sleep 600 & echo $! started; wait",
    ]);
    let pid = exec.read_until("started").replace("started", "");
    assert_eq!(exec.stop().0, Some(1));
    user.sh(1, &format!("kill -0 {pid}"));
    assert_eq!(user.temporary_files(), 0);
}
