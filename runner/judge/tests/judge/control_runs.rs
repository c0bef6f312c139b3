//! A failure says something about a scenario only if the client works without it.

use authstage_judge::Link;
use authstage_judge::record::Stream;
use authstage_wire::Endpoint;

use crate::support::*;

const EVEN_SO: &str = "fails even when the servers do nothing wrong";
const RULE: &str = "rule = 'test/own'";

fn refusal(run: Run, kind: &str) -> Run {
    run.step(kind).with("outcome = 'failure'").with(RULE)
}

fn refused_login() -> Run {
    refusal(Run::new(), "login")
}

fn works() -> Run {
    Run::new().login().call()
}

fn cannot_log_in() -> Run {
    Run::new().step("login").complains("exit 1")
}

fn cannot_call() -> Run {
    Run::new().login().step("call")
}

#[test]
fn a_control_run_has_failed_if_a_step_or_prepare_did() {
    let unprepared = cannot_log_in().unprepared("no config");
    let runs = [works(), cannot_log_in(), cannot_call(), unprepared];
    let have_failed = runs.map(|run| run.as_control().has_failed());
    assert_eq!(have_failed, [false, true, true, true]);
}

#[test]
fn a_failure_of_a_kind_that_never_worked_needs_a_control_run() {
    for run in [
        refused_login(),
        refusal(Run::new().login(), "call"),
        refused_login().left_out("login"),
        cannot_log_in().may_fail(),
        cannot_log_in().with(RULE),
        cannot_log_in().scenario("applies_if = [{ endpoint = 'device' }]"),
    ] {
        assert!(run.judged().needs_control);
        assert!(!run.judged_with(&works()).needs_control);
    }
}

#[test]
fn a_run_that_is_its_own_proof_needs_no_control_run() {
    let after_setup = refusal(Run::new().step("setup"), "login");
    for run in [
        works(),
        refused_login().login(),
        after_setup,
        cannot_log_in(),
    ] {
        assert!(!run.judged().needs_control);
    }
}

#[test]
fn a_refusal_counts_once_the_control_run_has_passed() {
    refused_login().judged_with(&works()).passes();
    let judged = cannot_log_in().with(RULE).judged_with(&works());
    judged.fails(OWN_RULE, "login failed");
}

#[test]
fn a_client_that_never_works_has_refused_nothing() {
    let judged = refused_login().judged_with(&cannot_log_in());
    judged.fails("client/login-failed", EVEN_SO);
    assert_eq!(judged.diagnosis.as_ref().unwrap().link, Link::Connect);
    assert_eq!(
        judged.notes,
        ["no request reached the stage in the control run".into()]
    );
}

#[test]
fn a_client_that_never_works_breaks_none_of_the_scenarios_rules() {
    let run = cannot_log_in()
        .with(RULE)
        .with("expect = ['consent/silent']");
    let judged = run.judged_with(&cannot_log_in());
    judged.fails("client/login-failed", EVEN_SO);
}

#[test]
fn a_client_that_never_works_is_not_skipped_by_applies_if() {
    let run = cannot_log_in().scenario("applies_if = [{ endpoint = 'device' }]");
    run.judged_with(&works()).skips("the client sent no ");
    let judged = run.judged_with(&cannot_log_in());
    judged.fails("client/login-failed", EVEN_SO);
}

#[test]
fn a_client_that_cannot_call_is_still_judged_on_its_logins() {
    refused_login().judged_with(&cannot_call()).passes();
    let judged = refusal(Run::new().login(), "call").judged_with(&cannot_call());
    judged.fails("client/call-failed", EVEN_SO);
    assert_eq!(judged.diagnosis, None);
}

#[test]
fn a_call_that_fails_for_want_of_a_login_is_blamed_on_the_login() {
    let judged = refusal(Run::new(), "call").judged_with(&cannot_log_in());
    judged.fails("client/login-failed", EVEN_SO);
}

#[test]
fn a_failed_control_run_is_ignored_if_the_client_worked_here() {
    let run = refused_login().login();
    run.judged_with(&cannot_log_in()).passes();
}

#[test]
fn a_control_run_that_is_blamed_is_shown() {
    let control = cannot_log_in().send(get(Endpoint::AsMetadata));
    let control = control.exposes(Stream::Stderr, ACCESS_1);
    let result = refused_login().result(Some(&control));
    assert!(
        result.notes[0]
            .to_string()
            .starts_with("the control run ended with:\n")
    );
    assert!(result.notes[0].to_string().contains("/as-metadata"));
    assert_eq!(result.output[0].stream, "control run's stderr");
    assert_eq!(works().result(Some(&control)).output, []);
}
