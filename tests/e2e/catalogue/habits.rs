//! No legal habit is taken for a bug, and none hides one.
//!
//! The gate runs a sample. `.ci/long habits` runs the whole matrix, or with `HABIT=name` one habit.

use std::collections::{BTreeMap, BTreeSet};

use authstage_reference_client::{check_combination, habits};

use super::running::{Outcome, assert_none, check_all, listed_scenarios, run, side_by_side};
use super::table::{NO_BUG, Row, table};
use crate::sample::{Trial, complaints, shuffled, until_held};

/// How many scenarios each habit must pass in the sample.
const SAMPLED_PASSES: usize = 3;
/// Much of a slow client's run is spent waiting.
const RUNS_AT_ONCE: usize = 24;
const ALTERED: &str = include_str!("../../catalogue/altered.txt");
/// A habit that is itself judged, and where.
const OWNERS: [(&str, &str); 1] = [("clock-refresh", "retry/refresh-on-401")];

fn habit_names() -> Vec<String> {
    let only = std::env::var("HABIT").ok();
    let names = habits().into_iter().map(|(name, _)| name);
    let names = Vec::from_iter(names.filter(|name| only.as_ref().is_none_or(|only| only == name)));
    assert!(!names.is_empty(), "no such habit: {only:?}");
    names
}

fn is_not_accused(habit: &str, outcome: &Outcome) -> Trial {
    let is_owner = OWNERS.contains(&(habit, &outcome.name));
    match &*outcome.verdict {
        _ if !outcome.observed.is_empty() && !is_owner => {
            Trial::Broken(format!("with {habit}, {}", outcome.describe()))
        }
        "pass" => Trial::Held,
        "fail" | "error" if !is_owner => {
            Trial::Broken(format!("with {habit}, {}", outcome.describe()))
        }
        _ => Trial::Untested,
    }
}

/// What a habit makes of a bug: `inert`, or the other rule that catches it.
fn altered(client: &str) -> Option<&'static str> {
    let mut lines = ALTERED.lines().map(str::split_whitespace);
    lines.find_map(|mut words| words.next().filter(|it| *it == client).and(words.next()))
}

/// The habit with each bug that can act beside it, and the rows that catch that bug.
fn buggy_clients(habit: &str) -> BTreeMap<String, Vec<Row>> {
    let habits = habits();
    let is_habit = |name: &str| habits.iter().any(|(habit, _)| habit == name);
    let mut clients: BTreeMap<String, Vec<Row>> = BTreeMap::new();
    for row in table().rows {
        if !row.is_note && row.client != NO_BUG && !row.client.split('+').any(is_habit) {
            let client = format!("{habit}+{}", row.client);
            clients.entry(client).or_default().push(row);
        }
    }
    clients
        .retain(|client, _| check_combination(client).is_ok() && altered(client) != Some("inert"));
    clients
}

/// A run that skips the scenario, or says that it did not check the rule, hides nothing. It has
/// not caught the bug either.
fn is_caught(client: &str, rows: &[Row]) -> Trial {
    let outcomes = run(
        client,
        BTreeSet::from_iter(rows.iter().map(|row| row.scenario)),
    );
    let of = |row: &Row| {
        let mut outcomes = outcomes.iter();
        outcomes
            .find(|outcome| outcome.name == row.scenario)
            .unwrap()
    };
    let tells_of_gap = |row: &Row| {
        let not_checked = format!("{} was not checked", row.rule);
        let mut notes = of(row).notes.iter();
        of(row).verdict == "skip" || notes.any(|note| note.starts_with(&not_checked))
    };
    let mut findings = outcomes.iter().flat_map(|outcome| &outcome.findings);
    let is_caught_otherwise = findings.any(|finding| Some(&*finding.rule) == altered(client));
    if is_caught_otherwise || rows.iter().any(|row| of(row).shows(row)) {
        Trial::Held
    } else if rows.iter().any(tells_of_gap) {
        Trial::Untested
    } else {
        Trial::Broken(format!(
            "{client} is not caught by {}: {}",
            rows[0].rule,
            of(&rows[0]).describe()
        ))
    }
}

#[test]
fn in_a_sample_no_habit_is_accused() {
    let listed = listed_scenarios();
    check_all(habit_names(), |habit| {
        let names = listed.iter().map(|scenario| &*scenario.name);
        let names = shuffled(&format!("scenarios for {habit}"), names);
        let trials = names.chunks(SAMPLED_PASSES).flat_map(|names| {
            let outcomes = run(&habit, names.iter().copied());
            let mut trials = Vec::from_iter(
                outcomes
                    .iter()
                    .map(|outcome| is_not_accused(&habit, outcome)),
            );
            // An accusation counts even if the same run has enough passes.
            trials.sort_by_key(|trial| *trial == Trial::Held);
            trials
        });
        until_held(SAMPLED_PASSES, trials)
    });
}

/// The spec makes `resource` optional there.
#[test]
fn a_token_exchange_without_resource_only_warns() {
    let outcomes = run("exchanges-without-resource", ["grants/token-exchange"]);
    assert_eq!(outcomes[0].verdict, "warn", "{}", outcomes[0].describe());
}

/// No layout of the servers gets this client a token, but one gets it as far as its bug.
#[test]
fn a_habit_of_discovery_hides_no_bug_that_ends_the_login() {
    let client = "only-2025-03-26+hangs-without-url";
    let rows = &buggy_clients("only-2025-03-26")[client];
    assert_eq!(is_caught(client, rows), Trial::Held);
}

#[test]
fn in_a_sample_no_habit_hides_a_bug() {
    check_all(habit_names(), |habit| {
        let clients = shuffled(&format!("bugs for {habit}"), buggy_clients(&habit));
        until_held(
            1,
            (clients.iter()).map(|(client, rows)| is_caught(client, rows)),
        )
    });
}

#[test]
#[ignore = "`.ci/long habits` runs it"]
fn no_habit_is_accused() {
    check_all(habit_names(), |habit| {
        let outcomes = run(&habit, ["all"]);
        let trials = Vec::from_iter(
            outcomes
                .iter()
                .map(|outcome| is_not_accused(&habit, outcome)),
        );
        let passes = trials.iter().filter(|trial| **trial == Trial::Held).count();
        let mut complaints = complaints(&habit, trials);
        if 2 * passes < outcomes.len() {
            complaints.push(format!(
                "with {habit}, only {passes} of {} pass",
                outcomes.len()
            ));
        }
        complaints
    });
}

#[test]
#[ignore = "`.ci/long habits` runs it"]
fn no_habit_hides_a_bug() {
    let of_habit = |habit: &String| {
        let trials = side_by_side(RUNS_AT_ONCE, buggy_clients(habit), |(client, rows)| {
            is_caught(&client, &rows)
        });
        complaints(habit, trials)
    };
    assert_none(habit_names().iter().flat_map(of_habit).collect());
}
