//! A baseline that was written on one bug excuses that bug, and not a second one beside it.
//!
//! There are some 80,000 pairs. The gate draws a few, and `.ci/long pairs` some hundreds.

use std::collections::{BTreeMap, BTreeSet};

use authstage_reference_client::bugs;

use super::running::{
    Finding, Outcome, PARALLEL_RUNS, Report, assert_none, check_all, run, run_command, side_by_side,
};
use super::table::{Row, table};
use crate::sample::{Trial, complaints, shuffled, until_held};

/// How many pairs of each kind are tried.
const SAMPLED_PAIRS: usize = 4;
const LONG_PAIRS: usize = 200;

/// The rows that catch each bug.
pub type Catches = BTreeMap<&'static str, Vec<Row>>;
/// The bug that the baseline knows, and the new one.
type Pair = (&'static str, &'static str);

pub fn catches() -> Catches {
    let all_bugs = BTreeSet::from_iter(bugs().into_iter().map(|(name, _)| name));
    let mut catches = Catches::new();
    for row in table().rows {
        if !row.is_note && all_bugs.contains(row.client) {
            catches.entry(row.client).or_default().push(row);
        }
    }
    catches
}

/// The pairs in which both bugs leak or crash, and the other pairs. The former break the same few
/// rules, which is the hard case.
fn pairs_by_kind(catches: &Catches) -> [(&'static str, Vec<Pair>); 2] {
    let bugs = || catches.keys().copied();
    let pairs = bugs().flat_map(|known| bugs().map(move |new| (known, new)));
    let is_everywhere = |bug: &str| {
        let mut rules = catches[bug].iter().map(|row| row.rule);
        rules.any(authstage_report::is_judged_everywhere)
    };
    let (alike, others): (Vec<_>, Vec<_>) = pairs
        .filter(|(known, new)| known != new)
        .partition(|(known, new)| is_everywhere(known) && is_everywhere(new));
    [("alike pairs", alike), ("other pairs", others)]
        .map(|(kind, pairs)| (kind, shuffled(kind, pairs)))
}

/// Whether a run with both bugs shows this row of the new bug in a way that the known bug does not.
/// It may not: one bug can keep the other from acting, and two can leak to the same place.
fn stands_apart(row: &Row, known: &[Outcome], both: &[Outcome]) -> bool {
    let is_of_row = |outcome: &&Outcome| outcome.name == row.scenario;
    let (before, after) = (known.iter().find(is_of_row), both.iter().find(is_of_row));
    let (before, after) = (before.unwrap(), after.unwrap());
    let known_findings = || known.iter().flat_map(|outcome| &outcome.findings);
    let is_race = |finding: &Finding| finding.fingerprint["race"].is_string();
    let is_new = |finding: &Finding| match finding.fingerprint["place"].as_str() {
        Some(place) => !known_findings().any(|known| known.fingerprint["place"] == place),
        // What is found in passing is one bug in every scenario, unless the mistakes differ.
        None if row.is_observed => !known.iter().flat_map(Outcome::all_findings).any(|known| {
            known.rule == finding.rule
                && known.fingerprint["mistake"] == finding.fingerprint["mistake"]
        }),
        None => before.verdict == "pass" || finding.rule.starts_with("leak/"),
    };
    let mut findings = after.all_findings();
    // An entry for a race holds in every scenario, and for every rule that the race breaks.
    let races_again = known_findings().any(is_race) && findings.clone().any(is_race);
    after.shows(row)
        && !races_again
        && findings.any(|finding| finding.rule == row.rule && is_new(finding))
}

fn fails_with_both((known, new): Pair, catches: &Catches) -> Trial {
    let both = format!("{known}+{new}");
    let folder = tempfile::tempdir().unwrap();
    let scenarios = catches[known].iter().take(2).chain(&catches[new]);
    let scenarios = BTreeSet::from_iter(scenarios.map(|row| row.scenario));
    let gate = |bugs: &str, more: &[&str]| {
        let client = format!("--client=reference:{bugs}");
        let options = [&client, "--strict", "--keep-going", "--baseline=known.toml"];
        let mut command = run_command(bugs, &options);
        let command = command.args(&scenarios).args(more).current_dir(&folder);
        command.output().unwrap()
    };
    let written = gate(known, &["--update-baseline"]);
    // No baseline is written for a client that cannot log in or call at all.
    if written.status.code() == Some(1) && !folder.path().join("known.toml").exists() {
        return Trial::Untested;
    }
    let runs = [written, gate(known, &[]), gate(&both, &[])];
    let new_bug_shows = || {
        let [with_known, with_both] = [&runs[1], &runs[2]].map(|run| {
            serde_json::from_slice::<Report>(&run.stdout)
                .unwrap()
                .scenarios
        });
        (catches[new].iter()).any(|row| stands_apart(row, &with_known, &with_both))
    };
    match runs.each_ref().map(|run| run.status.code().unwrap()) {
        [0, 0, 1] => Trial::Held,
        [0, 0, 0] if !new_bug_shows() => Trial::Untested,
        codes => Trial::Broken(format!(
            "with {known} known and {new} new, the runs exit {codes:?}"
        )),
    }
}

#[test]
fn in_a_sample_a_baseline_of_one_bug_fails_a_client_with_two() {
    let catches = catches();
    check_all(pairs_by_kind(&catches), |(_, pairs)| {
        // The limit ends the search if baselines have come to excuse everything.
        let pairs = pairs.into_iter().take(10 * SAMPLED_PAIRS);
        until_held(
            SAMPLED_PAIRS,
            pairs.map(|pair| fails_with_both(pair, &catches)),
        )
    });
}

/// An entry for what is found in passing holds in every scenario, so it is the likeliest to excuse
/// too much, and a sample would seldom draw the few pairs in which it does.
#[test]
#[ignore = "`.ci/long pairs` runs it"]
fn no_baseline_excuses_a_bug_that_is_only_found_in_passing() {
    let catches = catches();
    let in_passing = (catches.values()).filter(|rows| rows.iter().all(|row| row.is_observed));
    let in_passing = Vec::from_iter(in_passing.map(|rows| &rows[0]));
    let rivals_of = |(known, rows): (&&'static str, &Vec<Row>)| {
        let scenarios = rows.iter().take(2).chain(in_passing.iter().copied());
        let outcomes = run(known, scenarios.map(|row| row.scenario));
        let findings = || outcomes.iter().flat_map(Outcome::all_findings);
        let alike = (in_passing.iter())
            .filter(|new| new.client != *known && findings().any(|it| it.rule == new.rule));
        Vec::from_iter(alike.map(|new| (*known, new.client)))
    };
    let pairs = side_by_side(PARALLEL_RUNS, &catches, rivals_of).concat();
    let trials = side_by_side(PARALLEL_RUNS, pairs, |pair| fails_with_both(pair, &catches));
    assert_none(complaints("pairs that break one rule", trials));
}

#[test]
#[ignore = "`.ci/long pairs` runs it"]
fn a_baseline_of_one_bug_fails_a_client_with_two() {
    let catches = catches();
    let of_kind = |(kind, pairs): (&str, Vec<Pair>)| {
        let pairs = pairs.into_iter().take(LONG_PAIRS);
        let check = |pair| fails_with_both(pair, &catches);
        complaints(kind, side_by_side(PARALLEL_RUNS, pairs, check))
    };
    assert_none(pairs_by_kind(&catches).map(of_kind).concat());
}
