//! No report of a leaking client holds a secret.
//!
//! The scanner is what is under test, so nothing here uses it: the secrets come from the
//! record in the kept sandbox, and the search for them is a plain one.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use regex::Regex;

use super::{Printed, Project, assert_has};

/// Lines of a bug, a scenario, the rule that the bug breaks there, and perhaps a mark.
const CATALOGUE: &str = include_str!("../../catalogue/catches.txt");

/// A credential in its usual place, whether or not the stage knows it.
static UNREDACTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(Bearer|Basic|_token|_secret|_verifier|[^a-z_](code|token))[\\":= ]+[A-Za-z0-9._~-]{32}"#)
        .unwrap()
});
static DISGUISES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[[0-9;]*m|\\u00..|\\[nrt]").unwrap());

fn files_below(folder: &Path) -> impl Iterator<Item = (String, String)> {
    let entries = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(Result::unwrap);
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| {
            let text = String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned();
            (entry.path().display().to_string(), text)
        })
}

/// The confidential part of each secret that the stage of a record knew.
fn secrets_in(record: &str) -> BTreeSet<String> {
    let replay: serde_json::Value = serde_json::from_str(record).unwrap();
    let secrets = replay["record"]["secrets"]["of_stage"].as_array().unwrap();
    let confidential_part = |secret: &serde_json::Value| {
        let start = secret["confidential_from"].as_u64().unwrap() as usize;
        secret["value"].as_str().unwrap()[start..].to_owned()
    };
    secrets.iter().map(confidential_part).collect()
}

fn letters_and_digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).collect()
}

/// Pieces of `secrets`, in each encoding, that a search of letters and digits would find.
fn telltales(secrets: &BTreeSet<String>) -> HashSet<Vec<u8>> {
    let spellings = secrets.iter().flat_map(|secret| {
        let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
        let base64 = (0..3).map(|shift| STANDARD_NO_PAD.encode(&secret[shift..]));
        [secret.clone(), hex.to_uppercase(), hex]
            .into_iter()
            .chain(base64)
    });
    let pieces = |spelling: String| {
        letters_and_digits(&spelling)
            .as_bytes()
            .windows(16)
            .map(Vec::from)
            .collect::<Vec<_>>()
    };
    spellings.flat_map(pieces).collect()
}

fn gives_away(text: &str, telltales: &HashSet<Vec<u8>>) -> bool {
    let bare = letters_and_digits(&DISGUISES.replace_all(text, ""));
    bare.as_bytes()
        .windows(16)
        .any(|piece| telltales.contains(piece))
}

fn check(fault: &str, scenario: &str) {
    let (project, temp) = (Project::new(), Project::new());
    let mut command = project.command(&format!(
        "run {scenario} --client reference:{fault} --strict --keep -v --out out"
    ));
    command
        .env("TMPDIR", temp.0.path())
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_STEP_SUMMARY", "summary.md");
    let printed = Printed::from(command.assert().code(1).get_output());
    assert_has(&printed.out, "[leak/");
    assert_has(&printed.out, "sandbox kept, with its secrets");
    project.write("stdout", printed.out);
    project.write("stderr", printed.err);
    project.write(
        "events.jsonl",
        project.run(1, "report out --format jsonl").out,
    );

    let (_, record) = files_below(temp.0.path())
        .find(|(path, _)| path.ends_with("record.json"))
        .expect("a kept sandbox has a record");
    let telltales = telltales(&secrets_in(&record));
    assert!(
        gives_away(&record, &telltales),
        "{fault}: the search is blind"
    );

    for (path, text) in files_below(project.0.path()) {
        assert!(
            !gives_away(&text, &telltales),
            "{fault}: {path} holds a secret:\n{text}"
        );
        assert_eq!(UNREDACTED.find(&text), None, "{fault}: {path}");
    }
}

#[test]
fn no_leaking_fault_gets_a_secret_into_any_report() {
    let rows = CATALOGUE.lines().filter(|line| !line.starts_with('#'));
    let mut leaks: Vec<Vec<&str>> = rows.map(|row| row.split_whitespace().collect()).collect();
    // A marked row is about a note.
    leaks.retain(|row| matches!(row[..], [_, _, rule] if rule.starts_with("leak/")));
    leaks.retain(|row| row[2] != "leak/not-scanned");
    leaks.dedup_by_key(|row| (row[0], row[2]));
    assert!(leaks.len() >= 15, "the catalogue's format has changed");
    std::thread::scope(|scope| {
        for share in leaks.chunks(leaks.len().div_ceil(3)) {
            scope.spawn(|| share.iter().for_each(|row| check(row[0], row[1])));
        }
    });
}
