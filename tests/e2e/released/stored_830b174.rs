//! The files that commit 830b174 stored still open whole, and mean the same.

use std::fs;

use super::{assert_kept, frozen, read};
use crate::common::{Run, Workshop};

fn with(file: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop.write(file, read(&format!("files/830b174/{file}")));
    let (code, text) = workshop.text(&["verify", file]);
    assert_eq!(code, 0, "{text}");
    workshop
}

#[test]
fn a_profile_of_each_shape_drives_its_client() {
    let profiles = fs::read_dir(frozen("files/830b174/profiles")).unwrap();
    let names = Vec::from_iter(profiles.map(|entry| entry.unwrap().file_name()));
    assert_eq!(names.len(), 7);
    for name in names {
        let file = format!("profiles/{}", name.display());
        let scenario = match name == "extension.toml" {
            true => "bridge-setup",
            false => "healthy.toml",
        };
        let run = with(&file).run(&[scenario, "--client", &file]);
        run.assert(&["pass"], &[]);
    }
}

#[test]
fn a_result_keeps_its_causes_and_gaps() {
    let file = frozen("files/830b174/result.json");
    let again = Workshop::new().scenario(&["report", file.to_str().unwrap(), "--format", "json"]);
    let again = Run::of(again.get_output());
    assert_eq!(again.code, 1);
    let stored = serde_json::from_str(&read("files/830b174/result.json")).unwrap();
    assert_kept(&stored, &again.json, "result");
}

const LEAKS: [&str; 2] = ["leaks/echo-in-400-header", "storage/file-modes"];

fn gate(workshop: &Workshop, file: &str, bugs: &str, more: &[&str]) -> Run {
    let client = format!("--client=reference:{bugs}");
    workshop.run(&[&[&client, "--baseline", file], more].concat())
}

fn has_new(run: &Run, rule: &str) -> bool {
    let mut findings = run.findings();
    findings.any(|finding| finding["rule"] == rule && finding["known"].is_null())
}

#[test]
fn a_generated_entry_for_a_leak_excuses_what_its_reason_describes() {
    let (file, both) = ("baseline-leaks.toml", "prints-error-headers+token-in-gzip");
    let workshop = with(file);
    assert_eq!(gate(&workshop, file, both, &LEAKS).code, 0);
    for (bug, rule) in [
        ("token-on-stderr", "leak/stderr"),
        ("token-in-log", "leak/file"),
    ] {
        assert!(has_new(&gate(&workshop, file, bug, &LEAKS), rule), "{bug}");
    }

    let updating = [&LEAKS[..], &["--update-baseline"]].concat();
    assert_eq!(gate(&workshop, file, both, &updating).code, 0);
    let text = fs::read_to_string(workshop.path(file)).unwrap();
    assert!(!text.contains("(seen in"), "{text}");
    assert_eq!(text.matches("[[known]]").count(), 2, "{text}");
    assert!(text.contains("place = \"~/.refhost/old.log.gz\""), "{text}");
    assert_eq!(gate(&workshop, file, both, &LEAKS).code, 0);
}

#[test]
fn a_generated_entry_for_a_crash_keeps_to_its_scenario() {
    let (file, bug) = ("baseline-crash.toml", "aborts-on-failure");
    let workshop = with(file);
    assert_eq!(gate(&workshop, file, bug, &["consent/denied"]).code, 0);
    let elsewhere = gate(&workshop, file, bug, &["consent/server-error"]);
    assert!(has_new(&elsewhere, "client/crashed"));
}

#[test]
fn a_result_gives_a_baseline_with_fingerprints() {
    let (workshop, file) = (Workshop::new(), frozen("files/830b174/result.json"));
    let options = ["--baseline", "new.toml", "--update-baseline"];
    let (code, text) = workshop.text(&[&["report", file.to_str().unwrap()], &options[..]].concat());
    assert_eq!(code, 0, "{text}");
    let text = fs::read_to_string(workshop.path("new.toml")).unwrap();
    assert!(text.contains("place = \"~/.refhost/old.log.gz\""), "{text}");
}
