//! The model of the grant, as it shows in whether an `unless_lost` call is excused.

use authstage_judge::model::{fault_may_cost_login, step_may_cost_login};
use authstage_judge::record::Stop;
use authstage_wire::{Change, Endpoint, EventKind};

use crate::support::*;

const REVOKED: &str = "the server ended the grant";
const EXPIRED: &str = "there was no refresh token";
const REPLY_LOST: &str = "a reply that did not arrive whole";
const REFUSED: &str = "a refresh could not have helped";
const NO_STORE: &str = "the client has no store";

fn stored() -> Run {
    Run::new().login().stores(&[REFRESH_1])
}

fn without_refresh_token() -> Run {
    let run = Run::new().step("login").stores(&[ACCESS_1]);
    run.send(redeem(1).gives_no_refresh_token(1))
}

/// Begins a call whose end does not matter.
fn trouble(run: Run) -> Run {
    run.step("call").may_fail()
}

fn failed_call(run: Run) -> Run {
    run.step("call")
        .with("unless_lost = true\nrule = 'test/own'")
}

#[track_caller]
fn is_lost(run: Run, why: &str) {
    failed_call(run).judged().skips(why);
}

#[track_caller]
fn is_good(run: Run) {
    failed_call(run).judged().fails(OWN_RULE, "call failed");
}

#[test]
fn there_is_no_grant_before_a_login() {
    is_lost(Run::new(), "there was no login yet");
    is_good(stored());
}

#[test]
fn each_change_to_the_servers_ends_the_grant_or_leaves_it() {
    is_good(stored().change(Change::ExpireAccessToken));
    is_good(stored().change(Change::EndSession));
    for change in [
        Change::RevokeGrant,
        Change::ForgetClient,
        Change::ExpireClientSecret,
        Change::MoveToSecondAs,
    ] {
        is_lost(stored().change(change), REVOKED);
        is_lost(trouble(stored()).event(EventKind::Changed(change)), REVOKED);
    }
}

#[test]
fn an_expiry_costs_only_a_grant_that_has_no_refresh_token() {
    let later = |run: Run| run.step("advance-clock").with("seconds = 3600");
    is_good(later(stored()));
    is_good(without_refresh_token());
    is_lost(without_refresh_token().expire(), EXPIRED);
    is_lost(later(without_refresh_token()), EXPIRED);
}

#[test]
fn the_user_may_remove_the_login_in_a_step_that_is_taken() {
    for kind in ["logout", "disconnect", "damage-store"] {
        is_lost(stored().step(kind), "the user removed the login");
        is_good(stored().left_out(kind));
    }
}

#[test]
fn new_tokens_that_do_not_arrive_whole_are_lost() {
    let rotated = || refresh(1).gives(2);
    let half = serde_json::json!({ "access_token": value(ACCESS_2) });
    for sent in [
        rotated().undelivered(),
        rotated().truncated(),
        rotated().faulted().reply(half),
        redeem(2).undelivered(),
    ] {
        is_lost(trouble(stored()).send(sent), REPLY_LOST);
    }
    is_good(trouble(stored()).send(rotated().faulted()));
}

#[test]
fn a_failed_refresh_that_rotated_nothing_costs_nothing() {
    is_good(trouble(stored()).send(refresh(1).scripted(503)));
    let unrotated = refresh(1).gives_no_refresh_token(2).undelivered();
    is_good(trouble(stored()).send(unrotated));
}

#[test]
fn a_kill_costs_only_the_tokens_of_its_own_step() {
    is_lost(trouble(stored()).refreshes().killed(), "was killed");
    is_good(trouble(stored()).killed());
    is_good(trouble(trouble(stored()).refreshes()).killed());
}

#[test]
fn a_client_with_no_store_loses_its_login_with_its_process() {
    let troubles: [fn(Run) -> Run; 3] = [
        |run| run.step("restart"),
        |run| trouble(run).killed(),
        |run| trouble(run).send(tool_call(1).scripted(500)),
    ];
    for after in troubles {
        is_lost(after(Run::new().login()), NO_STORE);
        is_good(after(stored()));
    }
}

