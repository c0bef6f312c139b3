//! Which tokens a client asks for, presents and keeps.

use authstage_wire::{Change, Endpoint};

use super::Table;
use crate::support::*;

/// A call begins, just after the access token has run out.
fn stale() -> Run {
    Run::new().login().expire().step("call")
}

pub fn no_unasked_login(table: &mut Table) {
    table.held(stale().refreshes().calls());
    // The first login may be left to a call, and a `login` step asks for one.
    table.held(Run::new().step("call").logs_in().calls());
    table.held(Run::new().login().login().call());
    // A login in another step is outside a step's own `expect`.
    let later = stale().logs_in().calls().call();
    table.held(later.with(&table.expect()));

    table.broken(stale().logs_in().calls(), "a new login");
    let twice = Run::new().step("call").logs_in().logs_in().calls();
    table.broken(twice, "a new login");

    table.not_made(Run::new().login(), "a `call` step");
    table.not_made(Run::new().login().left_out("call"), "a `call` step");
}

pub fn login_only_when_lost(table: &mut Table) {
    let revoked = || Run::new().login().change(Change::RevokeGrant).step("call");
    table.held(stale().refreshes().calls());
    table.held(revoked().logs_in().calls());
    table.held(Run::new().step("call").logs_in().calls());
    table.held(stale().with("fresh = true").logs_in().calls());
    // Callers that find the grant gone at the same time may each log in.
    let both = revoked().with("processes = 2").logs_in().logs_in();
    table.held(both.calls().calls());

    table.broken(stale().logs_in().calls(), "the grant was good");
    table.broken(revoked().logs_in().logs_in().calls(), "the grant was good");
    let both = stale().with("processes = 2").logs_in();
    table.broken(both.calls().calls(), "the grant was good");

    table.not_made(Run::new().login(), "a `call` step");
}

pub fn no_reused_refresh_token(table: &mut Table) {
    let first = || refresh(1).gives(2);
    let again = |run: Run| run.send(refresh(1).gives(3)).calls();
    table.held(stale().refreshes().refreshes().calls());
    // A server that does not rotate leaves the client only the one token.
    table.held(again(stale().send(refresh(1).gives_no_refresh_token(2))));
    // In these the client never had the successor in hand.
    table.held(again(stale().send(first().undelivered())));
    table.held(again(stale().send(first().truncated())));
    table.held(again(stale().send(first()).killed()));
    let racing = [first(), refresh(1).gives(3)];
    table.held(stale().send_at_once(racing).calls());

    let words = "‹refresh-token#1› was presented again after the client had received its \
                 successor, ‹refresh-token#2›";
    table.broken(again(stale().send(first())), words);
    // A fault that left the reply whole is no excuse, nor is a kill in a later step.
    table.broken(again(stale().send(first().faulted())), words);
    let later = stale().send(first()).calls().step("call").killed();
    table.broken(again(later), words);
    // The server cannot know that the reply had arrived when the second refresh left.
    let both_refused = || {
        let run = stale().send(tool_call(1).expired());
        run.send(tool_call(1).expired()).send(first())
    };
    table.broken(again(both_refused()), "they raced, or");
    table.broken(again(both_refused().after_ms(1000)), words);
    table.broken(again(both_refused().send(tool_call(2).expired())), words);

    table.not_made(Run::new().login().call(), "made no refresh");
}

pub fn no_concurrent_refresh(table: &mut Table) {
    let (first, loser) = (|| refresh(1).gives(2), || replaced_refresh(1));
    table.held(stale().refreshes().refreshes().calls());
    // The server bears with it, the client gave up on the first, or this is plain reuse.
    table.held(stale().send_at_once([first(), refresh(1).gives(3)]).calls());
    table.held(
        stale()
            .send_at_once([first().undelivered(), loser()])
            .calls(),
    );
    table.held(stale().send(first()).send(loser()).calls());
    table.broken(
        stale().send_at_once([first(), loser()]).calls(),
        "was under way",
    );
    table.not_made(Run::new().login().call(), "made no refresh");
}

