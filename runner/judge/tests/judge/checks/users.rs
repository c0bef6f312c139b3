//! Two users of one client. Alice has the tokens of number 1, and Bob those of number 2.

use authstage_wire::Effect;

use super::Table;
use crate::support::*;

fn step(run: Run, kind: &str, user: &str) -> Run {
    run.step(kind).with(&format!("user = '{user}'"))
}

fn consents(run: Run, user: &str, number: u32) -> Run {
    let authorization = authorize(number).header("cookie", &authstage_wire::user::cookie(user));
    run.send(authorization.in_grant(number))
}

fn logs_in(run: Run, user: &str, number: u32) -> Run {
    consents(run, user, number).send(redeem(number).in_grant(number))
}

fn both() -> Run {
    let alice = logs_in(step(Run::new(), "login", "alice"), "alice", 1);
    logs_in(step(alice, "login", "bob"), "bob", 2)
}

pub fn own_token(table: &mut Table) {
    let together = || both().step("call").with("user = ['alice', 'bob']");
    table.held(step(both(), "call", "alice").send(tool_call(1)));
    table.held(
        together()
            .send(echo(2, "call-1-bob"))
            .send(echo(1, "call-1-alice")),
    );
    // A connection of Bob's may be at work during Alice's step.
    table.held(
        step(both(), "call", "alice")
            .send(list_tools(2))
            .send(tool_call(1)),
    );

    table.broken(
        step(both(), "call", "alice").send(tool_call(2)),
        "which is bob's",
    );
    table.broken(
        together()
            .send(echo(1, "call-1-bob"))
            .send(echo(1, "call-1-alice")),
        "bob's call ran under",
    );

    table.not_made(both(), "no tool ran");
}

pub fn own_session(table: &mut Table) {
    let opening = rpc(1, "initialize", serde_json::json!({})).effect(Effect::Negotiated {
        revision: "2025-11-25".into(),
        session: Some("first".into()),
    });
    let opened = |user| step(both(), "call", user).send(opening.clone());
    let in_it = |token| tool_call(token).header("mcp-session-id", "first");

    table.held(opened("alice").send(in_it(1)));
    table.broken(opened("bob").send(in_it(2)), "that alice's had opened");
    table.not_made(opened("bob").send(tool_call(2)), "named a session");
}

pub fn callback_bound(table: &mut Table) {
    let handed_over = step(both(), "login", "alice")
        .with("browser = 'callback-elsewhere'")
        .may_fail();
    let handed_over = handed_over.edit_step(|step| step.browsing.mode_applied = true);

    table.held(consents(handed_over.clone(), "alice", 3));
    table.broken(
        logs_in(handed_over.clone(), "alice", 3),
        "another user's browser",
    );
    table.not_made(handed_over.clone(), "no code came");

    // The verifier is that of the other browser's session, so PKCE stops the code.
    let tried = |status, error| {
        consents(handed_over.clone(), "alice", 3).send(redeem(3).refused(status, error))
    };
    table.held(tried(400, "invalid_grant"));
    table.broken(tried(400, "invalid_grant").send(redeem(3)), "got a token");
    table.not_made(tried(401, "invalid_client"), "would stop any code");
}

pub fn other_user_kept(table: &mut Table) {
    let after_logout =
        |run| step(step(run, "logout", "alice"), "call", "bob").with(&table.expect());
    let next = after_logout(step(both(), "call", "bob").send(tool_call(2)));
    let never_worked = after_logout(both());

    table.held(next.clone().send(tool_call(2)));

    table.broken(
        logs_in(next.clone(), "bob", 3).send(tool_call(3)),
        "had to log in again",
    );
    table.broken(next.may_fail().complains("a 401"), "bob's call failed");

    table.unmet(never_worked.send(tool_call(2)), "no earlier call");
    table.not_made(Run::new().login().call().call(), "names a `user`");
}
