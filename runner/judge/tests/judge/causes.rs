//! A failure is put down to where the client first left the correct path, and to nothing else.

use authstage_judge::record::{Proof, Stop};
use authstage_report::Level;
use authstage_wire::{Deviation, Effect, Endpoint, GrantId, SecretId, SecretKind};
use serde_json::json;

use crate::support::*;

const LOST: &str = "refresh/login-lost";

fn tokens(number: u32) -> [SecretId; 2] {
    [SecretKind::AccessToken, SecretKind::RefreshToken].map(|kind| secret(kind, number))
}

/// Requests 1 and 2 log in.
fn expired() -> Run {
    Run::new().login().stores(&tokens(1)).expire()
}

/// A call that must work, and whose first request is refused.
fn refused_call(run: Run, token: u32) -> Run {
    let call = run.step("call").with(&format!("rule = '{LOST}'"));
    call.send(tool_call(token).expired())
}

fn revoking(sent: Sent) -> Sent {
    sent.effect(Effect::GrantRevoked {
        grant: GrantId(1),
        reason: "reuse".into(),
    })
}

/// The rules of the findings, and the request that the first marks.
#[track_caller]
fn assert_cause(run: Run, rules: &[&str], request: u64) {
    let judged = run.judged();
    let found: Vec<_> = judged.apart_from_cut_offs().collect();
    let ids: Vec<_> = found.iter().map(|it| it.rule.as_str()).collect();
    assert_eq!(
        (&ids[..], found[0].request),
        (rules, Some(request)),
        "{found:#?}"
    );
    assert!(
        found.iter().all(|it| it.hint == found[0].hint),
        "{found:#?}"
    );
}

#[test]
fn a_401_with_no_refresh_is_named_and_so_is_a_login_in_its_place() {
    assert_cause(
        refused_call(expired(), 1).complains("no"),
        &["retry/no-refresh", LOST],
        3,
    );
    let watched = expired().scenario(&format!("expect = ['{LOST}']"));
    assert_cause(
        refused_call(watched, 1).logs_in().calls(),
        &["refresh/login-instead", LOST],
        3,
    );
}

#[test]
fn a_refresh_that_could_not_work_is_marked() {
    let failing = |sent| refused_call(expired(), 1).send(sent).complains("no");
    let guessed = post(Endpoint::Unknown)
        .param("grant_type", "refresh_token")
        .refused(404, "no");
    assert_cause(failing(guessed), &["refresh/guessed-url", LOST], 4);
    let too_wide = refresh(1)
        .param("scope", "all")
        .refused(400, "invalid_scope");
    assert_cause(failing(too_wide), &["scopes/refresh-too-wide", LOST], 4);

    let login = Run::new()
        .step("login")
        .send(authorize(1))
        .send(redeem(1).param("client_id", "a"));
    let other = refresh(1)
        .param("client_id", "b")
        .refused(400, "invalid_grant");
    let run = refused_call(login.expire(), 1).send(other).complains("no");
    assert_cause(run, &["refresh/other-client", LOST], 4);
}

#[test]
fn two_refreshes_at_once_are_told_from_one_after_the_other() {
    let (first, second) = (refresh(1).gives(2), revoking(replaced_refresh(1)));
    let at_once = refused_call(expired(), 1).send_at_once([first.clone(), second.clone()]);
    assert_cause(at_once.complains("no"), &["refresh/concurrent", LOST], 5);
    let in_turn = refused_call(expired(), 1).send(first).send(second);
    assert_cause(in_turn.complains("no"), &["refresh/reused-token", LOST], 5);
}

#[test]
fn a_second_refresh_that_may_have_raced_is_not_called_plain_reuse() {
    let cause = |run: Run| {
        let run = run.send(revoking(replaced_refresh(1))).complains("no");
        run.judged().findings().next().unwrap().message.to_string()
    };
    let refreshed = |run: Run| run.send(refresh(1).gives(2));
    let one_call = || refused_call(expired(), 1);
    let two_calls = one_call().send(tool_call(1).expired());
    assert!(cause(refreshed(two_calls)).contains("they raced, or"));
    assert!(cause(refreshed(one_call())).contains("was presented again"));
}

