//! No legal habit is taken for a bug, and none hides one.
//!
//! The gate runs a seeded slice. This runs the whole matrix, or with `HABIT=name` one row of it:
//!
//!     cargo test --workspace --test catalogue -- --ignored habits

use std::collections::{BTreeMap, BTreeSet};

use authstage_reference_client::{check_combination, habits};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;

use super::running::{Outcome, check_all, check_many, listed_scenarios, pick, run};
use super::table::{NO_BUG, Row, table};

const SEED: u64 = 1;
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

fn is_not_accused(most_scenarios: Option<usize>) {
    let (mut rng, listed) = (ChaCha8Rng::seed_from_u64(SEED), listed_scenarios());
    let names = || listed.iter().map(|it| &*it.name).collect();
    let jobs = habit_names()
        .into_iter()
        .map(|habit| (habit, pick(names(), most_scenarios, &mut rng)));
    check_all(Vec::from_iter(jobs), |(habit, scenarios)| {
        let outcomes = run(&habit, scenarios);
        let is_owner = |it: &Outcome| OWNERS.contains(&(&habit, &it.name));
        let accused = outcomes
            .iter()
            .filter(|it| matches!(&*it.verdict, "fail" | "error") && !is_owner(it));
        let mut complaints =
            Vec::from_iter(accused.map(|it| format!("with {habit}, {}", it.describe())));
        let passes = outcomes.iter().filter(|it| it.verdict == "pass").count();
        // A few scenarios may well all be skipped.
        if most_scenarios.is_none() && 2 * passes < outcomes.len() {
            complaints.push(format!(
                "with {habit}, only {passes} of {} pass",
                outcomes.len()
            ));
        }
        complaints
    });
}

/// What a habit makes of a bug: `inert`, or the other rule that catches it.
fn altered(client: &str) -> Option<&'static str> {
    let mut lines = ALTERED.lines().map(str::split_whitespace);
    lines.find_map(|mut words| words.next().filter(|it| *it == client).and(words.next()))
}

fn bugs_are_caught_or_the_gap_is_told(most_bugs: Option<usize>) {
    let (mut rng, table) = (ChaCha8Rng::seed_from_u64(SEED), table());
    let mut by_bug: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    let is_habit = |name: &str| habits().iter().any(|(habit, _)| habit == name);
    for row in table
        .rows
        .iter()
        .filter(|row| !row.is_note && row.client != NO_BUG)
    {
        if !row.client.split('+').any(is_habit) {
            by_bug.entry(row.client).or_default().push(row);
        }
    }
    let mut jobs = Vec::new();
    for habit in habit_names() {
        let clients = by_bug
            .iter()
            .map(|(bug, rows)| (format!("{habit}+{bug}"), rows));
        let possible = clients.filter(|(client, _)| {
            check_combination(client).is_ok() && altered(client) != Some("inert")
        });
        jobs.extend(pick(possible.collect(), most_bugs, &mut rng));
    }
    check_many(RUNS_AT_ONCE, jobs, |(client, rows)| {
        let outcomes = run(
            &client,
            BTreeSet::from_iter(rows.iter().map(|row| row.scenario)),
        );
        let of = |row: &Row| outcomes.iter().find(|it| it.name == row.scenario).unwrap();
        let is_told = |row: &&Row| {
            let not_checked = format!("{} was not checked", row.rule);
            of(row).verdict == "skip"
                || of(row)
                    .notes
                    .iter()
                    .any(|note| note.starts_with(&not_checked))
        };
        let mut findings = outcomes.iter().flat_map(|it| &it.findings);
        let is_caught_otherwise = findings.any(|it| Some(&*it.rule) == altered(&client));
        if is_caught_otherwise
            || rows.iter().any(|row| of(row).shows(row))
            || rows.iter().any(is_told)
        {
            return Vec::new();
        }
        vec![format!(
            "{client} is not caught by {}: {}",
            rows[0].rule,
            of(rows[0]).describe()
        )]
    });
}

#[test]
fn in_a_slice_no_habit_is_accused() {
    is_not_accused(Some(4));
}

/// The spec makes `resource` optional there.
#[test]
fn a_token_exchange_without_resource_only_warns() {
    let outcomes = run("exchanges-without-resource", ["grants/token-exchange"]);
    assert_eq!(outcomes[0].verdict, "warn", "{}", outcomes[0].describe());
}

#[test]
fn in_a_slice_no_habit_hides_a_bug() {
    bugs_are_caught_or_the_gap_is_told(Some(1));
}

#[test]
#[ignore = "it takes minutes"]
fn no_habit_is_accused() {
    is_not_accused(None);
}

#[test]
#[ignore = "it takes twenty-five minutes"]
fn no_habit_hides_a_bug() {
    bugs_are_caught_or_the_gap_is_told(None);
}
