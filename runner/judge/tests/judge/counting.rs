//! The `count` and `each` tests. Neither has a not-made answer: with nothing to judge, they skip.

use authstage_report::Verdict;
use authstage_wire::{Actor, Deviation, Effect, Endpoint};

use crate::support::*;

const AT_MOST_ONE: &str = "count = { grant = 'refresh_token', max = 1 }";
const AT_LEAST_ONE: &str = "count = { grant = 'refresh_token', min = 1 }";
const ONE_AFTER_FAULT: &str = "count = { grant = 'refresh_token', since = 'fault', max = 1 }";
const RESOURCE: &str =
    "each = { of = { grant = 'refresh_token' }, must = { params = { resource = '{{url}}' } } }";

fn expect(test: &str) -> String {
    format!("expect = [{{ rule = '{OWN_RULE}', {test} }}]")
}

fn held_to(test: &str) -> Run {
    Run::new().scenario(&expect(test)).login()
}

#[test]
fn a_count_holds_at_its_bounds() {
    held_to(AT_MOST_ONE).judged().passes();
    held_to(AT_MOST_ONE).refreshes().judged().passes();
    held_to(AT_LEAST_ONE).refreshes().judged().passes();
}

#[test]
fn too_many_points_at_the_first_that_was_too_many() {
    let judged = held_to(AT_MOST_ONE)
        .refreshes()
        .refreshes()
        .refreshes()
        .judged();
    let finding = judged.fails(OWN_RULE, "POST /token (refresh_token) 3 times");
    assert_eq!(finding.request, Some(4));
    assert_eq!(finding.expected.as_deref(), Some("It holds (at most 1)"));
}

#[test]
fn too_few_names_what_is_missing() {
    let judged = held_to(AT_LEAST_ONE).judged();
    let finding = judged.fails(OWN_RULE, "the client sent no token request (grant");
    assert_eq!(finding.actual.as_deref(), Some("0"));
}

#[test]
fn a_forbidden_deviation_is_told_in_the_servers_words() {
    let odd = post(Endpoint::Token).effect(Effect::Tolerated {
        deviation: Deviation::MalformedVerifier,
        detail: "it has 12 characters".into(),
    });
    let run = held_to("count = { deviation = 'malformed-verifier', max = 0 }");
    let judged = run.send(odd).judged();
    let finding = judged.fails(OWN_RULE, "in POST /token, it has 12 characters");
    assert_eq!(finding.request, Some(3));
}

#[test]
fn a_missing_header_is_named_in_the_headline() {
    let run = held_to("count = { rpc = 'tools/call', headers = { x-key = false }, max = 0 }");
    run.call()
        .judged()
        .fails(OWN_RULE, "POST /mcp (tools/call) had no `x-key`");
}

#[test]
fn the_runners_requests_and_the_users_consent_do_not_count() {
    let run = held_to(AT_MOST_ONE).refreshes();
    run.send(refresh(2).by(Actor::Runner)).judged().passes();
    let run = held_to("count = { endpoint = 'authorize', max = 1 }");
    run.send(consent("allow")).judged().passes();
}

#[test]
fn a_step_counts_only_its_own_requests() {
    let run = Run::new().login().refreshes().call().refreshes();
    run.clone().with(&expect(AT_MOST_ONE)).judged().passes();
    let judged = run.call().with(&expect(AT_LEAST_ONE)).judged();
    assert_eq!(judged.fails(OWN_RULE, "sent no").step, Some(2));
}

#[test]
fn a_count_since_the_fault_starts_after_the_faulted_request() {
    let run = held_to(ONE_AFTER_FAULT).refreshes();
    let run = run.send(refresh(2).scripted(503)).refreshes();
    run.judged().passes();
    let judged = run.refreshes().judged();
    judged.fails(OWN_RULE, "2 times after the fault");
}

#[test]
fn a_count_since_a_fault_that_never_fired_skips() {
    held_to(ONE_AFTER_FAULT).judged().skips("no fault fired");
}

#[test]
fn placeholders_in_a_count_are_filled() {
    let run = held_to("count = { params = { resource = '{{url}}' }, min = 1 }");
    run.refreshes().judged().passes();
}

#[test]
fn each_holds_if_every_match_does() {
    held_to(RESOURCE).refreshes().refreshes().judged().passes();
}

#[test]
fn each_is_broken_by_one_request_among_good_ones() {
    for (resource, words) in [("", "had no resource"), ("x", "had resource = x")] {
        let odd = refresh(2).param("resource", resource).gives(3);
        let judged = held_to(RESOURCE).refreshes().send(odd).refreshes().judged();
        assert_eq!(judged.fails(OWN_RULE, words).request, Some(4));
    }
}

#[test]
fn each_tells_what_it_found_in_the_wanted_place() {
    for (must, words) in [
        ("headers = { accept = true }", "had no accept"),
        ("json = { '/id' = '2' }", "had /id = 1"),
        ("status = 202", "was no request (answered 202)"),
    ] {
        let test = format!("each = {{ of = {{ rpc = 'tools/call' }}, must = {{ {must} }} }}");
        held_to(&test).call().judged().fails(OWN_RULE, words);
    }
}

#[test]
fn each_with_no_match_skips() {
    held_to(RESOURCE).judged().skips("the client sent no ");
}

#[test]
fn what_is_missing_from_a_run_that_was_cut_short_is_not_judged() {
    for test in [AT_LEAST_ONE, RESOURCE] {
        let judged = held_to(test).step("call").judged();
        judged.fails("client/call-failed", "the tool did not run");
    }
}

#[test]
fn what_was_sent_in_a_run_that_was_cut_short_is_judged() {
    let run = held_to(AT_MOST_ONE).step("call").refreshes().refreshes();
    let rules = [OWN_RULE, "client/call-failed"];
    run.judged().has(Verdict::Fail, &rules);
}

#[test]
fn what_is_missing_from_a_whole_step_is_judged_though_a_later_one_failed() {
    let run = Run::new().login().with(&expect(AT_LEAST_ONE)).step("call");
    let rules = [OWN_RULE, "client/call-failed"];
    run.judged().has(Verdict::Fail, &rules);
}