#[test]
fn tokens_that_left_the_store_are_put_down_to_the_reply_before() {
    let after = |sent, stored: &[SecretId]| {
        let outage = expired()
            .step("call")
            .may_fail()
            .send(tool_call(1).expired());
        let newest = stored.first().map_or(1, |token| token.number);
        refused_call(outage.send(sent).stores(stored), newest).complains("no")
    };
    assert_cause(
        after(refresh(1).scripted(503), &[]),
        &["refresh/tokens-dropped", LOST],
        4,
    );
    let omitted = refresh(1).gives_no_refresh_token(2);
    assert_cause(
        after(omitted, &tokens(2)[..1]),
        &["refresh/token-not-kept", LOST],
        4,
    );
    // They are still there, so the outage is not to blame.
    assert_cause(
        after(refresh(1).scripted(503), &tokens(1)),
        &["retry/no-refresh", LOST],
        5,
    );
}

#[test]
fn with_no_store_to_read_the_wire_shows_that_tokens_were_dropped() {
    let outage = Run::new().login().expire().step("call").may_fail();
    let run = refused_call(outage.send(refresh(1).scripted(503)), 1).complains("no");
    assert_cause(run, &["refresh/tokens-dropped", LOST], 3);
}

#[test]
fn nothing_is_named_where_the_server_had_ended_the_grant() {
    let revoked = expired().change(authstage_wire::Change::RevokeGrant);
    refused_call(revoked, 1)
        .complains("no")
        .judged()
        .fails(LOST, "no");
}

#[test]
fn a_cause_is_as_grave_as_its_symptom() {
    let call = expired()
        .step("call")
        .with("rule = 'refresh/slow-recovery'");
    let judged = call.send(tool_call(1).expired()).complains("no").judged();
    let levels: Vec<_> = judged.findings().map(|it| it.level).collect();
    assert_eq!(levels, [Level::Warning; 2]);
}

#[test]
fn a_rule_that_knows_the_scenario_keeps_its_name_and_gains_the_request() {
    let login = |rule: &str| {
        let step = Run::new().step("login").with(&format!("rule = '{rule}'"));
        let reply = json!({ "access_token": "a", "refresh_token": "r", "id_token": null });
        step.send(authorize(1))
            .send(redeem(1).reply(reply))
            .complains("no")
    };
    assert_cause(login(OWN_RULE), &[OWN_RULE], 2);
    assert_cause(
        login("providers/login"),
        &["grants/reply-not-understood", "providers/login"],
        2,
    );
}

#[test]
fn the_profile_is_suspected_only_of_a_call_that_has_never_worked() {
    let unshown = |run: Run| run.call().shows(Proof::Receipt, 0);
    let judged = unshown(Run::new().login()).judged();
    let hint = judged
        .fails("client/call-failed", "did not show")
        .hint
        .clone();
    assert!(hint.unwrap().contains("`call` command"));
    let rules = ["transport/reply-not-understood", "client/call-failed"];
    assert_cause(unshown(Run::new().login().call()), &rules, 4);
    assert_cause(
        unshown(Run::new().login()).stopped(Stop::OutOfPatience),
        &rules,
        3,
    );
}

#[test]
fn a_client_that_did_refresh_is_never_told_that_it_did_not() {
    let call = || {
        expired()
            .step("call")
            .with("rule = 'retry/no-refresh'")
            .send(tool_call(1).expired())
    };
    let as_json = post(Endpoint::Token).body(json!({ "grant_type": "refresh_token" }).to_string());
    let unreadable = call().send(as_json.refused(400, "invalid_request"));
    assert_cause(
        unreadable,
        &["refresh/request-refused", "retry/no-refresh"],
        4,
    );

    let elsewhere = refresh(1).gives(2).effect(Effect::Tolerated {
        deviation: Deviation::OtherResource,
        detail: "`resource` is another".into(),
    });
    let misaddressed = call()
        .send(elsewhere)
        .send(tool_call(2).refused(401, "invalid_token"));
    assert_cause(
        misaddressed,
        &["discovery/resource-altered", "retry/no-refresh"],
        4,
    );

    let bare = tool_call(2)
        .header("authorization", "token")
        .refused(401, "invalid_token");
    assert_cause(
        call().refreshes().send(bare),
        &["retry/no-bearer", "retry/no-refresh"],
        5,
    );
}

#[test]
fn a_refresh_by_the_clock_whose_token_is_not_used_is_named() {
    let call = expired().step("call").with(&format!("rule = '{LOST}'"));
    assert_cause(
        call.refreshes().send(tool_call(1).expired()),
        &["retry/no-resend", LOST],
        4,
    );
}

