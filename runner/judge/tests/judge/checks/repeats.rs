//! How a request is sent again: after a wait, after a 401, or as a poll.

use authstage_wire::{Endpoint, SecretKind};
use serde_json::json;

use super::Table;
use crate::support::*;

fn calling() -> Run {
    Run::new().login().step("call").may_fail()
}

pub fn retry_after_kept(table: &mut Table) {
    let told = |wait| calling().send(refresh(1).scripted(429).reply_header("retry-after", wait));
    table.held(told("2").after_ms(2000).refreshes());
    // A timer may fire a little early.
    table.held(told("2").after_ms(1900).refreshes());
    // Giving up, asking for something else, and the user's next call are no repeats.
    table.held(told("2"));
    table.held(told("2").calls());
    table.held(told("2").logs_in());
    table.held(told("2").step("call").refreshes().calls());

    table.broken(told("2").refreshes(), "before the 2 s of Retry-After");
    table.broken(
        told("2").after_ms(1899).refreshes(),
        "before the 2 s of Retry-After",
    );

    table.not_made(calling().refreshes(), "a fault");
    table.not_made(
        calling().send(refresh(1).scripted(429)).refreshes(),
        "no reply had a Retry-After",
    );
    table.not_made(
        told("Fri, 31 Dec 2100 23:59:59 GMT").refreshes(),
        "not a number of seconds",
    );
}

pub fn same_resend(table: &mut Table) {
    let refused = || calling().send(tool_call(1).expired()).refreshes();
    table.held(refused().calls());
    // The id, `_meta` and the order of keys may change.
    let params =
        json!({ "_meta": { "try": 2 }, "arguments": { "text": "call-1" }, "name": "echo" });
    let message = json!({ "id": 7, "method": "tools/call", "params": params });
    table.held(refused().send(tool_call(2).body(message.to_string())));
    // Another caller may get in first.
    table.held(refused().send(echo(2, "call-2")).calls());

    table.broken(refused().send(echo(2, "")), "not the one refused");
    let params = json!({ "name": "other", "arguments": { "text": "call-1" } });
    let other_tool = refused().send(rpc(2, "tools/call", params));
    table.broken(other_tool, "not the one refused");

    table.not_made(Run::new().login(), "a `call` step");
    table.not_made(calling().calls(), "no tool call got a 401");
    table.not_made(refused(), "no tool call followed");
}

pub fn new_request_id(table: &mut Table) {
    let lost = || calling().send(tool_call(1).truncated());
    let under = |id: serde_json::Value| {
        let message = json!({ "id": id, "method": "tools/call", "params": { "name": "echo" } });
        tool_call(1).body(message.to_string())
    };
    table.held(lost().send(under(json!(2))));
    // A string is another id than the number that it spells.
    table.held(lost().send(under(json!("1"))));

    table.broken(lost().send(under(json!(1))), "the id that it had before");

    table.not_made(calling().calls(), "a fault");
    table.not_made(lost(), "no tool call was sent again");
}

pub fn runs_once(table: &mut Table) {
    let two_callers = || calling().with("calls = 2");
    table.held(calling().calls());
    table.held(calling().calls().call());
    table.held(calling().send(tool_call(1).expired()).refreshes().calls());
    // A call may be made again if its reply was lost or spoilt, or if the engine asks again.
    table.held(calling().send(tool_call(1).undelivered()).calls());
    table.held(calling().send(tool_call(1).truncated()).calls());
    table.held(calling().calls().tried_again().calls());
    // A client that sends a text of its own asks the same for each caller.
    let fixed = two_callers().send(echo(1, "hi")).send(echo(1, "hi"));
    table.held(fixed.clone());

    table.broken(calling().calls().calls(), "ran twice");
    table.broken(two_callers().calls().calls(), "ran twice");
    table.broken(fixed.send(echo(1, "hi")), "ran twice");

    table.not_made(Run::new().login(), "a `call` step");
    table.not_made(calling(), "never ran");
}

fn poll(code: u32, answer: &str) -> Sent {
    post(Endpoint::Token)
        .presents("device_code", secret(SecretKind::DeviceCode, code))
        .refused(400, answer)
}

/// Two polls, of which the first is given this answer.
fn polls(interval: Option<u64>, answer: &str, gap_ms: u64) -> Run {
    let device = post(Endpoint::Device).reply(json!({ "interval": interval }));
    let run = Run::new().step("login").may_fail().send(device);
    let run = run.send(poll(1, answer)).after_ms(gap_ms);
    run.send(poll(1, PENDING))
}

const PENDING: &str = "authorization_pending";

pub fn polls_slowly(table: &mut Table) {
    table.held(polls(Some(2), PENDING, 2000));
    table.held(polls(Some(2), "slow_down", 7000));
    // A fixed beat seems early after a poll that was slow to arrive.
    table.held(polls(Some(2), PENDING, 1000));
    // The first poll of a new code need not wait.
    table.held(polls(Some(2), PENDING, 2000).send(poll(2, PENDING)));

    table.broken(polls(Some(2), PENDING, 999), "999 ms apart, where 2 s");
    table.broken(polls(None, PENDING, 2000), "where 5 s was due");
    table.broken(polls(Some(2), "slow_down", 2000), "where 7 s was due");
    let forgets = polls(Some(2), "slow_down", 7000).after_ms(2000);
    table.broken(forgets.send(poll(1, PENDING)), "where 7 s was due");

    table.has_no_not_made_answer();
    let once = Run::new().step("login").may_fail().send(poll(1, PENDING));
    table.unmet(once, "did not poll twice");
}
