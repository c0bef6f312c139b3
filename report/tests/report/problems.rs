//! Findings are joined into problems, ranked, excused together, and compared between runs.

use authstage_report::Level::{Error, Warning};
use authstage_report::*;
use serde_json::{Value, json};

use crate::sample::{self, run_of};

/// The first rule is the cause of the others.
fn broke(name: &'static str, level: Level, rules: &[&'static str]) -> ScenarioResult {
    let findings = rules
        .iter()
        .map(|rule| sample::finding(rule, level, "it went wrong"));
    let mut findings = Vec::from_iter(findings);
    for (index, finding) in findings.iter_mut().enumerate() {
        finding.cause = (index > 0).then(|| rules[0].into());
        finding.is_incidental |= index == 0 && rules.len() > 1;
    }
    ScenarioResult {
        name: name.into(),
        verdict: Verdict::of(&findings),
        findings,
        steps: vec![StepResult::default()],
        ..ScenarioResult::default()
    }
}

fn as_json(runs: &[RunResult]) -> Value {
    serde_json::from_str(&sample::json(runs)).unwrap()
}

fn rules(problems: &Value) -> Vec<&str> {
    let problems = problems.as_array().unwrap().iter();
    problems.map(|it| it["rule"].as_str().unwrap()).collect()
}

#[test]
fn the_worst_comes_first_and_each_has_its_scenarios() {
    let json = as_json(&[run_of(vec![
        broke("a", Warning, &["consent/no-state"]),
        broke("b", Error, &["retry/ran-twice"]),
        broke("c", Error, &["transport/bad-id"]),
        broke("d", Error, &["transport/bad-id"]),
        broke("e", Error, &["refresh/guessed-url", "refresh/login-lost"]),
        broke("f", Error, &["leak/file"]),
        broke("g", Level::Note, &["storage/not-revoked"]),
    ])]);
    let wanted = [
        "leak/file",
        "refresh/guessed-url",
        "transport/bad-id",
        "retry/ran-twice",
        "consent/no-state",
    ];
    assert_eq!(rules(&json["problems"]), wanted);
    assert_eq!(json["problems"][2]["scenarios"], json!(["c", "d"]));
    assert_eq!(
        json["problems"][1]["symptoms"],
        json!(["refresh/login-lost"])
    );
}

#[test]
fn no_rule_joins_another() {
    let rules_broken = [
        "retry/unbounded",
        "retry/second-resend",
        "scopes/many-step-ups",
    ];
    let run = run_of(
        rules_broken
            .map(|rule| broke(rule, Warning, &[rule]))
            .into(),
    );
    assert_eq!(rules(&as_json(&[run])["problems"]).len(), 3);
}

fn problems_among(signed: &[(&'static str, &'static str)]) -> Vec<String> {
    let scenarios = signed.iter().map(|&(rule, signature)| {
        let mut scenario = broke(rule, Error, &[rule]);
        scenario.findings[0].signature = Some(signature.into());
        scenario
    });
    let json = as_json(&[run_of(scenarios.collect())]);
    let mut names = Vec::from_iter(rules(&json["problems"]).into_iter().map(String::from));
    names.sort();
    names
}

#[test]
fn a_failure_that_names_no_bug_joins_the_one_named_bug_that_looks_the_same() {
    const VAGUE: &str = "grants/request-refused";
    const NAMED: [&str; 2] = ["consent/stuck", "registration/two-methods"];
    assert_eq!(problems_among(&[(VAGUE, "a"), (NAMED[1], "a")]), [NAMED[1]]);
    assert_eq!(problems_among(&[(VAGUE, "a"), (NAMED[1], "b")]).len(), 2);
    assert_eq!(problems_among(&[(NAMED[0], "a"), (NAMED[1], "a")]), NAMED);
    assert_eq!(
        problems_among(&[(VAGUE, "a"), (NAMED[0], "a"), (NAMED[1], "a")]).len(),
        3
    );
}

