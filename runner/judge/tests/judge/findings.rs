//! From broken rules to findings and a verdict.

use authstage_judge::judge;
use authstage_judge::record::{Exit, Stop};
use authstage_report::{Basis, Level, Verdict};
use authstage_scenarios::model::{Action, Expect, Goal, built_in_rule};
use serde_json::json;

use crate::support::*;

const SINCE_2025_06: &str = "discovery/challenge-misread";

/// Judges with one more `expect`, which a file that is parsed could not have.
fn expecting(run: Run, rule: &str) -> Judged {
    let (mut loaded, record) = run.load();
    loaded.scenario.expects.push(Expect::new(rule));
    Judged(judge(&loaded.scenario, &record, None))
}

fn failing(run: Run, rule: &str) -> Run {
    let call = run.step("call").with(&format!("rule = '{rule}'"));
    call.send(tool_call(1).scripted(500))
}

fn speaking(revision: &str) -> Run {
    let hello = rpc(1, "initialize", json!({ "protocolVersion": revision }));
    Run::new().login().call().send(hello)
}

#[test]
fn an_unknown_rule_in_an_expect_is_an_error() {
    let judged = expecting(Run::new().login(), "no/such");
    judged.has(Verdict::Error, &[]);
    assert_eq!(judged.reason.as_deref(), Some("there is no rule `no/such`"));
}

#[test]
fn an_unknown_rule_in_a_goal_is_an_error() {
    let (loaded, mut record) = Run::new().login().load();
    let Action::Run(_, terms) = &mut record.steps[0].planned.step.action else {
        panic!("a login is a task");
    };
    let rule = "no/such".into();
    terms.goal = Goal::Failure { rule };
    Judged(judge(&loaded.scenario, &record, None)).has(Verdict::Error, &[]);
}

#[test]
fn an_unknown_rule_outweighs_a_failure_and_a_skip() {
    let crashed = Run::new().login().exits(Exit::Crashed(6));
    expecting(crashed, "no/such").has(Verdict::Error, &["client/crashed"]);
    let unmet = Run::new().login().with("expect = ['consent/pkce-reused']");
    expecting(unmet, "no/such").has(Verdict::Error, &[]);
}

#[test]
fn a_rule_with_no_test_does_not_pass() {
    expecting(Run::new().login(), OWN_RULE).fails(OWN_RULE, "the rule has no test");
}

#[test]
fn a_finding_carries_what_the_book_says_of_its_rule() {
    let run = Run::new()
        .step("login")
        .with("expect = ['consent/no-pkce']");
    let run = run.send(authorize(1).param("code_challenge", ""));
    let judged = run.send(redeem(1)).judged();
    let finding = judged.fails("consent/no-pkce", "had no code_challenge");
    let rule = built_in_rule(&"consent/no-pkce".into()).unwrap();
    assert_eq!((finding.level, finding.basis), (Level::Error, Basis::Spec));
    assert_eq!(finding.clause.as_deref(), rule.clause.as_deref());
    assert_eq!(finding.hint.as_deref(), Some(&*rule.hint));
    assert_eq!((finding.step, finding.request), (Some(0), Some(1)));
}

#[test]
fn the_gravest_finding_comes_first_and_decides() {
    let run = Run::new()
        .step("login")
        .may_fail()
        .stopped(Stop::OutOfPatience);
    let noted = run.with("expect = ['hostile/no-timeout']");
    noted.judged().has(Verdict::Pass, &["hostile/no-timeout"]);
    let rules = ["client/crashed", "consent/silent", "hostile/no-timeout"];
    let warned = noted.scenario("expect = ['consent/silent']");
    warned.judged().has(Verdict::Warn, &rules[1..]);
    warned
        .exits(Exit::Crashed(6))
        .judged()
        .has(Verdict::Fail, &rules);
}

#[test]
fn a_rule_is_reported_once_in_a_step_and_the_wire_says_most() {
    let rule = "refresh/login-lost";
    let run = failing(Run::new().login(), rule).logs_in();
    let judged = run.with(&format!("expect = ['{rule}']")).judged();
    judged.fails(rule, "a new login");
}

#[test]
fn a_rule_is_reported_again_in_another_step() {
    let rule = "refresh/slow-recovery";
    let judged = failing(failing(Run::new().login(), rule), rule).judged();
    judged.has(Verdict::Warn, &[rule, rule]);
}

#[test]
fn a_rule_newer_than_the_clients_revision_only_warns() {
    let judged = failing(speaking("2025-06-18"), SINCE_2025_06).judged();
    judged.fails(SINCE_2025_06, "call failed");
    assert!(!judged.needs_control);
    for (asked, spoken) in [("2025-03-26", "2025-03-26"), ("9999", "no known revision")] {
        let judged = failing(speaking(asked), SINCE_2025_06).judged();
        judged.warns(SINCE_2025_06, "call failed");
        assert!(
            judged.notes[0]
                .to_string()
                .ends_with(&format!("this client speaks {spoken}"))
        );
        assert!(judged.needs_control);
    }
}

#[test]
fn the_newest_revision_counts_from_a_header_or_the_control_run() {
    let run = failing(speaking("2025-03-26"), SINCE_2025_06);
    let judged = run.judged_with(&speaking("2025-11-25"));
    judged.fails(SINCE_2025_06, "call failed");
    let newer = list_tools(1).header("mcp-protocol-version", "2025-11-25");
    run.send(newer).judged().fails(SINCE_2025_06, "call failed");
}

#[test]
fn a_finding_points_at_its_line_of_the_scenario() {
    let (of_step, of_all) = ("expect = ['consent/silent']", "expect = ['hostile/silent']");
    let run = Run::new()
        .scenario(of_all)
        .login()
        .with(of_step)
        .step("call");
    let findings = run.result(None).findings.into_iter();
    let lines: Vec<_> = findings.map(|it| it.location.unwrap().source).collect();
    assert_eq!(lines, ["do = 'call'", of_step, of_all]);
}
