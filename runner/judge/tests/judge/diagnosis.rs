//! The first link that broke, for a client that fails on a healthy stage.

use authstage_judge::record::{Proof, Stop};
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
        Link::Authorize => {
            let run = discovered().send(authorize(1).refused(400, "invalid_scope"));
            (run, "the authorize endpoint refused it with invalid_scope")
        }
        Link::Callback => (redirected(), "the callback was never answered"),
        Link::Token => {
            let run = redirected().edit_step(|step| step.browsing.callback_reached = true);
            (run, "the client got no token")
        }
        Link::Daemon => {
            let run = Run::new().login().step("call").complains("exit 3");
            let run = run.edit_step(|step| step.start_failed = true);
            (run, "the daemon did not start: exit 3")
        }
        Link::Serve => (Run::new().login().step("call"), "did not go through"),
        Link::Reply => {
            let run = Run::new().login().call().shows(Proof::Receipt, 0);
            (run, "its reply is not in the client's output")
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
    // A refusal is a cause, whose own hint takes the place of the advice.
    let has_no_cause = |link: &&Link| **link <= Link::Token && **link != Link::Authorize;
    for &link in Link::VARIANTS.iter().filter(has_no_cause) {
        let (run, _) = stopping_at(link);
        let (judged, found) = (run.judged(), diagnosis(&run).unwrap());
        let finding = judged.fails("client/login-failed", "");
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
    let (run, _) = stopping_at(Link::Authorize);
    let run = run.send(redeem(1).refused(400, "invalid_grant"));
    let words = "the token endpoint refused it with invalid_grant";
    breaks_at(run, Link::Token, words);
}

#[test]
fn a_tool_that_ran_in_an_earlier_call_is_not_this_ones() {
    let run = Run::new().login().call().step("call");
    breaks_at(run, Link::Serve, "did not go through");
}

#[test]
fn no_cause_is_claimed_where_the_traffic_shows_only_that_the_client_stopped() {
    for link in [
        Link::Connect,
        Link::Discover,
        Link::Browser,
        Link::Token,
        Link::Serve,
    ] {
        let found = diagnosis(&stopping_at(link).0).unwrap();
        assert!(!found.has_cause(), "{found:#?}");
    }
    assert!(diagnosis(&stopping_at(Link::Trust).0).unwrap().has_cause());
}

#[test]
fn a_refusal_that_the_client_got_over_is_not_the_cause() {
    let run = discovered().send(post(Endpoint::Register).refused(400, "invalid_scope"));
    let run = run.send(post(Endpoint::Register));
    breaks_at(run, Link::Browser, "the browser was never opened");
}

#[test]
fn metadata_that_was_not_found_does_not_pass_discovery() {
    let run = challenged().send(get(Endpoint::AsMetadata).scripted(404));
    breaks_at(run, Link::Discover, "did not find the authorization server");
}

#[test]
fn a_page_needs_scripts_only_if_they_would_go_on_and_the_client_waited() {
    let showing = |script: &str| {
        let run = stopping_at(Link::Token).0;
        run.shows_page(&[], &format!("<script>{script}</script>"))
    };
    let (relay, no_token) = ("fetch('/done')", "the client got no token");
    let waiting = |run: Run| run.stopped(Stop::OutOfPatience);
    breaks_at(waiting(showing(relay)), Link::Token, "has scripts");
    breaks_at(waiting(showing("window.close()")), Link::Token, no_token);
    breaks_at(showing(relay).complains("exit 1"), Link::Token, no_token);
}

#[test]
fn a_page_of_the_clients_own_that_does_not_redirect_is_named() {
    let run = discovered().opens("http://localhost:4000/start?id=1");
    breaks_at(run, Link::Browser, "opened http://localhost:4000/start");
}
