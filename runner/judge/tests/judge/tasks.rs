//! When each task has reached its goal, and what each proof of a call takes.

use authstage_judge::record::{Proof, Stop, TaskOutput};
use authstage_wire::{Actor, Effect, Endpoint};

use crate::support::*;

const LOGIN_FAILED: &str = "client/login-failed";
const CALL_FAILED: &str = "client/call-failed";
const COMMAND_FAILED: &str = "client/command-failed";
const NOT_SHOWN: &str = "the tool ran, but the client did not show its reply";

fn after_login(kind: &str) -> Run {
    Run::new().login().step(kind)
}

fn called(proof: Proof, shown: usize) -> Run {
    Run::new().login().call().shows(proof, shown)
}

#[test]
fn a_login_needs_a_token_however_the_client_exits() {
    Run::new().login().judged().passes();
    let judged = Run::new().step("login").send(authorize(1)).judged();
    judged.fails(LOGIN_FAILED, "the client got no token");
}

#[test]
fn a_token_for_the_runner_is_not_the_clients() {
    let run = Run::new().step("login").send(redeem(1).by(Actor::Runner));
    run.judged().fails(LOGIN_FAILED, "got no token");
}

#[test]
fn a_login_may_use_the_token_that_the_client_has() {
    after_login("login").send(list_tools(1)).judged().passes();
}

#[test]
fn being_served_with_no_token_is_no_login() {
    let open = post(Endpoint::Mcp).effect(Effect::Served { rpc: "ping".into() });
    let run = Run::new().step("login").send(open);
    run.judged().fails(LOGIN_FAILED, "got no token");
}

#[test]
fn a_client_that_gives_up_has_not_logged_in_unless_it_used_the_token() {
    let run = Run::new().login().complains("exit 1");
    run.judged().fails(LOGIN_FAILED, "did not take it: exit 1");
    run.send(list_tools(1).scripted(500)).judged().passes();
}

#[test]
fn a_call_needs_the_tool_to_have_run_whatever_the_client_shows() {
    for proof in [Proof::ExitCode, Proof::Receipt, Proof::RpcResult] {
        let judged = after_login("call").shows(proof, 1).judged();
        judged.fails(CALL_FAILED, "the tool did not run");
    }
}

#[test]
fn a_call_with_no_answer_was_not_made() {
    let run = after_login("call").answers(TaskOutput::None);
    run.judged().fails(CALL_FAILED, "the call was not made");
}

#[test]
fn a_call_must_run_and_be_shown_for_every_caller() {
    let run = Run::new().login().call().with("processes = 2");
    run.judged().fails(CALL_FAILED, "not run for every caller");
    let run = run.calls();
    run.judged().passes();
    let judged = run.shows(Proof::Receipt, 1).judged();
    judged.fails(CALL_FAILED, NOT_SHOWN);
}

#[test]
fn only_the_last_attempt_of_the_step_itself_counts() {
    let retried = called(Proof::Receipt, 1).tried_again();
    retried.judged().fails(CALL_FAILED, "did not run");
    retried.calls().judged().passes();
    let run = after_login("call").shows(Proof::Receipt, 1).call();
    assert_eq!(run.judged().fails(CALL_FAILED, "did not run").step, Some(1));
}

#[test]
fn a_connection_is_proved_by_any_request_that_the_client_got_through() {
    let run = after_login("call").shows(Proof::Connection, 0);
    let asks = |method| rpc(1, method, serde_json::json!({}));
    for served in [list_tools(1), asks("ping")] {
        run.clone().send(served).judged().passes();
    }
    let opened = run.send(asks("initialize").reply(serde_json::json!({})));
    opened.clone().judged().passes();
    for (failed, words) in [
        (
            opened.clone().send(list_tools(1).expired()),
            "did not list the tools",
        ),
        (
            opened.clone().send(asks("ping").expired()),
            "was not served",
        ),
        (opened.complains("exit 1"), "no further than the handshake"),
    ] {
        failed.judged().fails(CALL_FAILED, words);
    }
}

#[test]
fn an_exit_code_proves_a_call_and_so_does_the_receipt() {
    called(Proof::ExitCode, 0).judged().passes();
    let run = called(Proof::ExitCode, 1).complains("exit 1");
    run.judged().passes();
    let run = called(Proof::ExitCode, 0).complains("exit 1");
    run.judged().fails(CALL_FAILED, NOT_SHOWN);
}

#[test]
fn a_receipt_proves_a_call_however_the_client_exits() {
    let run = called(Proof::Receipt, 1).complains("exit 1");
    run.judged().passes();
    let run = called(Proof::Receipt, 0);
    run.judged().fails(CALL_FAILED, NOT_SHOWN);
}

#[test]
fn an_rpc_result_needs_the_receipt_and_no_error() {
    called(Proof::RpcResult, 1).judged().passes();
    let in_an_error = called(Proof::RpcResult, 1).complains("error -32603");
    for run in [called(Proof::RpcResult, 0), in_an_error] {
        run.judged().fails(CALL_FAILED, NOT_SHOWN);
    }
}

fn status(wanted: bool, said: bool) -> Run {
    let run = after_login("status").with(&format!("connected = {wanted}"));
    run.answers(TaskOutput::Connected(said))
}

#[test]
fn a_status_must_say_what_the_step_wants() {
    status(true, true).judged().passes();
    status(false, false).complains("exit 1").judged().passes();
    let judged = status(true, false).judged();
    judged.fails(COMMAND_FAILED, "though the login is good");
    let judged = status(false, true).judged();
    judged.fails(COMMAND_FAILED, "but there is no login");
}

#[test]
fn a_status_that_is_not_judged_must_still_end() {
    after_login("status").complains("exit 1").judged().passes();
    let judged = after_login("status").stopped(HUNG).judged();
    judged.fails(COMMAND_FAILED, "still running after 30 s");
}

#[test]
fn capabilities_must_print_json_that_says_yes() {
    let printing =
        |text: &str| after_login("capabilities").answers(TaskOutput::Printed(text.into()));
    let yes = printing(" {\"other\": 1,\n\"remote_oauth\": true}\n");
    yes.judged().passes();
    yes.complains("exit 2")
        .judged()
        .fails(COMMAND_FAILED, "exit 2");
    for text in [
        "",
        "yes",
        r#"{"remote_oauth": false}"#,
        r#"{"remote_oauth": "true"}"#,
    ] {
        let judged = printing(text).judged();
        judged.fails(COMMAND_FAILED, "`remote_oauth: true`");
    }
}

#[test]
fn a_logout_and_a_setup_must_end_with_no_complaint() {
    for kind in ["logout", "setup"] {
        after_login(kind).judged().passes();
        let judged = after_login(kind).complains("exit 3").judged();
        judged.fails(COMMAND_FAILED, "exit 3");
        let judged = after_login(kind).stopped(Stop::OutOfPatience).judged();
        judged.fails(COMMAND_FAILED, "it kept waiting");
    }
}

#[test]
fn a_disconnect_may_complain_but_not_hang() {
    let run = after_login("disconnect");
    run.judged().passes();
    run.clone().complains("exit 1").judged().passes();
    let judged = run.stopped(HUNG).judged();
    judged.fails("client/hang", "disconnect did not end");
}

#[test]
fn a_step_that_is_no_task_has_no_goal_but_may_hang() {
    after_login("restart").judged().passes();
    let judged = after_login("restart").stopped(HUNG).judged();
    judged.fails("client/hang", "restart did not end");
}
