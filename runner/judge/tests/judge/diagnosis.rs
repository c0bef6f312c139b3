//! The first link that broke, for a client that fails on a healthy stage.

use authstage_judge::record::Proof;
use authstage_judge::{Diagnosis, Link, diagnose};
use authstage_wire::{Endpoint, EventKind, Party};
use strum::VariantArray;

use crate::support::*;

fn started() -> Run {
    Run::new().step("login")
}

fn challenged() -> Run {
    started().send(post(Endpoint::Mcp).refused(401, "invalid_request"))
}

fn discovered() -> Run {
    challenged().send(get(Endpoint::AsMetadata))
}

fn redirected() -> Run {
    let run = discovered().send(authorize(1));
    run.edit_step(|step| step.browsing.callback_port = Some(4000))
}

fn distrusts(run: Run, party: Party) -> Run {
    let reason = "unknown CA".into();
    run.event(EventKind::HandshakeFailed { party, reason })
}

fn diagnosis(run: &Run) -> Option<Diagnosis> {
    diagnose(&run.load().1)
}

#[track_caller]
fn breaks_at(run: Run, link: Link, words: &str) {
    let found = diagnosis(&run).unwrap();
    assert!(
        found.link == link && found.seen.contains(words),
        "{found:#?}"
    );
}

/// A client that gets as far as this link, and what is seen of it.
fn stopping_at(link: Link) -> (Run, &'static str) {
    match link {
        Link::Start => {
            let run = started().complains("no such file");
            (run.edit(|run| run.commands.clear()), "no such file")
        }
        Link::Connect => (started(), "no connection reached the stage"),
        Link::Trust => (distrusts(started(), Party::Resource), "(unknown CA)"),
        Link::Discover => (challenged(), "did not follow the 401"),
        Link::Browser => (discovered(), "the browser was never opened"),
        Link::Callback => (redirected(), "the callback was never answered"),
        Link::Token => {
            let run = redirected().edit_step(|step| step.browsing.callback_reached = true);
            (run, "the client got no token")
        }
        Link::Serve => (Run::new().login().step("call"), "did not go through"),
        Link::Reply => {
            let run = Run::new().login().call().shows(Proof::Receipt, 0);
            (run, "its receipt is not in the client's output")
        }
    }
}

#[test]
fn each_link_is_found() {
    for &link in Link::VARIANTS {
        let (run, words) = stopping_at(link);
        breaks_at(run, link, words);
    }
}

#[test]
fn the_finding_tells_what_was_seen_and_what_to_change() {
    for &link in Link::VARIANTS.iter().filter(|link| **link <= Link::Token) {
        let (run, _) = stopping_at(link);
        let (judged, found) = (run.judged(), diagnosis(&run).unwrap());
        let finding = judged.fails("client/login-failed", "got no token");
        assert_eq!(finding.actual.as_ref(), Some(&found.seen));
        assert_eq!(finding.hint.as_deref(), Some(found.advice));
        assert_eq!(judged.diagnosis, Some(found));
    }
}

#[test]
fn a_client_that_works_has_no_diagnosis() {
    assert_eq!(diagnosis(&Run::new().login().call()), None);
}

#[test]
fn a_judgement_has_no_diagnosis_once_the_client_got_a_token() {
    let logout = Run::new().login().step("logout").complains("exit 1");
    assert_eq!(diagnosis(&logout), None);
    assert_eq!(stopping_at(Link::Serve).0.judged().diagnosis, None);
}

#[test]
fn a_judgement_has_no_diagnosis_of_a_failure_that_the_scenario_caused() {
    let denied = discovered().may_fail();
    assert_eq!(denied.judged().diagnosis, None);
    assert_eq!(denied.step("login").judged().diagnosis, None);
}

#[test]
fn a_failed_prepare_breaks_the_first_link() {
    let judged = started().unprepared("no config").judged();
    let found = judged.diagnosis.as_ref().unwrap();
    assert_eq!((found.link, &*found.seen), (Link::Start, "no config"));
}

#[test]
fn a_failed_handshake_counts_only_with_a_party_that_was_not_reached_afterwards() {
    breaks_at(
        distrusts(challenged(), Party::As),
        Link::Trust,
        "not trusted",
    );
    let partly = distrusts(challenged(), Party::Resource);
    breaks_at(partly.clone(), Link::Trust, "not trusted");
    let probed = partly.send(post(Endpoint::Mcp).refused(401, "unauthorized"));
    breaks_at(probed, Link::Discover, "did not follow the 401");
}

#[test]
fn the_last_refusal_of_the_authorization_server_is_quoted() {
    let run = discovered().send(authorize(1).refused(400, "invalid_scope"));
    let words = "the authorize endpoint refused it with invalid_scope";
    breaks_at(run.clone(), Link::Browser, words);
    let run = run.send(redeem(1).refused(400, "invalid_grant"));
    let words = "the token endpoint refused it with invalid_grant";
    breaks_at(run, Link::Token, words);
}

#[test]
fn a_tool_that_ran_in_an_earlier_call_is_not_this_ones() {
    let run = Run::new().login().call().step("call");
    breaks_at(run, Link::Serve, "did not go through");
}