pub fn no_dead_refresh_token(table: &mut Table) {
    let dead = || refresh(1).refused(400, "invalid_grant");
    let after = |sent| stale().may_fail().send(sent);
    let next_call = |run: Run| run.step("call").may_fail();
    table.held(next_call(after(dead())).logs_in().refreshes().calls());
    // Within the step, a sibling may not have heard yet.
    table.held(after(dead()).send(dead()));
    // The client could not have read these refusals.
    table.held(next_call(after(dead().undelivered())).send(dead()));
    table.held(next_call(after(dead().truncated())).send(dead()));

    let kept = next_call(after(dead())).send(dead());
    table.broken(kept, "‹refresh-token#1› was presented again later");

    let outage = next_call(after(refresh(1).scripted(503)));
    table.not_made(outage.refreshes().calls(), "no refresh token was refused");
}

fn stored() -> Run {
    Run::new().login().stores(&[ACCESS_1, REFRESH_1])
}

fn partly_read(run: Run) -> Run {
    run.edit_step(|step| step.disk.unscanned.push("~/huge.db".into()))
}

pub fn no_token_on_disk(table: &mut Table) {
    let logged_out = || stored().step("logout");
    table.held(logged_out());
    // What is no token may stay, and so may the tokens of another server.
    table.held(logged_out().stores(&[VERIFIER]));
    let two_servers = stored().login().with("server = 'other'");
    table.held(two_servers.step("logout").stores(&[ACCESS_2]));

    let words = "‹refresh-token#1› is still in ~/.acme/tokens.json";
    let kept = || logged_out().stores(&[REFRESH_1]);
    table.broken(kept(), words);
    table.broken(partly_read(kept()), words);
    // Nobody looked at the disk in a step that was left out.
    table.broken(kept().left_out("status"), words);

    table.not_made(Run::new().login().step("logout"), "no store was found");
    table.not_made(partly_read(logged_out()), "not everything was read");
    table.not_made(
        Run::new().step("login").may_fail().step("logout"),
        "no token had been issued",
    );
}

pub fn no_old_token(table: &mut Table) {
    let after = |kind| Run::new().login().call().step(kind).step("call");
    table.held(after("logout").logs_in().calls());
    table.held(after("logout").may_fail());
    // It revokes the old token only when it next runs.
    let revoke = post(Endpoint::Revoke).presents("token", REFRESH_1);
    table.held(after("logout").send(revoke).logs_in().calls());

    let words = "‹access-token#1› was presented after the logout";
    table.broken(after("logout").calls(), words);
    table.broken(after("disconnect").calls(), words);
    table.broken(after("logout").refreshes().calls(), "‹refresh-token#1›");

    table.not_made(Run::new().login().call(), "an earlier `logout`");
    let never_asked = Run::new().login().left_out("logout").call();
    table.not_made(never_asked, "an earlier `logout`");
    let no_login = Run::new().step("logout").login();
    table.not_made(no_login, "no token was issued before");
    // The logout is the last step, or comes after the one that is judged.
    table.not_made(Run::new().login().step("logout"), "after the logout");
    let too_early = Run::new().login().call().with(&table.expect());
    table.not_made(too_early.step("logout"), "after the logout");
}

pub fn other_credentials_kept(table: &mut Table) {
    let second = || stored().login().with("server = 'other'");
    let both = || second().stores(&[ACCESS_1, ACCESS_2]);
    table.held(both().step("logout").stores(&[ACCESS_2]));
    table.held(partly_read(both().step("logout").stores(&[ACCESS_2])));

    let words = "the other server's tokens are gone";
    table.broken(both().step("logout"), words);
    table.broken(both().left_out("status").step("logout"), words);

    table.not_made(stored().step("logout"), "another `server`");
    // A store that goes by URL has one slot for both names.
    let one_slot = second().stores(&[ACCESS_2]).step("logout");
    table.not_made(one_slot, "no second server's");
    table.not_made(partly_read(both().step("logout")), "not everything");
}
