//! Holds the catalogue to its word: the reference client passes all of it, and every scenario
//! catches one of that client's bugs by each rule that it names. `tests/catalogue/catches.txt` says which.

mod core;
mod habits;
mod pairs;
mod problems;
mod protocol;
mod running;
mod sharing;
mod table;

use std::collections::{BTreeMap, BTreeSet};

use authstage_reference_client::bugs;
use authstage_scenarios::model::rule_book;

use crate::sample::shuffled;
use running::{Listed, Outcome, assert_none, check_all, listed, listed_scenarios, report, run};
use table::{NO_BUG, Row, Table, table};

/// A little under the real number, so that passes cannot turn into skips unnoticed.
const ONE_SHOT_PASSES: usize = 900;
/// How many scenarios the gate tries on each bug that needs a combination.
const SAMPLED_SCENARIOS: usize = 10;

const GENERATED: [&str; 3] = ["combinations", "errors", "variations"];

fn is_generated(name: &str) -> bool {
    (name.split_once('/')).is_some_and(|(suite, _)| GENERATED.contains(&suite))
}

fn not_passed<'a>(client: &str, outcomes: impl IntoIterator<Item = &'a Outcome>) -> Vec<String> {
    let others = outcomes
        .into_iter()
        .filter(|outcome| outcome.verdict != "pass");
    others
        .map(|outcome| format!("with {client}, {}", outcome.describe()))
        .collect()
}

fn with_observed(client: &str, outcomes: &[Outcome]) -> Vec<String> {
    let others = outcomes
        .iter()
        .filter(|outcome| !outcome.observed.is_empty());
    others
        .map(|outcome| format!("with {client}, {}", outcome.describe()))
        .collect()
}

#[test]
fn the_reference_client_passes_everything() {
    // `attaching::keyrings` takes the variant that has a keyring through these.
    let correct = run(NO_BUG, ["all", "--exclude=storage/keyring-*"]);
    assert_none(not_passed(NO_BUG, &correct));
    assert_none(with_observed(NO_BUG, &correct));
    // A note that it gets anyway says nothing about a bug.
    let noted = BTreeSet::from_iter(correct.iter().flat_map(|outcome| {
        let findings = outcome.findings.iter();
        findings.map(|finding| (&*outcome.name, &*finding.rule))
    }));
    let rows = table().rows.into_iter().filter(|row| row.client == NO_BUG);
    assert_eq!(noted, rows.map(|row| (row.scenario, row.rule)).collect());

    // This check would otherwise have to run everything again, to learn which scenarios refresh.
    none_catches_a_bug_that_needs_a_combination(&correct, SAMPLED_SCENARIOS);
}

#[test]
fn as_a_one_shot_it_gets_only_passes_and_skips() {
    check_all(["one-shot"], |client| {
        let mut judged = run(client, ["all"]);
        judged.retain(|outcome| outcome.verdict != "skip");
        let mut complaints = not_passed(client, &judged);
        let passes = judged.len() - complaints.len();
        complaints.extend(with_observed(client, &judged));
        if passes < ONE_SHOT_PASSES {
            complaints.push(format!(
                "only {passes} passes, of at least {ONE_SHOT_PASSES}"
            ));
        }
        complaints
    });
}