#[test]
fn a_login_by_the_clock_in_place_of_a_refresh_does_not_blame_the_store() {
    let watched = expired().scenario(&format!("expect = ['{LOST}']"));
    assert_cause(
        watched.step("call").logs_in().calls(),
        &["refresh/login-instead", LOST],
        4,
    );
}

#[test]
fn what_follows_a_refresh_whose_odd_reply_was_not_taken_is_put_down_to_that_reply() {
    let odd = || {
        refresh(1)
            .gives_no_refresh_token(2)
            .faulted()
            .reply(json!({ "access_token": value(ACCESS_2), "refresh_token": null }))
    };
    let rules = ["grants/reply-not-understood", LOST];
    let watched = expired().scenario(&format!("expect = ['{LOST}']"));
    let refreshed = watched
        .step("call")
        .send(tool_call(1).expired())
        .send(odd());
    assert_cause(refreshed.logs_in().calls(), &rules, 4);

    let failed = expired()
        .step("call")
        .may_fail()
        .send(tool_call(1).expired())
        .send(odd())
        .stores(&tokens(1));
    assert_cause(refused_call(failed, 1).stores(&tokens(1)), &rules, 4);
}

#[test]
fn behind_the_proxy_a_refresh_that_is_not_seen_is_not_said_to_be_missing() {
    let run = refused_call(expired(), 1)
        .stores(&tokens(1))
        .edit(|run| run.network.proxy = true);
    let judged = run.judged();
    assert_eq!(
        Vec::from_iter(judged.findings().map(|it| &*it.rule)),
        [LOST]
    );
}

#[test]
fn a_refused_redirect_is_named_unless_the_server_changed_the_registration() {
    const ASKED: &str = "http://127.0.0.1:5000/done";
    const OTHER: &str = "http://127.0.0.1:5000/callback";
    const GIVEN: &str = "registration/given-id-unused";
    let step = || Run::new().step("login").with(&format!("rule = '{GIVEN}'"));
    let refused = |run: Run, uri: &str| {
        let page = get(Endpoint::Authorize).param("redirect_uri", uri);
        run.send(page.refused(400, "invalid_request"))
            .complains("no")
    };
    let registered = |sent: &str, kept: &str| {
        let request = post(Endpoint::Register).body(json!({ "redirect_uris": [sent] }).to_string());
        step().send(request.reply(json!({ "redirect_uris": [kept] })))
    };
    let named = ["registration/bad-redirect", GIVEN];
    assert_cause(refused(step(), "acme://done"), &named, 1);
    assert_cause(refused(registered(OTHER, OTHER), ASKED), &named, 2);
    assert_cause(refused(registered(ASKED, OTHER), ASKED), &[GIVEN], 2);
}

#[test]
fn a_wait_after_a_call_that_gave_up_is_a_stale_lock_and_two_waits_are_not() {
    let after = |end_first: fn(Run) -> Run| {
        let first = expired().step("call").may_fail();
        let first = end_first(first.send(tool_call(1).expired())).stores(&tokens(1));
        refused_call(first, 1).stopped(Stop::OutOfPatience)
    };
    let gave_up = after(|run| run.complains("cannot write"));
    assert_cause(gave_up, &["refresh/stale-lock", LOST], 4);
    let waited = after(|run| run.stopped(Stop::OutOfPatience));
    assert_cause(waited, &["retry/no-refresh", LOST], 4);
}

#[test]
fn a_symptom_names_its_cause_and_a_refusal_quotes_the_server() {
    let too_wide = refresh(1)
        .param("scope", "all")
        .refused(400, "invalid_scope");
    let run = refused_call(expired(), 1).send(too_wide).complains("no");
    let judged = run.judged();
    let [cause, symptom] = Vec::from_iter(judged.findings())[..] else {
        panic!("{:#?}", judged.0)
    };
    assert_eq!(
        (&cause.cause, &symptom.cause),
        (&None, &Some(cause.rule.clone()))
    );
    let quote = cause.signature.as_ref().unwrap();
    assert!(
        cause
            .message
            .ends_with(&format!("400 invalid_scope: {quote}"))
    );
    assert_eq!(symptom.signature, None);
}

