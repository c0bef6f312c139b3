//! Every bug that `all` calls an error fails `core`, on each shape of client that can have it.
//!
//! The gate checks that on the rows of every bug, and on a sample of the other shapes and
//! scenarios. `.ci/long core` checks all of it, or with `SHAPE=bridge` one shape.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use authstage_reference_client::bugs;

use super::running::{Outcome, Report, assert_none, check_all, listed, run_command, side_by_side};
use super::table::table;
use crate::sample::{Trial, complaints, shuffled, until_held};

const SHAPES: [&str; 4] = ["commands", "bridge", "one-shot", "web"];
/// For each error that it finds, the sample meets about one bug that is none, which costs a run of
/// all the scenarios outside `core`.
const SAMPLED_ERRORS: usize = 2;
/// Much of a run is spent waiting.
const RUNS_AT_ONCE: usize = 8;

static CORE: LazyLock<BTreeSet<String>> =
    LazyLock::new(|| listed("core").into_iter().map(|row| row.name).collect());

/// Complains if some of a client's outcomes are errors, and none of those is in `core`.
pub fn complaint(client: &str, outcomes: &[Outcome]) -> Option<String> {
    let mut failed = outcomes.iter().filter(|outcome| outcome.has_error());
    let first = failed.clone().next()?;
    (!failed.any(|outcome| CORE.contains(&outcome.name)))
        .then(|| format!("{client} fails no row in core: {}", first.describe()))
}

/// The first scenario of a selection that a client with this bug and shape fails.
fn first_failure(bug: &str, shape: &str, selection: &[&str]) -> Option<Outcome> {
    let client = match shape {
        "commands" => vec![format!("--client=reference:{bug}")],
        "one-shot" => vec![format!("--client=reference:one-shot+{bug}")],
        "web" => vec![format!("--client=reference-web:{bug}")],
        _ => vec![
            "--stdio={{scenario}} reference bridge".into(),
            format!("--env=AUTHSTAGE_REFERENCE_FAULT={bug}"),
            "--env=AUTHSTAGE_REFERENCE_ALLOW_HTTP=true".into(),
            "--env=AUTHSTAGE_REFERENCE_TIMEOUT=4".into(),
        ],
    };
    let mut command = run_command(bug, &["--fail-fast"]);
    let output = command.args(client).args(selection).output().unwrap();
    let report: Report = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{bug}: {}", String::from_utf8_lossy(&output.stderr)));
    let failure = (report.scenarios.into_iter()).find(|outcome| outcome.has_error());
    assert_eq!(output.status.code() == Some(1), failure.is_some(), "{bug}");
    failure
}

/// The cheapest proof comes first: most bugs fail the scenarios of their own rows.
fn fails_own_rows_in_core(bug: &str, shape: &str) -> bool {
    let rows = table().rows.into_iter().filter(|row| row.client == bug);
    let own = Vec::from_iter(
        rows.map(|row| row.scenario)
            .filter(|name| CORE.contains(*name)),
    );
    !own.is_empty() && first_failure(bug, shape, &own).is_some()
}

fn an_error_fails_core(bug: &str, shape: &str) -> Trial {
    if fails_own_rows_in_core(bug, shape) {
        return Trial::Held;
    }
    let Some(outside) = first_failure(bug, shape, &["all", "--exclude=core"]) else {
        return Trial::Untested;
    };
    match first_failure(bug, shape, &["core"]) {
        Some(_) => Trial::Held,
        None => Trial::Broken(format!(
            "as {shape}, {bug} passes core, but {}",
            outside.describe()
        )),
    }
}

fn bugs_in(shapes: &[&'static str]) -> Vec<(String, &'static str)> {
    let of_shape = |&shape| bugs().into_iter().map(move |(bug, _)| (bug, shape));
    shapes.iter().flat_map(of_shape).collect()
}

#[test]
fn the_gravest_bugs_fail_core() {
    let cases = [
        ("trusts-any-certificate", "one-shot"),
        ("opens-through-shell", "bridge"),
        ("drops-omitted-refresh-token", "web"),
        ("token-by-issuer", "commands"),
        ("never-stores", "bridge"),
    ];
    check_all(cases, |(bug, shape)| {
        let passes =
            !fails_own_rows_in_core(bug, shape) && first_failure(bug, shape, &["core"]).is_none();
        Vec::from_iter(passes.then(|| format!("as {shape}, {bug} passes core")))
    });
}

#[test]
fn core_has_every_check_of_state_and_iss() {
    let rules = [
        "consent/no-state",
        "consent/state-ignored",
        "discovery/iss-ignored",
    ];
    let rows = table().rows.into_iter();
    let rows = Vec::from_iter(rows.filter(|row| rules.contains(&row.rule)));
    assert!(rows.len() > rules.len());
    for row in rows {
        assert!(CORE.contains(row.scenario), "{}", row.scenario);
    }
}

#[test]
fn in_a_sample_no_error_gets_past_core() {
    let cases = shuffled("bugs and shapes", bugs_in(&SHAPES));
    let trials = (cases.iter()).map(|(bug, shape)| an_error_fails_core(bug, shape));
    assert_none(until_held(SAMPLED_ERRORS, trials));
}

#[test]
#[ignore = "`.ci/long core` runs it"]
fn on_no_shape_does_an_error_get_past_core() {
    let only = std::env::var("SHAPE").ok();
    let mut shapes = SHAPES.to_vec();
    shapes.retain(|shape| only.as_ref().is_none_or(|only| only == shape));
    assert!(!shapes.is_empty(), "no such shape: {only:?}");
    let trials = side_by_side(RUNS_AT_ONCE, bugs_in(&shapes), |(bug, shape)| {
        an_error_fails_core(&bug, shape)
    });
    assert_none(complaints("bugs and shapes", trials));
}