#[test]
fn failures_that_name_no_bug_are_one_problem_only_if_they_look_the_same() {
    let (call, login) = ("client/call-failed", "providers/login");
    assert_eq!(problems_among(&[(call, "a"), (login, "a")]).len(), 1);
    assert_eq!(problems_among(&[(login, "a"), (login, "b")]).len(), 2);
}

fn showed(name: &'static str, level: Level, rule: &'static str) -> ScenarioResult {
    ScenarioResult {
        observed: broke(name, level, &[rule]).findings,
        ..broke(name, level, &[])
    }
}

#[test]
fn what_is_only_observed_leaves_the_verdict_and_counts_by_its_level() {
    let run = |level| {
        run_of(
            ["a", "b"]
                .map(|name| showed(name, level, "refresh/other-client"))
                .into(),
        )
    };
    assert_eq!(run(Error).tally().passed, 2);
    assert_eq!(run(Error).exit_code(false), 1);
    assert_eq!(
        [false, true].map(|strict| run(Warning).exit_code(strict)),
        [0, 1]
    );
    assert_eq!(
        as_json(&[run(Error)])["problems"][0]["scenarios"],
        json!(["a", "b"])
    );
    let xml = junit(&[run(Error)]).unwrap();
    assert_eq!(xml.matches("<failure").count(), 1);
    assert!(
        xml.contains("<testcase name=\"refresh/other-client\""),
        "{xml}"
    );
}

#[test]
fn any_entry_for_its_rule_excuses_what_is_observed() {
    let rule = "consent/no-pkce";
    let seen = || vec![showed("a", Error, rule), showed("b", Error, rule)];
    let with_owner = run_of([seen(), vec![broke("owner", Error, &[rule])]].concat());
    for (first, entry_is_for) in [(with_owner, "owner"), (run_of(seen()), "a")] {
        let mut baseline = Baseline::default();
        baseline.update("", &first, &|_| true).unwrap();
        let scenarios = Vec::from_iter(baseline.known.iter().map(|entry| entry.witness()));
        assert_eq!(scenarios, [Some(entry_is_for)]);
        for (broken, code) in [(rule, 0), ("refresh/other-client", 1)] {
            let mut later = run_of(vec![showed("c", Error, broken)]);
            baseline.apply(&mut later, &|_| true);
            assert_eq!(later.exit_code(false), code);
        }
        let mut same = first.clone();
        baseline.apply(&mut same, &|_| true);
        assert_eq!(same.exit_code(false), 0);
    }
}

#[test]
fn a_cause_that_only_one_repeat_found_holds_for_the_folded_result() {
    let unexplained = broke("a", Error, &["refresh/login-lost"]);
    let explained = broke("a", Error, &["refresh/guessed-url", "refresh/login-lost"]);
    for (mut first, second) in [
        (unexplained.clone(), explained.clone()),
        (explained, unexplained),
    ] {
        first.add_repeat(second, false);
        assert_eq!(
            rules(&as_json(&[run_of(vec![first])])["problems"]),
            ["refresh/guessed-url"]
        );
    }
}

#[test]
fn a_point_holds_beside_a_leak_and_is_not_reached_past_a_failed_call() {
    let json = as_json(&[run_of(vec![
        broke("a", Error, &["leak/file"]),
        broke("b", Error, &["retry/no-refresh", "client/call-failed"]),
        broke("c", Error, &["retry/no-refresh", "refresh/login-lost"]),
    ])]);
    let points = [0, 1, 2].map(|index| json["scenarios"][index]["point"].clone());
    assert_eq!(points, ["held", "not-reached", "broke"]);
    assert_eq!(json["gaps"][0]["scenarios"], json!(["b"]));
}