#[test]
fn a_401_calls_for_a_refresh_unless_it_is_made_up_or_the_token_is_new() {
    is_good(trouble(stored()).send(tool_call(1).expired()));
    is_lost(trouble(stored()).send(tool_call(1).scripted(401)), REFUSED);
    let refreshed = trouble(stored()).refreshes();
    is_lost(refreshed.send(tool_call(2).expired()), REFUSED);
}

#[test]
fn a_401_is_no_excuse_on_the_optional_stream_or_for_a_grant_that_the_client_spoilt() {
    is_good(trouble(stored()).send(get(Endpoint::Mcp).bearer(1).scripted(401)));
    let revoked = tool_call(2).refused(401, "invalid_token");
    is_good(trouble(stored()).refreshes().send(revoked));
}

#[test]
fn a_login_mends_a_loss_and_so_does_a_refresh_in_a_later_step() {
    is_good(stored().change(Change::RevokeGrant).login());
    let refused = trouble(stored()).send(tool_call(1).scripted(401));
    is_good(trouble(refused.clone()).refreshes());
    is_lost(refused.refreshes(), REFUSED);
}

#[test]
fn a_loss_during_the_call_excuses_it_and_a_later_one_does_not() {
    let run = failed_call(stored()).send(refresh(1).gives(2).undelivered());
    run.judged().skips(REPLY_LOST);
    let run = failed_call(stored()).change(Change::RevokeGrant);
    run.judged().fails(OWN_RULE, "call failed");
}

#[test]
fn only_an_unless_lost_call_that_failed_is_excused() {
    let revoked = || stored().change(Change::RevokeGrant);
    failed_call(revoked()).logs_in().calls().judged().passes();
    let judged = revoked().step("call").judged();
    judged.fails("client/call-failed", "did not run");
}

#[test]
fn the_kill_that_ends_a_hang_is_no_excuse_for_it() {
    let run = failed_call(stored()).refreshes().killed().stopped(HUNG);
    run.judged().fails(OWN_RULE, "still running");
}

#[test]
fn a_lost_grant_excuses_no_hang_and_no_storm() {
    for (stop, rule) in [(HUNG, "client/hang"), (Stop::Storm, "client/request-storm")] {
        let run = failed_call(stored().change(Change::RevokeGrant));
        run.stopped(stop).judged().fails(rule, "call");
    }
}

#[test]
fn what_a_step_may_cost_with_a_refresh_token_and_without() {
    for (kind, costs) in [
        ("call", [false, false]),
        ("restart", [false, false]),
        ("end-session", [false, false]),
        ("expire-access-token", [false, true]),
        ("revoke-grant", [true, true]),
        ("logout", [true, true]),
    ] {
        let scenario = stored().step(kind).load().0.scenario;
        let action = &scenario.steps[1].action;
        let found = [true, false].map(|can_refresh| step_may_cost_login(action, can_refresh));
        assert_eq!(found, costs, "{kind}");
    }
}

#[test]
fn what_a_fault_may_cost_with_a_refresh_token() {
    let (refresh, call) = ("grant = 'refresh_token'", "rpc = 'tools/call'");
    let stream = "endpoint = 'mcp', method = 'GET'";
    for (on, action, costs) in [
        (refresh, "reply = { status = 503 }", false),
        (refresh, "drop = 'before'", false),
        (refresh, "drop = 'after'", true),
        (refresh, "stream = 'stall'", true),
        (refresh, "patch = { truncate = 5 }", true),
        (refresh, "kill = 'before'", false),
        (refresh, "kill = 'after'", true),
        (call, "kill = 'before'", true),
        (call, "drop = 'after'", false),
        (call, "reply = { status = 500 }", false),
        (call, "reply = { status = 401 }", true),
        (stream, "reply = { status = 401 }", false),
        (call, "change = 'expire-access-token'", false),
        (call, "change = 'revoke-grant'", true),
    ] {
        let line = format!("fault = [{{ on = {{ {on} }}, {action} }}]");
        let scenario = stored().scenario(&line).load().0.scenario;
        assert_eq!(
            fault_may_cost_login(&scenario.faults[0], true),
            costs,
            "{line}"
        );
    }
}
