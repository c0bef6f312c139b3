use authstage_report::Verdict::{Error, Fail, Pass, Skip, Warn};
use authstage_report::*;

use crate::sample::{self, run_of, scenario};

#[test]
fn exit_codes() {
    let code = |verdicts: &[Verdict], strict| {
        run_of(
            verdicts
                .iter()
                .map(|verdict| scenario("a", *verdict))
                .collect(),
        )
        .exit_code(strict)
    };
    assert_eq!(code(&[Pass, Warn, Skip], false), 0);
    assert_eq!(code(&[Pass, Warn], true), 1);
    assert_eq!(code(&[Pass, Fail], false), 1);
    assert_eq!(code(&[Fail, Error], false), 3);
    assert_eq!(code(&[Skip], false), 4);
    assert_eq!(code(&[], false), 4);

    let mut unexplained = scenario("a", Fail);
    unexplained.findings.clear();
    assert_eq!(run_of(vec![unexplained]).exit_code(false), 1);
}

#[test]
fn results_survive_a_round_trip() {
    for runs in [vec![sample::run()], vec![sample::run(), sample::run()]] {
        assert_eq!(read_results(&sample::json(&runs)).unwrap(), runs);
    }
}

/// The file was written by the first release. Never write it again.
#[test]
fn old_results_still_open() {
    let [old] = &read_results(include_str!("schema-1.json")).unwrap()[..] else {
        panic!()
    };
    assert_eq!(old.tally(), sample::run().tally());
    assert_eq!(old.scenarios[1].trace.exchanges().count(), 3);

    let least = r#"{"schema": 1, "seed": 7, "client": "acme", "from_a_later_release": true,
        "scenarios": [{"name": "a", "verdict": "fail", "duration_ms": 412, "reason": null,
        "findings": [{"rule": "r", "level": "error", "basis": "spec", "message": "m"}]}]}"#;
    assert_eq!(read_results(least).unwrap()[0].exit_code(false), 1);
}

#[test]
fn other_files_are_refused() {
    let error = |json: &str| read_results(json).unwrap_err().to_string();
    assert!(error(r#"{"schema": 2}"#).contains("schema 2"));
    assert!(error(r#"{"schema": 1}"#).contains("missing field `scenarios`"));
    assert!(error(r#"{"schema": 1, "runs": []}"#).contains("no run"));
    assert!(error(r#"{"name": "a package"}"#).contains("missing field `schema`"));
    assert!(error("").contains("--format json"));
}

#[test]
fn shards_share_everything_out_once() {
    let pick = |shard: &str| shard.parse::<Shard>().unwrap().pick((0..7).collect());
    assert_eq!(
        [pick("1/3"), pick("2/3"), pick("3/3")],
        [vec![0, 3, 6], vec![1, 4], vec![2, 5]]
    );
    for bad in ["0/3", "4/3", "1/0", "1", "a/b", "-1/2"] {
        assert!(bad.parse::<Shard>().is_err(), "{bad}");
    }
}

#[test]
fn merging_joins_shards_and_notices_a_missing_one() {
    let part = |shard: &str, name| {
        let mut run = run_of(vec![scenario(name, Pass)]);
        run.info.shard = shard.parse().ok();
        run
    };
    let whole = merge(vec![part("2/2", "b"), part("1/2", "a")]);
    assert_eq!(
        (
            whole.len(),
            whole[0].tally().passed,
            whole[0].exit_code(false)
        ),
        (1, 2, 0)
    );
    let partial = merge(vec![part("1/3", "a"), part("3/3", "c")]);
    assert_eq!(partial[0].exit_code(false), 2);
    assert_eq!(merge(vec![sample::run(), sample::run()]).len(), 2);
}

#[test]
fn shards_that_each_added_the_same_scenario_still_merge() {
    let part = |shard: &str, own, added| {
        let mut run = run_of(vec![scenario(own, Pass), scenario("added", added)]);
        run.info.shard = shard.parse().ok();
        run
    };
    let whole = merge(vec![part("1/2", "a", Pass), part("2/2", "b", Fail)]);
    let tallies = Vec::from_iter(whole.iter().map(|run| run.tally().to_string()));
    assert_eq!(tallies, ["2 passed, 1 failed"]);
    let twice = merge(vec![part("1/2", "a", Pass), part("1/2", "a", Fail)]);
    assert_eq!(twice.len(), 2);
}

#[test]
fn repeats_keep_the_failure_and_count_it() {
    let mut folded = scenario("a", Pass);
    for verdict in [Fail, Pass, Pass] {
        folded.add_repeat(scenario("a", verdict), false);
    }
    assert_eq!((folded.verdict, folded.findings.len()), (Fail, 1));
    assert_eq!(
        folded.flaky().unwrap().to_string(),
        "failed 1 of 4 runs (25%)"
    );

    let mut steady = scenario("a", Fail);
    steady.add_repeat(scenario("a", Fail), false);
    assert_eq!(steady.flaky(), None);
}