#[test]
fn an_entry_for_a_symptom_or_for_its_cause_excuses_both() {
    for (rule, code) in [
        ("refresh/login-lost", 0),
        ("refresh/guessed-url", 0),
        ("leak/file", 1),
    ] {
        let entry =
            format!("[[known]]\nscenario = 'a'\nrule = '{rule}'\nreason = 'later'\nflaky = true");
        let mut run = run_of(vec![broke(
            "a",
            Error,
            &["refresh/guessed-url", "refresh/login-lost"],
        )]);
        toml::from_str::<Baseline>(&entry)
            .unwrap()
            .apply(&mut run, &|_| true);
        assert_eq!(run.exit_code(false), code, "{rule}");
    }
}

#[test]
fn a_leak_gets_one_entry_which_another_selection_does_not_make_stale() {
    let leak = |name| {
        let mut scenario = broke(name, Error, &["leak/file"]);
        scenario.findings[0].fingerprint.place = Some("~/debug.log".into());
        scenario
    };
    let leaking = run_of(vec![leak("a"), leak("b")]);
    let mut baseline = Baseline::default();
    let text = baseline.update("", &leaking, &|_| true).unwrap();
    assert_eq!(
        (
            text.matches("[[known]]").count(),
            text.contains("scenario =")
        ),
        (1, false)
    );
    for (name, code) in [("a", 1), ("other", 0)] {
        let mut clean = run_of(vec![broke(name, Error, &[])]);
        baseline.apply(&mut clean, &|_| true);
        assert_eq!(clean.exit_code(false), code, "{name}");
    }
}

#[test]
fn two_runs_of_one_client_say_what_changed() {
    let before = run_of(vec![
        broke("a", Error, &["refresh/login-lost"]),
        broke("b", Error, &["retry/ran-twice"]),
        broke("c", Error, &["transport/bad-id"]),
        broke("d", Error, &["hostile/shell"]),
    ]);
    let mut after = run_of(vec![
        broke("a", Error, &["refresh/guessed-url", "refresh/login-lost"]),
        broke("b", Error, &[]),
        broke("c", Error, &["client/login-failed"]),
    ]);
    let json = as_json(&[before.clone(), after.clone()]);
    let changes =
        ["new", "fixed", "unchanged", "not_retested"].map(|key| rules(&json["changes"][key]));
    let wanted: [&[&str]; 4] = [
        &["client/login-failed"],
        &["retry/ran-twice"],
        &["refresh/guessed-url"],
        &["hostile/shell", "transport/bad-id"],
    ];
    assert_eq!(changes, wanted);
    after.info.client = "another".into();
    assert_eq!(as_json(&[before, after]).get("changes"), None);
}

#[test]
fn a_bug_that_a_new_one_hides_is_neither_fixed_nor_stale() {
    let before = run_of(vec![broke(
        "a",
        Error,
        &["refresh/tokens-dropped", "refresh/login-lost"],
    )]);
    let hiding = run_of(vec![broke(
        "a",
        Error,
        &["refresh/other-client", "refresh/login-lost"],
    )]);
    let json = as_json(&[before.clone(), hiding]);
    assert_eq!(
        rules(&json["changes"]["not_retested"]),
        ["refresh/tokens-dropped"]
    );

    let mut baseline = Baseline::default();
    baseline.update("", &before, &|_| true).unwrap();
    let mut unreached = run_of(vec![broke("a", Error, &["client/login-failed"])]);
    baseline.apply(&mut unreached, &|_| true);
    assert_eq!(unreached.stale_baseline, [""; 0]);
}

#[test]
fn what_the_server_echoed_is_one_problem_wherever_it_ends_up() {
    let echoed = |name, rule| {
        let mut scenario = broke(name, Error, &[rule]);
        scenario.findings[0].fingerprint.echoed = true;
        scenario
    };
    let run = run_of(vec![
        echoed("a", "leak/stderr"),
        echoed("b", "leak/frame"),
        broke("c", Error, &["leak/file"]),
    ]);
    assert_eq!(
        rules(&as_json(&[run])["problems"]),
        ["leak/stderr", "leak/file"]
    );
}
