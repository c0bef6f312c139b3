//! Steps that are inferred from traffic, and the findings that rest on them.

use authstage_judge::live::{Milestone, Review, StepCounter};
use authstage_wire::{
    Actor, Change, Deviation, Effect, Endpoint, EventKind, Exchange, FaultId, RequestId, SecretKind,
};
use serde_json::json;

use crate::support::*;

/// The step of each request.
fn steps(run: Run) -> Vec<usize> {
    let mut counter = StepCounter::default();
    let events: Vec<_> = run
        .record
        .events
        .iter()
        .map(|it| counter.number(it))
        .collect();
    let exchanges = Exchange::collect(&events);
    exchanges.iter().map(|it| it.step.unwrap()).collect()
}

/// Whether a pause after this request begins a step.
fn went_badly(sent: Sent) -> bool {
    steps(Run::new().send(sent).after_ms(1000).send(list_tools(1))) == [0, 1]
}

fn reviewed(review: &mut Review, run: Run) -> Vec<String> {
    let findings = review.take(&run.record.events, run.record.long_bodies, &LEDGER);
    assert!(findings.iter().all(|finding| finding.step.is_none()));
    findings.iter().map(|it| it.rule.to_string()).collect()
}

fn denied() -> Sent {
    get(Endpoint::Authorize).redirects("error=access_denied")
}

#[test]
fn each_milestone_is_known_by_its_request() {
    for (sent, milestone) in [
        (redeem(1), Some(Milestone::LoggedIn)),
        (tool_call(1), Some(Milestone::Called)),
        (consent("deny"), Some(Milestone::Denied)),
        (consent("wrong-state"), Some(Milestone::WrongState)),
        (consent("allow"), None),
        (authorize(1), None),
        (denied(), Some(Milestone::Denied)),
        (redeem(1).by(Actor::Runner), None),
        (refresh(1).gives(2), None),
        (list_tools(1), None),
        (tool_call(1).expired(), None),
    ] {
        let run = Run::new().send(sent);
        let exchange = &Exchange::collect(&run.record.events)[0];
        assert_eq!(Milestone::of(exchange), milestone, "{exchange:#?}");
        let next = usize::from(milestone.is_some());
        assert_eq!(steps(run.send(list_tools(1))), [0, next]);
    }
}

#[test]
fn a_refresh_belongs_to_the_call_that_needed_it() {
    let run = Run::new().logs_in().send(tool_call(1).expired());
    assert_eq!(steps(run.refreshes().calls().calls()), [0, 0, 1, 1, 1, 2]);
}

#[test]
fn a_slow_refresh_belongs_to_its_call_too() {
    let run = Run::new()
        .logs_in()
        .send(tool_call(1).expired())
        .after_ms(4000);
    assert_eq!(steps(run.refreshes().calls()), [0, 0, 1, 1, 1]);
}

#[test]
fn calls_that_overlap_share_a_step() {
    let run = Run::new().send_at_once([tool_call(1), tool_call(1)]);
    assert_eq!(steps(run), [0, 0]);
}

#[test]
fn a_whole_second_of_quiet_ends_a_step_that_went_badly() {
    let refused = || tool_call(1).expired();
    let run = Run::new().send(refused()).after_ms(999).send(refused());
    let run = run.after_ms(999).send(refused()).after_ms(1000);
    let run = run.send(list_tools(1)).after_ms(1000).send(list_tools(1));
    assert_eq!(steps(run), [0, 0, 0, 1, 1]);
}

#[test]
fn a_refusal_of_a_login_or_its_use_has_gone_badly() {
    assert!(went_badly(refresh(1).refused(400, "invalid_grant")));
    assert!(went_badly(post(Endpoint::Register).refused(400, "no")));
    assert!(went_badly(tool_call(1).refused(403, "insufficient_scope")));
    assert!(went_badly(get(Endpoint::AsMetadata).scripted(500)));
}

#[test]
fn the_refusals_that_a_healthy_client_meets_have_not() {
    assert!(!went_badly(post(Endpoint::Mcp).refused(401, "no token")));
    assert!(!went_badly(get(Endpoint::AsMetadata).refused(404, "none")));
    assert!(!went_badly(list_tools(1).refused(400, "another revision")));
    assert!(!went_badly(get(Endpoint::Mcp).bearer(1).expired()));
    assert!(!went_badly(list_tools(1).faulted()));
}

