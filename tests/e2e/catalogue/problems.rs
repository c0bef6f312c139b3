//! One bug is one problem, under a rule that names it.
//!
//! The gate checks that on the scenarios of each bug's rows, and for a sample of the bugs on their
//! whole suites. `.ci/long problems` checks the whole suites of every bug.

use std::collections::{BTreeMap, BTreeSet};

use authstage_judge::is_only_symptom;
use authstage_reference_client::bugs;
use authstage_report::{FAMILIES, HARMS, IMPLIED};
use authstage_scenarios::model::rule_book;

use super::running::{Report, check_all, listed_scenarios, report};
use super::table::{Row, table};
use crate::sample::shuffled;

const SAMPLED_BUGS: usize = 1;
/// Each line is a bug that does not give just one problem, and why.
const OTHERS: &str = include_str!("../../catalogue/several.txt");

fn others() -> BTreeSet<&'static str> {
    let lines = OTHERS.lines().filter(|line| !line.starts_with('#'));
    lines
        .filter_map(|line| line.split_whitespace().next())
        .collect()
}

fn is_bug(client: &str) -> bool {
    bugs().iter().any(|(name, _)| name == client)
}

/// A rule of a row names the bug, unless it is only a symptom. Two rules can be either.
fn is_one_problem(rows: &[Row], report: &Report) -> bool {
    let names_bug = |rule: &str| {
        !is_only_symptom(&rule.into())
            || rows.iter().all(|row| row.rule == rule)
            || matches!(rule, "retry/no-refresh" | "retry/no-resend")
    };
    matches!(&report.problems[..], [only] if names_bug(&only.rule) && rows.iter().any(|row| row.rule == only.rule))
}

pub fn complaint(client: &str, rows: &[Row], report: &Report) -> Option<String> {
    // A released bug that the specs have turned out to allow is only noted.
    let is_caught = rows.iter().any(|row| !row.is_note);
    (is_caught && is_bug(client) && !others().contains(client) && !is_one_problem(rows, report))
        .then(|| {
            format!(
                "{client} is not one problem that names it: {:?}",
                report.problems
            )
        })
}

#[test]
fn at_most_a_tenth_of_the_bugs_are_excepted() {
    let others = others();
    assert!(others.iter().all(|bug| is_bug(bug)), "{others:?}");
    assert!(10 * others.len() <= bugs().len());
}

#[test]
fn the_rules_that_reports_rank_and_join_exist() {
    let implied = IMPLIED
        .iter()
        .flat_map(|(lead, rest)| rest.iter().chain([lead]));
    let ranked = HARMS
        .iter()
        .flat_map(|(_, rules)| *rules)
        .filter(|it| !it.ends_with('/'));
    for rule in FAMILIES
        .iter()
        .copied()
        .flatten()
        .chain(implied)
        .chain(ranked)
    {
        assert!(rule_book().contains_key(&(*rule).into()), "{rule}");
    }
}

#[test]
fn two_unrelated_bugs_are_two_problems_with_the_leak_first() {
    let cases: [(&str, &[&str], [&str; 2]); 2] = [
        (
            "readable-store+no-offline-access",
            &["providers/google-*", "native-lifecycle"],
            ["leak/readable-store", "refresh/not-asked-for"],
        ),
        (
            "registers-for-refresh+no-offline-access",
            &["refresh/bound-to-client", "providers/google-refresh"],
            ["refresh/other-client", "refresh/not-asked-for"],
        ),
    ];
    check_all(cases, |(client, selectors, wanted)| {
        let problems = report(client, selectors.iter().copied()).problems;
        let rules = Vec::from_iter(problems.iter().map(|it| &it.rule));
        Vec::from_iter((rules != wanted).then(|| format!("{client} gives {rules:?}")))
    });
}

fn is_one_problem_over_whole_suites(most_bugs: usize) {
    let listed = listed_scenarios();
    let mut by_bug: BTreeMap<&str, Vec<Row>> = BTreeMap::new();
    for row in table().rows.into_iter().filter(|row| is_bug(row.client)) {
        by_bug.entry(row.client).or_default().push(row);
    }
    let bugs = shuffled("bugs", by_bug).into_iter().take(most_bugs);
    check_all(bugs, |(bug, rows)| {
        let touched = listed
            .iter()
            .filter(|it| rows.iter().any(|row| row.scenario == it.name));
        let report = report(bug, BTreeSet::from_iter(touched.map(|it| &*it.suites[0])));
        let is_listed_in_vain = others().contains(bug) && is_one_problem(&rows, &report);
        let stale =
            is_listed_in_vain.then(|| format!("{bug} is one problem, so take it off the list"));
        Vec::from_iter(complaint(bug, &rows, &report).or(stale))
    });
}

#[test]
fn in_a_sample_each_bug_is_one_problem_over_its_whole_suites() {
    is_one_problem_over_whole_suites(SAMPLED_BUGS);
}

#[test]
#[ignore = "`.ci/long problems` runs it"]
fn over_its_whole_suites_each_bug_is_one_problem() {
    is_one_problem_over_whole_suites(usize::MAX);
}
