//! Two unrelated bugs are never one problem, and most single bugs are.
//!
//! The gate draws a few pairs. `.ci/long problems` draws 200, and counts the problems of each bug.

use std::collections::BTreeSet;

use authstage_reference_client::check_combination;
use authstage_scenarios::model::{Action, Catalogue, ServerAction, StepKind, built_in_rule};

use super::pairs::{Catches, catches};
use super::running::{PARALLEL_RUNS, Report, assert_none, check_all, report, side_by_side};
use super::table::Row;
use crate::sample::{Trial, shuffled, until_held};

const SAMPLED_PAIRS: usize = 8;
const LONG_PAIRS: usize = 200;

/// Pairs of bugs that share no rule which names a bug. Bugs that do are one kind, and one problem.
fn unrelated_pairs(catches: &Catches) -> Vec<[&Row; 2]> {
    let names = |rows: &[Row]| {
        let rules = rows.iter().map(|row| row.rule);
        BTreeSet::from_iter(rules.filter(|rule| !built_in_rule(&(*rule).into()).unwrap().symptom))
    };
    let bugs = Vec::from_iter(catches.values().map(|rows| (&rows[0], names(rows))));
    let mut pairs = Vec::new();
    for (index, (one, its_names)) in bugs.iter().enumerate() {
        let others = bugs[..index].iter();
        let unrelated = others.filter(|(_, names)| names.is_disjoint(its_names));
        pairs.extend(unrelated.map(|(other, _)| [*one, *other]));
    }
    shuffled("unrelated pairs", pairs)
}

fn shows(report: &Report, row: &Row) -> bool {
    (report.scenarios.iter()).any(|outcome| outcome.name == row.scenario && outcome.shows(row))
}

fn stay_apart(rows: [&Row; 2]) -> Trial {
    let both = format!("{}+{}", rows[0].client, rows[1].client);
    if check_combination(&both).is_err() {
        return Trial::Untested;
    }
    let together = report(&both, BTreeSet::from_iter(rows.map(|row| row.scenario)));
    // One bug can keep the other from acting.
    if !rows.iter().all(|row| shows(&together, row)) {
        return Trial::Untested;
    }
    let [one, other] = rows.map(|row| {
        let problems = together.problems.iter().enumerate();
        BTreeSet::from_iter(
            problems.filter_map(|(index, problem)| problem.has(row).then_some(index)),
        )
    });
    if one.union(&other).count() > 1 {
        return Trial::Held;
    }
    // A bug that breaks the other's row by itself is rightly named for both.
    let breaks = |bug: &Row, row: &Row| shows(&report(bug.client, [row.scenario]), row);
    match breaks(rows[0], rows[1]) || breaks(rows[1], rows[0]) {
        true => Trial::Untested,
        false => Trial::Broken(format!("{both} are one problem: {:?}", together.problems)),
    }
}

#[test]
fn in_a_sample_no_two_unrelated_bugs_are_one_problem() {
    let catches = catches();
    let pairs = unrelated_pairs(&catches)
        .into_iter()
        .take(10 * SAMPLED_PAIRS);
    assert_none(until_held(SAMPLED_PAIRS, pairs.map(stay_apart)));
}

#[test]
#[ignore = "`.ci/long problems` runs it"]
fn no_two_unrelated_bugs_are_one_problem() {
    let catches = catches();
    let pairs = unrelated_pairs(&catches);
    let batches = pairs.chunks(LONG_PAIRS / 4).take(12);
    let trials = batches.flat_map(|pairs| side_by_side(PARALLEL_RUNS, pairs.to_vec(), stay_apart));
    assert_none(until_held(LONG_PAIRS, trials));
}

/// A bug that is split costs only a line, so this guards against a slide and no more.
#[test]
#[ignore = "`.ci/long problems` runs it"]
fn most_bugs_are_one_problem_over_the_scenarios_that_catch_them() {
    let counts = side_by_side(PARALLEL_RUNS, catches(), |(bug, rows)| {
        let scenarios = BTreeSet::from_iter(rows.iter().map(|row| row.scenario));
        report(bug, scenarios).problems.len()
    });
    let single = counts.iter().filter(|count| **count == 1).count();
    eprintln!("{single} of {} bugs give exactly one problem", counts.len());
    assert!(3 * single >= 2 * counts.len());
}

#[test]
fn problems_are_ranked_by_level_and_then_by_harm() {
    let cases: [(&str, &[&str], [&str; 2]); 3] = [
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
        (
            "prints-error-body+outage-ends-login",
            &["leaks/echo-in-4*-body", "refresh/server-503"],
            ["refresh/tokens-dropped", "leak/stderr"],
        ),
    ];
    check_all(cases, |(client, selectors, wanted)| {
        let problems = report(client, selectors.iter().copied()).problems;
        let rules = Vec::from_iter(problems.iter().map(|problem| &problem.rule));
        Vec::from_iter((rules != wanted).then(|| format!("{client} gives {rules:?}")))
    });
}

/// A step that fails after two changes cannot show which of them the client did not survive.
#[test]
fn a_step_whose_rule_names_a_bug_follows_at_most_one_new_change() {
    let catalogue = Catalogue::built_in();
    for loaded in catalogue
        .entries()
        .iter()
        .map(|entry| entry.load().unwrap())
    {
        let (mut survived, mut new) = (BTreeSet::new(), BTreeSet::new());
        for step in &loaded.scenario.steps {
            match &step.action {
                Action::Run(_, terms) if step.kind().reaches_stage() => {
                    let mut rules = terms.goal.rules().into_iter();
                    let names_bug = rules.any(|id| !loaded.scenario.rule(id).unwrap().symptom);
                    assert!(!names_bug || new.len() <= 1, "{}: {new:?}", loaded.name);
                    if terms.goal.is_success() {
                        survived.append(&mut new);
                    }
                }
                // These only make the client meet another change, or undo one.
                Action::Server(ServerAction::ProvokeRefresh | ServerAction::WaitForExpiry)
                | Action::Restart
                | Action::RepairStore
                | Action::Wait { .. } => {}
                Action::Run(..) if step.kind() != StepKind::Logout => {}
                _ => {
                    let change = step.kind().to_string();
                    new.extend(Some(change).filter(|change| !survived.contains(change)));
                }
            }
        }
    }
}
