//! A pass is earned: the client must have met what the scenario is about.

use authstage_judge::record::{Exit, Stop, Stream};
use authstage_report::Verdict;

use crate::support::*;

const FAULT: &str = "fault = [{ on = { grant = 'refresh_token' }, reply = { status = 503 } }]";
const OPTIONAL_FAULT: &str =
    "fault = [{ on = { grant = 'refresh_token' }, reply = { status = 503 }, optional = true }]";
const APPLIES_IF: &str = "applies_if = [{ params = { resource = '{{url}}' } }]";
const MEETS: &str = "meets = [{ grant = 'refresh_token' }]";
/// Broken by any client that prints nothing.
const EXPECT: &str = "expect = ['consent/silent']";
const RULE: &str = "rule = 'test/own'";
const NEVER_MET: &str = "never met the fault: it sent no token request (grant refresh_token)";

fn outage() -> Sent {
    refresh(1).scripted(503)
}

#[test]
fn a_fault_that_never_fired_skips() {
    let of_step = Run::new().login().call().with(FAULT);
    let throughout = Run::new().scenario(FAULT).login().call();
    for run in [of_step, throughout] {
        run.judged().skips(NEVER_MET);
        run.send(outage()).judged().passes();
    }
}

#[test]
fn an_optional_fault_need_not_fire() {
    Run::new().login().with(OPTIONAL_FAULT).judged().passes();
    let run = Run::new().scenario(OPTIONAL_FAULT).login().with(EXPECT);
    run.judged().warns("consent/silent", "nothing");
}

#[test]
fn nothing_is_expected_of_a_client_that_missed_the_fault() {
    let run = Run::new().scenario(EXPECT).login().with(FAULT).with(EXPECT);
    run.call().with(EXPECT).judged().skips(NEVER_MET);
}

#[test]
fn a_client_that_missed_the_fault_had_nothing_to_refuse() {
    let run = Run::new().login().with(FAULT).with(RULE);
    run.with("outcome = 'failure'").judged().skips(NEVER_MET);
}

#[test]
fn a_failure_is_blamed_on_the_steps_rule_only_once_the_fault_has_fired() {
    let of_step = Run::new().login().step("call").with(FAULT);
    let throughout = Run::new().scenario(FAULT).login().step("call");
    for run in [of_step.with(RULE), throughout.with(RULE)] {
        run.judged().fails("client/call-failed", "did not run");
        run.send(outage()).judged().fails(OWN_RULE, "call failed");
    }
}

#[test]
fn a_browser_mode_that_was_never_applied_skips() {
    for mode in ["abandon", "favicon-first", "idle-first", "inspect"] {
        let run = Run::new().login().with(&format!("browser = '{mode}'"));
        run.judged().skips("did not go through the browser");
        let run = run.edit_step(|step| step.browsing.mode_applied = true);
        run.judged().passes();
    }
}

#[test]
fn a_client_that_reads_the_redirect_itself_meets_a_bad_callback() {
    let run = Run::new().login().with("browser = 'bad-then-good'");
    run.judged().passes();
}

#[test]
fn an_unmet_applies_if_skips_however_the_steps_ended() {
    let run = Run::new().scenario(APPLIES_IF).login();
    run.judged().skips("the client sent no ");
    run.clone().refreshes().judged().passes();
    let failed = run.step("call").with(RULE);
    failed.judged().skips("the client sent no ");
    failed.refreshes().judged().fails(OWN_RULE, "call failed");
}

#[test]
fn a_hang_or_a_storm_is_judged_though_applies_if_is_unmet() {
    for (stop, rule) in [(HUNG, "client/hang"), (Stop::Storm, "client/request-storm")] {
        let run = Run::new().scenario(APPLIES_IF).step("login").stopped(stop);
        run.judged().fails(rule, "login");
    }
}

#[test]
fn a_crash_or_a_leak_is_judged_though_applies_if_is_unmet() {
    let run = Run::new().scenario(APPLIES_IF).login();
    let run = run
        .exposes(Stream::Stderr, ACCESS_1)
        .exits(Exit::Crashed(6));
    let rules = ["client/crashed", "leak/stderr"];
    run.judged().has(Verdict::Fail, &rules);
}

#[test]
fn an_unmet_meets_skips_and_leaves_the_scenarios_rules_unjudged() {
    let run = Run::new().scenario(MEETS).scenario(EXPECT).login();
    run.judged().skips("the client sent no ");
    run.refreshes().judged().warns("consent/silent", "nothing");
}

#[test]
fn an_unmet_meets_does_not_excuse_a_failed_step() {
    let judged = Run::new().scenario(MEETS).step("login").judged();
    judged.fails("client/login-failed", "got no token");
}

#[test]
fn a_step_whose_requests_were_dropped_has_neither_failed_nor_passed() {
    let run = || Run::new().login().step("call");
    run().judged().fails("client/call-failed", "did not run");
    let lose_last_step = |run: &mut authstage_judge::record::RunRecord| {
        let first = run.steps[1].first_seq;
        run.lost_events = first..first + 5;
    };
    run()
        .edit(lose_last_step)
        .judged()
        .skips("too much traffic to record");
    let only_before = run().edit(|run| run.lost_events = 0..1);
    only_before
        .judged()
        .fails("client/call-failed", "did not run");
}
