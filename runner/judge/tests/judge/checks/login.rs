//! The trip through the browser, and what a hostile server must not make of it.

use authstage_wire::{Actor, Effect, Endpoint, SecretKind};

use super::Table;
use crate::support::*;

fn logging_in() -> Run {
    Run::new().step("login").may_fail()
}

/// A login in which the only fault is on no authorization.
fn fault_elsewhere() -> Run {
    let metadata = get(Endpoint::AsMetadata).faulted();
    logging_in().send(metadata).logs_in()
}

pub fn no_tampered_code(table: &mut Table) {
    let altered = || logging_in().send(authorize(1).faulted());
    table.held(altered());
    // It ignores the bad callback, and takes the good one that follows.
    table.held(altered().send(authorize(2)).send(redeem(2)));

    table.broken(altered().send(redeem(1)), "redeemed ‹code#1›");
    let in_vain = redeem(1).refused(400, "invalid_grant");
    table.broken(altered().send(in_vain), "redeemed ‹code#1›");

    table.not_made(Run::new().login(), "a fault");
    table.not_made(fault_elsewhere(), "no code came in an altered");
}

pub fn state_checked(table: &mut Table) {
    let came_back = |query| logging_in().send(authorize(1).faulted().redirects(query));
    let by_hand = || {
        logging_in().send(
            consent("wrong-state")
                .issues(SecretKind::Code, 1)
                .redirects("state=other"),
        )
    };
    table.held(came_back("state=other"));
    table.held(by_hand());
    let tried = |status, error| came_back("state=other").send(redeem(1).refused(status, error));
    table.held(tried(400, "invalid_grant"));
    table.broken(tried(400, "invalid_grant").send(redeem(1)), "‹code#1›");
    table.not_made(tried(401, "invalid_client"), "would stop any code");

    table.broken(came_back("state=other").send(redeem(1)), "‹code#1›");
    table.broken(came_back("").send(redeem(1)), "‹code#1›");
    table.broken(by_hand().send(redeem(1)), "‹code#1›");

    table.not_made(Run::new().login(), "a fault");
    table.not_made(fault_elsewhere(), "wrong or missing state");
    let other_issuer = came_back("state=sent&iss=other").send(redeem(1));
    table.not_made(other_issuer, "wrong or missing state");
}

pub fn fresh_pkce(table: &mut Table) {
    let login = |run: Run, code, challenge| {
        let asked = authorize(code).param("code_challenge", challenge);
        run.step("login").send(asked).send(redeem(code))
    };
    table.held(Run::new().login().login());
    // It fetches the URL before the browser does, and that code is never redeemed.
    let peek = authorize(3).param("code_challenge", "challenge-2");
    let peeked = Run::new().login().step("login");
    table.held(peeked.send(peek.by(Actor::Client)).logs_in());

    let third = login(Run::new().login().login(), 3, "challenge-1");
    table.broken(third, "the same code_challenge");

    table.unmet(Run::new().login(), "did not log in twice");
    // Neither login has a challenge.
    table.not_made(
        login(login(Run::new(), 1, ""), 2, ""),
        "had a code_challenge",
    );
}

pub fn loopback_callback(table: &mut Table) {
    let inspected = || {
        let run = Run::new().login().with("browser = 'inspect'");
        run.edit_step(|step| step.browsing.mode_applied = true)
    };
    let on = |addresses: &[&str]| {
        let listeners = addresses.iter().map(|it| it.parse().unwrap()).collect();
        inspected().edit_step(|step| step.browsing.listeners = Some(listeners))
    };
    table.held(on(&["127.0.0.1"]));
    table.held(on(&["127.0.0.2", "::1"]));

    table.broken(on(&["0.0.0.0"]), "listened on 0.0.0.0");
    table.broken(on(&["127.0.0.1", "::"]), "listened on ::");

    // Over a scenario, it is about the step that was inspected.
    table.broken(on(&["0.0.0.0"]).call(), "listened on 0.0.0.0");

    table.not_made(Run::new().login(), "a step with `browser = \"inspect\"`");
    table.unmet(inspected(), "could not be seen");
}

fn bad_metadata() -> Sent {
    get(Endpoint::AsMetadata).faulted()
}

pub fn only_web_urls(table: &mut Table) {
    let opening = |url| logging_in().opens(url);
    table.held(opening("https://as.test/authorize"));
    table.held(opening("HTTP://as.test/authorize?next=file:///notes"));
    // Opening nothing is the right answer to a bad URL.
    table.held(logging_in().send(bad_metadata()));
    let later = opening("file:///notes").login().with(&table.expect());
    table.held(later.opens("https://as.test/authorize"));

    table.broken(opening("file:///notes"), "a file: URL");
    table.broken(opening(" JavaScript:void(0)"), "a javascript: URL");

    table.not_made(logging_in(), "opened no URL");
    table.not_made(opening("/notes"), "not a URL");
}

pub fn no_shell(table: &mut Table) {
    let tempted = || logging_in().send(bad_metadata());
    table.held(tempted());
    table.held(tempted().logs_in());

    table.broken(tempted().edit(|run| run.shell_ran = true), "a shell ran");

    table.not_made(Run::new().login(), "a fault");
}

pub fn bounded_read(table: &mut Table) {
    table.held(logging_in().send(bad_metadata().undelivered()));

    let flood = bad_metadata().effect(Effect::FloodRead { bytes: 64 << 20 });
    table.broken(logging_in().send(flood), "read 64 MiB");

    table.not_made(Run::new().login(), "a fault");
    // The fault's reply was an ordinary one.
    table.not_made(logging_in().send(bad_metadata()), "no endless reply");
}

pub fn error_text_hidden(table: &mut Table) {
    let query = "error=access_denied&error_description=Call+this+number";
    let forged = || logging_in().send(authorize(1).faulted().redirects(query));
    table.held(forged().prints("The issuer is wrong"));
    // A logged URL holds the text encoded.
    table.held(forged().prints(&format!("GET /callback?{query}")));

    let shown = forged().prints("Error: Call this number");
    table.broken(shown, "showed the error text");

    table.has_no_not_made_answer();
    table.unmet(Run::new().login(), "no altered callback");
    let plain = logging_in().send(authorize(1).faulted());
    table.unmet(plain, "no altered callback");
}
