//! Judges the records of real clients in tests/records again, so that a change to the judge or the
//! rule book shows which real verdicts it moves. `UPDATE_VERDICTS=1` accepts the moves.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Cursor};
use std::path::{Path, PathBuf};

use authstage_judge::Replay;
use regex::Regex;
use serde::Deserialize;

const MAX_CORPUS_BYTES: u64 = 5_000_000;

/// One line of a corpus file.
#[derive(Deserialize)]
struct Entry {
    client: String,
    scenario: String,
    replay: Replay,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/records")
}

fn corpus_files() -> Vec<PathBuf> {
    let entries = fs::read_dir(folder().join("corpus")).unwrap();
    let files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty(), "the corpus is empty");
    files
}

fn corpus_lines() -> impl Iterator<Item = String> {
    let lines = |path| {
        let mut text = Vec::new();
        lzma_rs::xz_decompress(&mut BufReader::new(File::open(path).unwrap()), &mut text).unwrap();
        Cursor::new(text).lines()
    };
    corpus_files()
        .into_iter()
        .flat_map(lines)
        .map(Result::unwrap)
}

/// The entry's row of verdicts.txt: its names, its verdict, each rule that it broke, and
/// each that the wire showed beside those.
fn row(line: &str) -> String {
    let entry: Entry = serde_json::from_str(line)
        .expect("the corpus no longer fits `Replay`; tests/records/record makes it anew");
    let judgement = entry.replay.judge();
    let findings = judgement.findings();
    let rules = findings.map(|finding| format!(" {}:{}", finding.level, finding.rule));
    let rules = String::from_iter(BTreeSet::from_iter(rules));
    let observed = judgement.observed.iter();
    let observed = observed.map(|seen| format!(" observed-{}:{}", seen.level, seen.rule));
    let observed = String::from_iter(BTreeSet::from_iter(observed));
    let verdict = judgement.verdict;
    format!(
        "{} {} {verdict}{rules}{observed}\n",
        entry.client, entry.scenario
    )
}

#[test]
fn the_records_of_real_clients_keep_their_verdicts() {
    let found: BTreeSet<_> = corpus_lines().map(|line| row(&line)).collect();
    let path = folder().join("verdicts.txt");
    if std::env::var_os("UPDATE_VERDICTS").is_some() {
        fs::write(&path, String::from_iter(found.clone())).unwrap();
    }
    let text = fs::read_to_string(path).unwrap();
    let expected: BTreeSet<_> = text.split_inclusive('\n').map(String::from).collect();
    let moved = (expected.symmetric_difference(&found))
        .map(|row| format!("{} {row}", if found.contains(row) { '+' } else { '-' }));
    let moved = String::from_iter(moved);
    assert!(
        moved.is_empty(),
        "real verdicts moved; if each move is right, run this with UPDATE_VERDICTS=1\n{moved}"
    );
}

#[test]
fn the_corpus_is_small_and_holds_no_path_of_a_machine() {
    let sizes = (corpus_files().into_iter()).map(|path| path.metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < MAX_CORPUS_BYTES);
    // Each folder counts only at the start of a path, since a sandbox has a `home` and a `tmp`.
    let path = Regex::new(r#"(?-u)(?:[\s"'(=:]|file://)/(?:root|home|Users|work|tmp|opt)/\w+"#);
    let path = path.unwrap();
    for line in corpus_lines() {
        assert_eq!(path.find(&line).map(|found| found.as_str()), None);
    }
}