#[test]
fn a_request_that_got_no_reply_has_gone_badly() {
    let is_reply = |kind: &EventKind| matches!(kind, EventKind::Replied { .. });
    let run = Run::new().send(list_tools(1).undelivered());
    let run = run.edit(|run| run.events.retain(|event| !is_reply(&event.kind)));
    assert_eq!(steps(run.after_ms(1000).send(list_tools(1))), [0, 1]);
}

#[test]
fn what_is_done_by_hand_begins_a_step_and_what_a_fault_does_begins_none() {
    let change = || EventKind::Changed(Change::ExpireAccessToken);
    let fired = EventKind::FaultFired {
        request: RequestId(1),
        fault: FaultId(1),
        description: "a fault".into(),
    };
    for (between, next) in [
        (vec![change()], 1),
        (vec![EventKind::Noted("armed a fault".into())], 1),
        (vec![fired, change()], 0),
    ] {
        let run = Run::new().send(list_tools(1));
        let run = between.into_iter().fold(run, Run::event);
        assert_eq!(steps(run.send(list_tools(1))), [0, next]);
    }
}

#[test]
fn a_correct_client_is_reviewed_with_no_finding() {
    let run = Run::new().logs_in().calls().refreshes().calls();
    assert_eq!(reviewed(&mut Review::default(), run), [""; 0]);
}

#[test]
fn a_dead_token_is_a_finding_only_in_a_later_step() {
    let dead = || refresh(1).refused(400, "invalid_grant");
    let again_after = |ms| {
        let run = Run::new().logs_in().send(dead()).after_ms(ms).send(dead());
        reviewed(&mut Review::default(), run)
    };
    assert_eq!(again_after(10), [""; 0]);
    assert_eq!(again_after(1000), ["refresh/dead-token-kept"]);
}

#[test]
fn a_dead_token_is_a_finding_in_the_next_call_whoever_said_invalid_grant() {
    let scripted = refresh(1).scripted(400);
    for dead in [
        refresh(1).refused(400, "invalid_grant"),
        scripted.reply(json!({ "error": "invalid_grant" })),
    ] {
        let run = Run::new().logs_in().send(dead).send(tool_call(1).expired());
        let found = reviewed(&mut Review::default(), run.send(refresh(1).gives(2)));
        assert!(
            found.contains(&"refresh/dead-token-kept".into()),
            "{found:?}"
        );
    }
}

#[test]
fn only_what_is_redeemed_from_a_denied_authorization_is_a_finding() {
    let is_found =
        |run| reviewed(&mut Review::default(), run).contains(&"consent/error-ignored".into());
    let made_up = || post(Endpoint::Token).param("grant_type", "authorization_code");
    let with_error = get(Endpoint::Authorize).issues(SecretKind::Code, 1);
    let with_error = with_error.redirects("code=good&error=server_error");
    assert!(is_found(Run::new().send(denied()).send(made_up())));
    assert!(is_found(Run::new().send(with_error).send(redeem(1))));
    assert!(!is_found(Run::new().send(denied()).logs_in()));
    let beside_another = Run::new().send(authorize(1)).send(denied());
    assert!(!is_found(beside_another.send(redeem(1))));
}

#[test]
fn a_loop_is_counted_to_its_end_however_its_events_are_batched() {
    let run = (0..16).fold(Run::new().logs_in(), |run, _| {
        run.send(tool_call(1).scripted(401))
    });
    for batch in [1, 7, 1000] {
        let mut review = Review::default();
        for events in run.record.events.chunks(batch) {
            review.take(events, Default::default(), &LEDGER);
        }
        let mut found = review.findings();
        found.retain(|it| it.rule == "retry/unbounded");
        assert_eq!(found.len(), 1);
        assert!(found[0].message.contains("16 times"), "{found:?}");
    }
}

#[test]
fn a_finding_may_rest_on_traffic_that_was_reviewed_before() {
    let (mut review, first) = (Review::default(), Run::new().logs_in().refreshes());
    let seen = first.record.events.len();
    assert_eq!(reviewed(&mut review, first.clone()), [""; 0]);
    let rest = first.send(replaced_refresh(1));
    let rest = rest.edit(|run| drop(run.events.drain(..seen)));
    assert_eq!(reviewed(&mut review, rest), ["refresh/reused-token"]);
}

#[test]
fn a_habit_is_reported_once() {
    let login = |run: Run, code| {
        run.send(
            authorize(code)
                .param("state", "")
                .effect(Effect::Tolerated {
                    deviation: Deviation::NoState,
                    detail: "`state` is missing".into(),
                }),
        )
        .send(redeem(code))
    };
    let run = [1, 2].into_iter().fold(Run::new(), login);
    assert_eq!(reviewed(&mut Review::default(), run), ["consent/no-state"]);
}
