//! A baseline that was written on one bug excuses that bug, and not a second one beside it.

use std::collections::{BTreeMap, BTreeSet};

use authstage_reference_client::{bugs, check_combination};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::SeedableRng;

use super::running::{check_all, pick, run_command};
use super::table::{Row, table};

const SEED: u64 = 1;

/// How many pairs are drawn from all the bugs, and how many from those that leak or crash. The
/// latter break the same few rules, which is the hard case.
const ANY_PAIRS: usize = 12;
const ALIKE_PAIRS: usize = 12;

#[test]
fn a_baseline_of_one_bug_fails_a_client_with_two() {
    let mut rows: BTreeMap<String, Vec<Row>> = BTreeMap::new();
    let all_bugs = BTreeSet::from_iter(bugs().into_iter().map(|(name, _)| name));
    for row in table().rows {
        if !row.is_note && all_bugs.contains(row.client) {
            rows.entry(row.client.into()).or_default().push(row);
        }
    }
    let pairs = (rows.keys()).flat_map(|known| rows.keys().map(move |new| (known, new)));
    let pairs = pairs.filter(|(known, new)| {
        known != new && check_combination(&format!("{known}+{new}")).is_ok()
    });
    let is_everywhere = |bug: &String| {
        let mut rules = rows[bug].iter().map(|row| row.rule);
        rules.any(authstage_report::is_judged_everywhere)
    };
    let (alike, others): (Vec<_>, Vec<_>) =
        pairs.partition(|(known, new)| is_everywhere(known) && is_everywhere(new));
    let mut rng = ChaCha8Rng::seed_from_u64(SEED);
    let mut chosen = pick(alike, Some(ALIKE_PAIRS), &mut rng);
    chosen.extend(pick(others, Some(ANY_PAIRS), &mut rng));

    check_all(chosen, |(known, new)| {
        let folder = tempfile::tempdir().unwrap();
        let scenarios = rows[known].iter().take(2).chain(&rows[new]);
        let scenarios = BTreeSet::from_iter(scenarios.map(|row| row.scenario));
        let gate = |bugs: &str, more: &[&str]| {
            let client = format!("--client=reference:{bugs}");
            let mut command = run_command(bugs, &[&client, "--strict", "--baseline=known.toml"]);
            let command = command.args(&scenarios).args(more).current_dir(&folder);
            command.output().unwrap().status.code().unwrap()
        };
        let written = gate(known, &["--update-baseline"]);
        // No baseline is written for a client that cannot log in or call at all.
        if written == 1 && !folder.path().join("known.toml").exists() {
            return Vec::new();
        }
        let codes = [
            written,
            gate(known, &[]),
            gate(&format!("{known}+{new}"), &[]),
        ];
        let complaint = format!("with {known} known and {new} new, the runs exit {codes:?}");
        Vec::from_iter((codes != [0, 0, 1]).then_some(complaint))
    });
}