#[test]
fn every_scenario_rule_pair_and_bug_has_a_row() {
    let Table {
        rows,
        only_in_combination,
    } = table();
    let mut missing = Vec::new();
    let mut demand = |what: String, fits: &dyn Fn(&Row) -> bool| {
        if !rows.iter().any(fits) {
            missing.push(what);
        }
    };
    // The cases of a generated suite differ only in their data, so each of its rules needs a row.
    let mut written = listed_scenarios();
    written.retain(|listed| !is_generated(&listed.name));
    for suite in GENERATED {
        for rule in listed(suite).into_iter().flat_map(|case| case.rules) {
            demand(format!("{suite} with {rule}"), &|row| {
                row.scenario.starts_with(suite) && row.rule == rule
            });
        }
    }
    for Listed { name, rules, .. } in written {
        demand(format!("a catch by {name}"), &|row| {
            row.scenario == name && !row.is_note && !row.is_observed
        });
        for rule in rules {
            demand(format!("{name} with {rule}"), &|row| {
                row.scenario == name && row.rule == rule
            });
        }
    }
    for (rule, _) in rule_book() {
        demand(format!("rule {rule}"), &|row| row.rule == rule.as_str());
    }
    for (bug, _) in bugs() {
        if !only_in_combination.contains(&&*bug) {
            demand(format!("bug {bug}"), &|row| row.client == bug);
        }
    }
    for topic in [
        "consent/",
        "refresh/",
        "retry/",
        "leak/",
        "transport/",
        "hostile/",
    ] {
        demand(
            format!("a one-shot client caught by a {topic} rule"),
            &|row| row.client.starts_with("one-shot+") && row.rule.starts_with(topic),
        );
    }
    missing.sort();
    missing.dedup();
    assert!(
        missing.is_empty(),
        "in no row of tests/catalogue/catches.txt:\n{}",
        missing.join("\n")
    );
}

#[test]
fn every_row_shows_its_bug_by_its_rule() {
    let mut by_client: BTreeMap<&str, Vec<Row>> = BTreeMap::new();
    for row in table().rows {
        by_client.entry(row.client).or_default().push(row);
    }
    check_all(by_client, |(client, rows)| {
        let report = report(
            client,
            BTreeSet::from_iter(rows.iter().map(|row| row.scenario)),
        );
        let outcomes = &report.scenarios;
        let complaint = |row: &Row| {
            let Row { scenario, rule, .. } = row;
            let outcome = outcomes.iter().find(|outcome| outcome.name == *scenario);
            let outcome = outcome.unwrap_or_else(|| panic!("`{scenario}` is not one scenario"));
            let verb = if row.is_note { "noted" } else { "caught" };
            (!outcome.shows(row)).then(|| {
                format!(
                    "{client} should be {verb} by {rule}, but {}",
                    outcome.describe()
                )
            })
        };
        let complaints = rows.iter().filter_map(complaint);
        complaints
            .chain(core::complaint(client, outcomes))
            .collect()
    });
}

/// Each of these bugs acts in the scenarios beside it, which are about something else.
#[test]
fn a_bug_leaves_unrelated_scenarios_green() {
    let cases: [(&str, &[&str]); 5] = [
        (
            "no-state",
            &[
                "native-mode",
                "refresh/server-503",
                "storage/[!k]*",
                "storage/killed-*",
            ],
        ),
        (
            "no-resource-on-refresh",
            &["acceptance", "refresh/many-rotations"],
        ),
        (
            "no-file-lock",
            &[
                "native-mode",
                "refresh/parallel-calls",
                "refresh/sibling-rotated",
            ],
        ),
        ("no-revocation", &["native-lifecycle", "disconnect"]),
        (
            "outage-ends-login",
            &[
                "retry/server-500",
                "refresh/invalid-grant",
                "refresh/two-processes",
            ],
        ),
    ];
    check_all(cases, |(bug, selectors)| {
        let client = bug;
        not_passed(client, &run(client, selectors.iter().copied()))
    });
}

#[test]
#[ignore = "`.ci/long explore` runs it"]
fn no_scenario_catches_a_bug_that_needs_a_combination() {
    none_catches_a_bug_that_needs_a_combination(&run(NO_BUG, ["all"]), usize::MAX);
}

fn none_catches_a_bug_that_needs_a_combination(correct: &[Outcome], most_scenarios: usize) {
    let bugs = table().only_in_combination;
    assert!(bugs.len() >= 2);
    // They change only what follows a refresh, so no other scenario could tell.
    let refreshes = |outcome: &&Outcome| {
        outcome
            .trace
            .to_string()
            .contains("grant_type=refresh_token")
    };
    check_all(bugs, |bug| {
        let names = Vec::from_iter(
            correct
                .iter()
                .filter(refreshes)
                .map(|outcome| &*outcome.name),
        );
        assert!(names.contains(&"refresh/server-503"));
        let names = shuffled(&format!("scenarios for {bug}"), names);
        not_passed(bug, &run(bug, names.into_iter().take(most_scenarios)))
    });
}
