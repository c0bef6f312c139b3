//! Sharing a run saves starts of the client, and changes no verdict.
//!
//! The gate tries a few bugs. `.ci/long sharing` tries a hundred.

use std::collections::{BTreeMap, BTreeSet};

use authstage_reference_client::bugs;

use super::running::{Outcome, Report, assert_none, check_all, listed, report, run};
use super::table::NO_BUG;
use crate::common::Workshop;
use crate::sample::shuffled;

const CASES_FOR_A_BUG: usize = 40;

fn runs_for(outcomes: &[Outcome]) -> f64 {
    outcomes
        .iter()
        .map(|it| 1.0 / (it.shared_with + 1) as f64)
        .sum()
}

fn not_passed(outcomes: &[Outcome]) -> Vec<&str> {
    let others = outcomes.iter().filter(|it| it.verdict != "pass");
    others.map(|it| it.name.as_str()).collect()
}

fn differences(bug: &str, selectors: &[&str]) -> Vec<String> {
    let summary = |report: Report| {
        let problems = BTreeSet::from_iter(report.problems.into_iter().map(|it| it.rule));
        let verdicts = report.scenarios.into_iter().map(|it| (it.name, it.verdict));
        (BTreeMap::from_iter(verdicts), problems)
    };
    let (shared, problems) = summary(report(bug, selectors.iter().copied()));
    let (alone, of_alone) = summary(report(
        bug,
        selectors.iter().copied().chain(["--no-sharing"]),
    ));
    let other = alone
        .iter()
        .filter(|(name, verdict)| shared.get(*name) != Some(verdict));
    let other = other.map(|(name, verdict)| {
        format!(
            "with {bug}, {name} is `{verdict}` alone, and {:?} shared",
            shared.get(name)
        )
    });
    let problems = (problems != of_alone)
        .then(|| format!("{bug} has {of_alone:?} alone, and {problems:?} shared"));
    other.chain(problems).collect()
}

fn agree_on_bugs(count: usize) {
    let cases = Vec::from_iter(
        [listed("variations"), listed("combinations")]
            .into_iter()
            .flatten(),
    );
    let sample = shuffled("bugs to share runs with", bugs())
        .into_iter()
        .take(count);
    check_all(sample, |(bug, _)| {
        let names = shuffled(
            &format!("cases for {bug}"),
            cases.iter().map(|it| &*it.name),
        );
        differences(&bug, &names[..CASES_FOR_A_BUG])
    });
}

#[test]
fn in_a_sample_sharing_changes_no_verdict() {
    agree_on_bugs(2);
}

#[test]
#[ignore = "`.ci/long sharing` runs it"]
fn sharing_changes_no_verdict_of_a_hundred_bugs() {
    agree_on_bugs(100);
}

#[test]
#[ignore = "`.ci/long sharing` runs it"]
fn the_correct_client_gets_the_same_verdicts_alone() {
    assert_none(differences(NO_BUG, &["all"]));
}

#[test]
fn a_failure_is_narrowed_to_its_case_whose_own_run_is_the_evidence() {
    let outcomes = run("needs-method-list", ["variations/server-metadata.*"]);
    let name = "variations/server-metadata.token-endpoint-auth-methods-supported.absent";
    assert_eq!(not_passed(&outcomes), [name]);
    let failed = outcomes.iter().find(|it| it.name == name).unwrap();
    assert_eq!(failed.shared_with, 0);
    assert!(runs_for(&outcomes) < outcomes.len() as f64);
}

#[test]
fn a_bug_that_shows_in_every_run_fails_each_case_and_splits_none() {
    let outcomes = run("readable-store", ["variations/*.look-alike"]);
    assert!(outcomes.iter().all(|it| it.verdict == "fail"));
    assert!(runs_for(&outcomes) < 3.0, "{}", runs_for(&outcomes));
}

