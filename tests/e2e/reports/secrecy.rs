//! No report of a leaking client holds a secret.
//!
//! The scanner is what is under test, so nothing here uses it: the secrets come from the
//! kept sandbox, and the search for them is a plain one.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use regex::Regex;

use super::{Printed, Project, assert_has};

/// Lines of a bug, a scenario, the rule that the bug breaks there, and perhaps a mark.
const CATALOGUE: &str = include_str!("../../catalogue/catches.txt");

/// Every opaque secret that the stage mints ends in 43 letters and digits. Of the rest, only these two values do.
static MINTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(state=|code_challenge=)?[A-Za-z0-9_-]*?([A-Za-z0-9]{43})(?:[^A-Za-z0-9_.-]|$)")
        .unwrap()
});
/// The secret part of a JWT.
static SIGNATURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"eyJ[\w-]+\.[\w-]+\.([\w-]{43,})").unwrap());
/// A credential in its usual place. This covers codes and verifiers, which no sandbox keeps.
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

    let sandbox: String = files_below(temp.0.path())
        .map(|(_, text)| text + "\n")
        .collect();
    let minted = MINTED
        .captures_iter(&sandbox)
        .filter(|found| found.get(1).is_none());
    let signatures = SIGNATURE
        .captures_iter(&sandbox)
        .map(|found| found[1].to_owned());
    let secrets: BTreeSet<_> = minted
        .map(|found| found[2].to_owned())
        .chain(signatures)
        .collect();
    let telltales = telltales(&secrets);
    // A client that stored nothing, or logged out, leaves none, and then only the pattern applies.
    assert!(
        secrets.is_empty() || gives_away(&sandbox, &telltales),
        "{fault}: the search is blind"
    );
    assert!(
        !secrets.is_empty()
            || scenario.contains("redirect")
            || scenario.ends_with("on-logout")
            || scenario.ends_with("stays-home")
            || scenario.ends_with("in-browser"),
        "{fault}: no secret in the sandbox"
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
