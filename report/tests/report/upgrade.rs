//! Only the results of earlier releases have their facts read from sentences.

use authstage_report::*;
use serde_json::{Value, json};

use crate::sample::{self, run_of, scenario};

const SENTENCES: [&str; 6] = [
    "a/b was not checked: c/d follows from nothing",
    "a/b in step 0 follows from c/d",
    "client/call-failed in step 2 follows from grants/request-refused",
    "leak/stderr follows from grants/request-refused",
    "its point was not reached: a/b was not checked: no",
    "adapted: it is slow",
];

fn old_run() -> Value {
    let finding = |rule: &str, step: Option<usize>, message: &str| json!({"rule": rule, "level": "error", "basis": "spec", "step": step, "message": message});
    let findings = [
        finding(
            "grants/request-refused",
            Some(0),
            "the server refused POST /token with 400: no: never",
        ),
        finding("client/call-failed", Some(1), "call failed: exit 1"),
        finding("client/call-failed", Some(2), "call failed: exit 1"),
        finding(
            "leak/stderr",
            None,
            "‹code#1› appears in plain text in the stderr of `call`; so does ‹verifier#2›",
        ),
    ];
    json!({"schema": 1, "notes": ["adapted: it is slow", "it stopped"], "scenarios": [
        {"name": "own", "rerun": "scenario run 'my files/own.toml' --seed 1", "verdict": "fail", "findings": findings, "notes": SENTENCES},
        {"name": "a/b", "rerun": "scenario run a/b --seed 1", "verdict": "pass"},
    ]})
}

#[test]
fn the_sentences_of_an_old_result_become_fields() {
    let several = json!({"schema": 1, "runs": [old_run(), old_run()]});
    for document in [old_run(), several] {
        let run = read_results(&document.to_string()).unwrap().pop().unwrap();
        let new = json!(run);
        let own = &new["scenarios"][0];
        let of_findings = |key: &str| json!([0, 1, 2, 3].map(|index| &own["findings"][index][key]));
        let cause = "grants/request-refused";
        assert_eq!(of_findings("cause"), json!([null, cause, null, cause]));
        assert_eq!(
            of_findings("leaked"),
            json!([null, null, null, ["code#1", "verifier#2"]])
        );
        let adapted = json!({"kind": "adapted", "how": "it is slow"});
        assert_eq!(
            own["typed_notes"],
            json!([
                {"kind": "not-checked", "what": "a/b", "why": "c/d follows from nothing"},
                {"kind": "other", "text": "a/b in step 0 follows from c/d"},
                {"kind": "not-reached", "why": "a/b was not checked: no"},
                adapted,
            ])
        );
        assert_eq!(
            new["typed_notes"],
            json!([adapted, {"kind": "other", "text": "it stopped"}])
        );
        assert_eq!(own["file"], "my files/own.toml");
        assert_eq!(run.scenarios[1].file, None);

        assert_eq!(own["notes"], json!(SENTENCES));
        assert_eq!(new["notes"], old_run()["notes"]);
        assert_eq!(read_results(&new.to_string()).unwrap(), [run]);
    }
}

#[test]
fn the_sentences_of_a_new_result_are_only_text() {
    let mut failed = scenario("a", Verdict::Fail);
    let message = "the server refused it: ‹code#1› appears in plain text in a log";
    failed
        .findings
        .push(sample::finding("leak/file", Level::Error, message));
    failed.notes = SENTENCES.map(Note::from).into();
    failed
        .notes
        .push("retry/loop follows from leak/file".into());
    let mut run = run_of(vec![failed]);
    run.notes.push("adapted: or so it says".into());
    assert_eq!(json!(run)["gaps"], json!([]));
    let runs = [run];
    assert_eq!(read_results(&sample::json(&runs)).unwrap(), runs);
}