#[test]
fn a_case_that_another_hides_is_tried_again_and_one_that_is_never_met_is_skipped() {
    let file = "step = [{ do = 'login' }, { do = 'logout' }]\nsummary = 'A reply is accepted'\ncase = [
        { name = 'hides', fault = [{ on.endpoint = 'as-metadata', patch.remove = ['revocation_endpoint'] }] },
        { name = 'hidden', fault = [{ on.endpoint = 'revoke', patch.headers.x = 'y' }] },
        { name = 'other', fault = [{ on.endpoint = 'token', patch.set.x = 1 }] },
        { name = 'never', fault = [{ on.endpoint = 'introspect', patch.set.x = 1 }] },
    ]";
    // In a run of so few, the first scenario is the survey's first trial, and so runs alone.
    let run = Workshop::new().write("own.toml", file).run(&[
        "healthy.toml",
        "own.toml",
        "--client",
        "reference",
    ]);
    run.assert(&["pass", "pass", "pass", "pass", "skip"], &[]);
    let shared_with = Vec::from_iter(run.scenarios().iter().map(|it| it["shared_with"].clone()));
    assert_eq!(shared_with, [0, 3, 0, 3, 0]);
}

#[test]
fn a_setting_under_which_a_bug_cannot_show_does_not_pass_the_others() {
    let singles = [
        "jwt",
        "same-refresh-token",
        "scopes",
        "tenant",
        "well-known",
    ];
    let names = singles.map(|name| format!("combinations/{name}"));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    assert_none(differences("keeps-old-refresh-token", &names));
}

#[test]
fn a_leak_that_one_setting_brings_fails_its_pairs_and_splits_none() {
    let outcomes = run(
        "prints-registration",
        ["combinations/dcr-public+jwt", "combinations/dcr-post+*"],
    );
    let pairs = outcomes.iter().filter(|it| it.name.contains("dcr-post+"));
    let pairs = Vec::from_iter(pairs.filter(|it| it.verdict != "skip"));
    assert!(pairs.len() > 20 && pairs.iter().all(|it| it.verdict == "fail"));
    assert!(pairs.iter().filter(|it| it.shared_with == 0).count() < pairs.len() / 3);
    let public = outcomes
        .iter()
        .find(|it| it.name.ends_with("/dcr-public+jwt"));
    assert_eq!(public.unwrap().verdict, "pass");
}

#[test]
fn a_missing_field_shares_no_run_with_another_edit_of_its_reply() {
    let outcomes = run(NO_BUG, ["variations/server-metadata.*"]);
    let lacks = |it: &&Outcome| it.name.ends_with(".absent") || it.name.ends_with(".null");
    let lacking = Vec::from_iter(outcomes.iter().filter(lacks));
    assert!(lacking.len() > 10 && lacking.iter().all(|it| it.shared_with == 0));
    assert!(outcomes.iter().any(|it| it.shared_with > 5));
}

#[test]
fn a_pair_is_skipped_if_one_of_its_settings_fails_and_that_is_reported_selected_or_not() {
    let (single, pair) = ("combinations/dcr-basic", "combinations/dcr-basic+jwt");
    for selectors in [&[single, pair][..], &[pair]] {
        let outcomes = run("refreshes-without-secret", selectors.iter().copied());
        let named = |name| outcomes.iter().find(|it| it.name == name).unwrap();
        assert_eq!(outcomes.len(), 2);
        assert_eq!(named(single).verdict, "fail");
        let reason = named(pair).reason.as_ref();
        assert!(reason.is_some_and(|why| why.contains(single)), "{reason:?}");
    }
}

#[test]
fn a_case_runs_though_it_builds_on_a_scenario_for_another_program_of_the_client() {
    let outcomes = run(NO_BUG, ["variations/tool.header.invalid"]);
    assert_eq!(not_passed(&outcomes), [""; 0]);
}

#[test]
fn a_case_with_another_grant_does_not_pass_those_that_need_the_user() {
    // A smaller selection shares no run.
    let cases = "scopes client-credentials deep-url deep-endpoints one-origin exact-scheme \
        dcr-basic dcr-public given-post given-basic registration-needs-name managed-registration \
        refresh-needs-id refresh-refuses-scope session-tied-to-token";
    let cases = Vec::from_iter(cases.split(' ').map(|name| format!("combinations/{name}")));
    let outcomes = run("invents-scopes", cases.iter().map(String::as_str));
    assert!(outcomes.iter().any(|outcome| outcome.shared_with > 0));
    assert_eq!(not_passed(&outcomes), ["combinations/scopes"]);
}
