//! Each way that a step can end, under each goal.

use std::time::Duration;

use authstage_judge::record::{Ending, Planned, SkipReason, Stop};
use authstage_judge::{is_past_count, progress};
use authstage_report::{StepOutcome, Verdict};
use authstage_scenarios::model::Ability;
use authstage_wire::Exchange;

use crate::support::*;

const PLAIN: &str = "";
const MUST_WORK: &str = "rule = 'test/own'";
const MUST_FAIL: &str = "outcome = 'failure'\nrule = 'test/own'";
const ANY: &str = "outcome = 'any'";
const GOALS: [&str; 4] = [PLAIN, MUST_WORK, MUST_FAIL, ANY];

/// A login in which the client gets no token.
fn failed(goal: &str, ending: Ending) -> Run {
    Run::new().step("login").with(goal).ends(ending)
}

/// The endings that are no finding in themselves, each with the words for it.
fn quiet_endings() -> [(Ending, &'static str); 4] {
    [
        (Ending::Done, "the client got no token"),
        (Ending::Failed("exit 1".into()), "no token: exit 1"),
        (Ending::Stopped(Stop::OutOfPatience), "it kept waiting"),
        (Ending::Stopped(Stop::Abandoned), "the user gave up"),
    ]
}

fn ends_scenario(run: Run) -> bool {
    let (loaded, record) = run.load();
    let (last, exchanges) = (record.steps.last(), Exchange::collect(&record.events));
    progress(&loaded.scenario, last.unwrap(), &exchanges).ends_scenario
}

#[test]
fn a_failure_breaks_the_rule_of_a_step_that_must_work() {
    for (ending, words) in quiet_endings() {
        let judged = failed(PLAIN, ending.clone()).judged();
        judged.fails("client/login-failed", words);
        failed(MUST_WORK, ending).judged().fails(OWN_RULE, words);
    }
}

#[test]
fn a_failure_passes_where_it_is_wanted_or_allowed() {
    for (ending, words) in quiet_endings() {
        for goal in [MUST_FAIL, ANY] {
            let judged = failed(goal, ending.clone()).judged();
            judged.passes();
            assert_eq!(judged.steps[0].outcome, StepOutcome::Failed);
            assert!(judged.steps[0].detail.as_ref().unwrap().contains(words));
        }
    }
}

#[test]
fn a_success_passes_unless_the_client_had_to_refuse() {
    for goal in [PLAIN, MUST_WORK, ANY] {
        let judged = Run::new().login().with(goal).judged();
        judged.passes();
        assert_eq!(judged.steps[0].outcome, StepOutcome::Succeeded);
    }
    let judged = Run::new().login().with(MUST_FAIL).judged();
    judged.fails(OWN_RULE, "login went through");
}

#[test]
fn a_complaint_after_getting_the_token_is_no_refusal() {
    let run = Run::new().login().with(MUST_FAIL).complains("exit 1");
    run.judged().fails(OWN_RULE, "login went through");
}

#[test]
fn a_hang_is_one_error_under_every_goal() {
    let rules = [
        "client/login-failed",
        OWN_RULE,
        "client/hang",
        "client/hang",
    ];
    for (goal, rule) in GOALS.into_iter().zip(rules) {
        let judged = failed(goal, Ending::Stopped(HUNG)).judged();
        assert_eq!(judged.fails(rule, "still running after 30 s").step, Some(0));
        assert_eq!(judged.steps[0].outcome, StepOutcome::TimedOut);
    }
}

#[test]
fn a_step_that_is_cut_off_and_breaks_a_rule_has_the_cut_off_as_a_symptom() {
    let rules = |run: Run| Vec::from_iter(run.judged().findings().map(|found| found.rule.clone()));
    let hung = || failed(MUST_WORK, Ending::Stopped(HUNG));
    assert_eq!(rules(hung()), [OWN_RULE, "client/no-answer"]);
    assert!(
        hung()
            .judged()
            .findings()
            .all(|found| found.rests_on_timing)
    );
    assert_eq!(rules(hung().opens("https://as.test/authorize")), [OWN_RULE]);
}

#[test]
fn a_check_that_was_not_made_skips_a_scenario_that_has_no_other() {
    let run = || {
        Run::new()
            .scenario("expect = ['refresh/reused-token']")
            .login()
    };
    run().judged().skips("the client made no refresh");
    let held_to_rule = run().with(MUST_WORK).judged();
    held_to_rule.passes_with_note("the client made no refresh");
}

#[test]
fn a_hang_after_the_work_is_still_a_hang() {
    let judged = Run::new().login().stopped(HUNG).judged();
    judged.fails("client/hang", "login did not end");
}

#[test]
fn a_storm_is_the_only_finding_under_every_goal() {
    for goal in GOALS {
        let run = Run::new().login().step("call").with(goal);
        let judged = run.refreshes().refreshes().stopped(Stop::Storm).judged();
        judged.fails("client/request-storm", "at least 2 requests during call");
    }
}

#[test]
fn a_step_that_was_left_out_is_not_judged() {
    for goal in GOALS {
        let run = Run::new().login().left_out("call").with(goal);
        let judged = run.with("expect = ['consent/silent']").call().judged();
        judged.passes();
        assert_eq!(judged.steps[1].outcome, StepOutcome::NotRun);
    }
}

#[test]
fn an_inapplicable_step_skips_and_says_what_would_enable_it() {
    for goal in GOALS {
        let run = failed(goal, Ending::Inapplicable(SkipReason::of(Ability::Store)));
        run.judged().skips("keeps no credentials");
        let result = run.result(None);
        assert_eq!(result.enabled_by.as_deref(), Some("credentials"));
        assert_eq!(result.steps[0].outcome, StepOutcome::NotRun);
    }
}

#[test]
fn an_inapplicable_step_hides_no_earlier_finding() {
    let run = Run::new().login().with("expect = ['consent/silent']");
    let run = run
        .step("call")
        .ends(Ending::Inapplicable(SkipReason::unmet("no")));
    run.judged().warns("consent/silent", "nothing");
}

#[test]
fn a_client_that_waits_with_its_tokens_kept_breaks_the_milder_rule() {
    let call = |run: Run| {
        run.step("call")
            .with(MUST_WORK)
            .with("if_waiting = 'refresh/slow-recovery'")
    };
    let unreadable = call(Run::new().login()).stopped(Stop::OutOfPatience);
    unreadable
        .judged()
        .warns("refresh/slow-recovery", "call failed");
    let run = call(Run::new().login().stores(&[REFRESH_1]));
    let kept = run.clone().stores(&[REFRESH_1]);
    let judged = kept.clone().stopped(Stop::OutOfPatience).judged();
    judged.warns("refresh/slow-recovery", "call failed");
    for run in [run.stopped(Stop::OutOfPatience), kept.complains("exit 1")] {
        run.judged().fails(OWN_RULE, "call failed");
    }
}

#[test]
fn a_failed_prepare_is_the_only_finding() {
    let run = failed(MUST_WORK, Ending::Done).scenario("expect = ['consent/no-state']");
    let judged = run.unprepared("`prepare` ended with exit 1").judged();
    judged.fails("client/command-failed", "`prepare` ended with exit 1");
}

#[test]
fn the_last_stop_may_not_hang_or_storm() {
    let ending_with = |stop| Run::new().login().edit(|run| run.stop_at_end = Some(stop));
    let judged = ending_with(HUNG).judged();
    assert_eq!(judged.fails("client/hang", "`stop` did not end").step, None);
    let judged = ending_with(Stop::Storm).judged();
    judged.fails("client/request-storm", "during `stop`");
    ending_with(Stop::OutOfPatience).judged().passes();
    ending_with(Stop::Abandoned).judged().passes();
}

#[test]
fn steps_that_were_not_taken_are_listed_as_not_run() {
    let run = failed(PLAIN, Ending::Done);
    let judged = run
        .edit(|run| run.not_taken.push(Planned::default()))
        .judged();
    judged.has(Verdict::Fail, &["client/login-failed"]);
    let last = &judged.steps[1];
    assert_eq!(
        (&*last.title, last.outcome),
        ("restart", StepOutcome::NotRun)
    );
}

#[test]
fn a_scenario_ends_at_a_step_that_goes_against_its_goal() {
    let on_failure = GOALS.map(|goal| ends_scenario(failed(goal, Ending::Done)));
    assert_eq!(on_failure, [true, true, false, false]);
    let on_success = GOALS.map(|goal| ends_scenario(Run::new().login().with(goal)));
    assert_eq!(on_success, [false, false, true, false]);
}

#[test]
fn some_endings_decide_whether_a_scenario_goes_on_under_every_goal() {
    for (ending, ends) in [
        (Ending::Stopped(HUNG), true),
        (Ending::Stopped(Stop::Storm), true),
        (Ending::Inapplicable(SkipReason::unmet("no")), true),
        (Ending::LeftOut, false),
    ] {
        let found = GOALS.map(|goal| ends_scenario(failed(goal, ending.clone())));
        assert_eq!(found, [ends; 4], "{ending:?}");
    }
}

#[test]
fn a_scenario_goes_on_after_a_call_that_only_warns_but_not_after_such_a_login() {
    let warning = |kind| Run::new().step(kind).with("rule = 'providers/login'");
    assert!(!ends_scenario(warning("call")));
    assert!(ends_scenario(warning("login")));
}

#[test]
fn load_is_a_remark_that_leaves_the_hint_alone() {
    let after_losing = |seconds| {
        let run = failed(PLAIN, Ending::Failed("timed out".into()));
        run.edit_step(|step| step.lost_to_load = Duration::from_secs(seconds))
    };
    for (seconds, is_load) in [(1, false), (5, true)] {
        let judged = after_losing(seconds).judged();
        let finding = judged.fails("client/login-failed", "timed out");
        assert_eq!(finding.may_be_load, is_load);
        assert!(!finding.hint.as_ref().unwrap().contains("load"));
    }
}

#[test]
fn load_on_a_held_reply_is_told_with_what_follows() {
    let notes = |fault: &str| {
        let run = Run::new().login().step("call").with(fault);
        let run = run.send(refresh(1).gives(2).faulted()).calls();
        let run = run.edit_step(|step| step.lost_to_load = Duration::from_secs(5));
        let judged = run.step("call").complains("no").judged();
        judged
            .notes
            .iter()
            .any(|note| note.to_string().contains("under load"))
    };
    let on = "[[step.fault]]\non = { endpoint = 'token' }\n";
    assert!(notes(&format!(
        "{on}hold = {{ at = 'after', together = 2 }}"
    )));
    assert!(!notes(&format!("{on}patch = {{ pad = 1 }}")));
}

#[test]
fn a_loop_has_been_watched_enough_once_an_errors_count_is_passed() {
    let is_enough = |rule: &str, refreshes| {
        let expect = format!(
            "expect = [{{ rule = '{rule}', count = {{ grant = 'refresh_token', max = 1 }} }}]"
        );
        let run = (0..refreshes).fold(Run::new().scenario(&expect).login(), |run, _| {
            run.refreshes()
        });
        let (loaded, record) = run.load();
        is_past_count(
            &loaded.scenario,
            &record.values,
            &Exchange::collect(&record.events),
        )
    };
    assert!(is_enough("retry/unbounded", 2));
    assert!(!is_enough("retry/unbounded", 1));
    assert!(!is_enough("retry/second-resend", 2));
}