#[test]
fn a_step_that_met_nothing_does_not_take_its_scenarios_rule() {
    let sse = || Run::new().scenario("mcp.replies = 'sse'").login();
    for (run, rule) in [
        (sse(), "transport/events-misread"),
        (Run::new().login().call().expire(), "retry/no-refresh"),
    ] {
        let call = run.step("call").with(&format!("rule = '{rule}'"));
        let silent = call.prints("error: no such profile").complains("exit 1");
        let judged = silent.judged();
        judged.fails("client/call-failed", "said: “error: no such profile”");
    }
    // A damaged store reaches the client with no request.
    let damaged = Run::new().login().stores(&tokens(1)).step("damage-store");
    let login = damaged.step("login").with("rule = 'storage/no-recovery'");
    login.judged().fails("storage/no-recovery", "login failed");
}

#[test]
fn metadata_that_was_read_and_refused_was_not_sought_in_the_wrong_place() {
    let miss = |name: &str| {
        let url = format!("https://as.test/.well-known/{name}");
        get(Endpoint::Unknown).at(&url).refused(404, "none")
    };
    let challenged = || {
        let login = Run::new().step("login").with("rule = 'providers/login'");
        login.send(post(Endpoint::Mcp).refused(401, "none"))
    };
    let found = get(Endpoint::AsMetadata).reply(json!({ "issuer": "https://as.test" }));
    let refused = challenged().send(found).send(miss("openid-configuration"));
    assert_cause(
        refused,
        &["discovery/reply-not-understood", "providers/login"],
        2,
    );
    let lost = challenged().send(miss("openid-configuration"));
    assert_cause(lost, &["discovery/wrong-place", "providers/login"], 2);
}

#[test]
fn dropped_tokens_and_a_new_login_after_the_same_outage_are_one_problem() {
    let outage = |run: Run| {
        run.send(tool_call(1).expired())
            .send(refresh(1).scripted(503))
    };
    let dropped = refused_call(outage(expired().step("call").may_fail()), 1).complains("no");
    let watched = expired().scenario(&format!("expect = ['{LOST}']"));
    let logged_in = outage(watched.step("call")).logs_in().calls();
    let [dropped, logged_in] = [dropped, logged_in].map(|run| run.result(None).findings);
    assert_eq!(logged_in[0].rule, "refresh/login-after-failure");
    let problems = authstage_report::one_for_each_problem([dropped, logged_in].concat());
    let rules = Vec::from_iter(problems.iter().map(|problem| problem.rule.as_str()));
    assert_eq!(rules, ["refresh/tokens-dropped"]);
}

#[test]
fn a_stored_login_that_is_not_sent_and_a_wait_with_no_url_have_names() {
    let bare = post(Endpoint::Mcp).refused(401, "none");
    let call = Run::new().login().stores(&tokens(1)).step("call");
    let unused = call.send(bare).stores(&tokens(1));
    assert_cause(unused, &["storage/login-unused", "client/call-failed"], 3);
    let registered = Run::new().step("login").send(post(Endpoint::Register));
    let rules = ["consent/no-url-opened", "client/login-failed"];
    assert_cause(registered.stopped(HUNG), &rules, 1);
}

#[test]
fn what_a_client_had_a_reason_to_send_is_not_observed() {
    let tolerating = |sent: Sent, deviation| {
        let detail = "it is odd".into();
        sent.effect(Effect::Tolerated { deviation, detail })
    };
    let observed = |read_metadata: bool, sent: Sent| {
        let mut run = Run::new().step("login");
        if read_metadata {
            run = run.send(get(Endpoint::ResourceMetadata).reply(json!({})));
        }
        let judged = run.send(sent).send(redeem(2).gives(1)).judged();
        Vec::from_iter(judged.0.observed.iter().map(|it| it.rule.to_string()))
    };
    let naming = |url| {
        tolerating(
            authorize(2).param("resource", url),
            Deviation::OtherResource,
        )
    };
    let other = observed(true, naming("https://mcp.test/other"));
    assert_eq!(other, ["discovery/resource-altered"]);
    assert_eq!(observed(true, naming(URL)), [""; 0]);

    let mut ending = post(Endpoint::Mcp).header("mcp-session-id", "1");
    assert_eq!(
        observed(true, tolerating(ending.clone(), Deviation::NoVersionHeader)),
        ["transport/no-version-header"]
    );
    ending = ending.method("DELETE");
    let ending = tolerating(ending, Deviation::NoVersionHeader);
    assert_eq!(observed(true, ending), [""; 0]);

    let bare = || tolerating(authorize(2), Deviation::NoResource);
    assert_eq!(observed(true, bare()), ["discovery/no-resource"]);
    assert_eq!(observed(false, bare()), [""; 0]);
}
