//! Stored files still open whole, and mean the same.

use std::fs;

use authstage::scenarios::model::ScenarioFile;
use authstage::scenarios::text::Source;
use serde_json::{Value, json};

use super::{assert_kept, frozen, read, rows};
use crate::common::{Run, Workshop};

const BUGGY: &str = "reference:keeps-old-refresh-token";

/// A workshop with a copy of these files, in which `verify` finds no error.
fn with(files: &[&str]) -> Workshop {
    let workshop = Workshop::new();
    for file in files {
        workshop.write(file, read(&format!("files/{file}")));
    }
    let (code, text) = workshop.text(&[&["verify"], files].concat());
    assert_eq!(code, 0, "{text}");
    workshop
}

/// Fails unless nothing but warnings and notes, which later releases may add, was found.
#[track_caller]
fn assert_passes(run: &Run) {
    let passed = matches!(run.verdicts()[..], ["pass" | "warn"]);
    assert!(passed && run.code == 0, "{:#}", run.json);
}

#[track_caller]
fn assert_breaks(run: &Run, rules: &[&str]) {
    assert_eq!((run.code, run.verdicts()), (1, vec!["fail"]));
    for rule in rules {
        assert!(run.rules().contains(rule), "{rule}: {:?}", run.rules());
    }
}

fn opens_whole_and_passes(file: &str) -> Workshop {
    let workshop = with(&[file]);
    let source = Source::read(&workshop.path(file)).unwrap();
    let written: Value = source.parse().unwrap();
    assert_kept(
        &written,
        &json!(ScenarioFile::parse(&source).unwrap()),
        file,
    );
    assert_passes(&workshop.run(&[file, "--client", "reference"]));
    workshop
}

/// A test for each file, so that they run side by side. Together they use every key and every `do`.
macro_rules! scenarios {
    ($($name:ident),*) => {
        mod scenario {
            $(#[test]
            fn $name() {
                super::opens_whole_and_passes(concat!("scenarios/", stringify!($name), ".toml"));
            })*
        }
    };
}
scenarios!(bridge, extension, faults, host, settings, tls);

#[test]
fn a_saved_scenario_tells_the_same_clients_apart() {
    let run = opens_whole_and_passes("saved.toml").run(&["saved.toml", "--client", BUGGY]);
    assert_breaks(&run, &["refresh/login-lost", "refresh/reused-token"]);
}

#[test]
fn an_explored_scenario_tells_the_same_clients_apart() {
    let run = opens_whole_and_passes("explored.toml").run(&["explored.toml", "--client", BUGGY]);
    assert_breaks(&run, &["refresh/login-lost"]);
}

#[test]
fn every_word_of_the_format_is_still_read() {
    for row in rows("lists/words.jsonl") {
        let mut template = json!({"summary": "s", "step": []});
        for (key, value) in row["in"].as_object().unwrap() {
            template[key] = value.clone();
        }
        for word in row["words"].as_array().unwrap() {
            let text = template.to_string().replace("\"WORD\"", &word.to_string());
            let parsed = serde_json::from_str::<ScenarioFile>(&text);
            assert!(parsed.is_ok(), "{text}: {parsed:?}");
        }
    }
}

#[test]
fn a_setting_that_is_left_out_means_the_same() {
    let bare: ScenarioFile = toml::from_str("summary = 's'\nstep = []").unwrap();
    let now = json!({"as": bare.auth, "mcp": bare.mcp, "tls": bare.tls});
    for table in rows("lists/defaults.jsonl") {
        assert_kept(&table, &now, "defaults");
    }
}

#[test]
fn a_profile_with_every_key_drives_its_client() {
    let workshop = with(&["profile.toml", "for-profile.toml"]);
    let run = workshop.run(&["for-profile.toml", "--client", "profile.toml"]);
    assert_passes(&run);
    assert_eq!(run.json["client"], "acme");

    let lacking = workshop.run(&["registration/redirect-uri", "--client", "profile.toml"]);
    assert_eq!(lacking.verdicts(), ["skip"]);
}

#[test]
fn a_baseline_still_excuses_and_goes_stale() {
    let workshop = with(&["saved.toml", "baseline.toml"]);
    let run = |client| {
        workshop.run(&[
            "saved.toml",
            "--client",
            client,
            "--baseline",
            "baseline.toml",
        ])
    };
    let excused = run(BUGGY);
    assert_eq!((excused.code, excused.verdicts()), (0, vec!["fail"]));
    let stale = run("reference");
    assert_eq!(stale.code, 1);
    assert_eq!(stale.json["stale_baseline"].as_array().unwrap().len(), 2);
}

#[test]
fn a_baseline_may_name_only_a_rule_or_a_scenario_or_be_flaky() {
    let baseline = "written-baseline.toml";
    let workshop = with(&["saved.toml", baseline]);
    let files = ["saved.toml", "healthy.toml"];
    let run = workshop.run(&[&files[..], &["--client", BUGGY, "--baseline", baseline]].concat());
    assert_eq!((run.code, run.verdicts()[0]), (0, "fail"), "{:#}", run.json);
}

#[test]
fn a_result_renders_again_with_no_field_lost() {
    let (workshop, file) = (Workshop::new(), frozen("files/result.json"));
    let report = |options: &[&'static str]| [&["report", file.to_str().unwrap()], options].concat();
    let again = workshop.scenario(&report(&["--format", "json", "--out", "out"]));
    let again = Run::of(again.get_output());
    assert_eq!(again.code, 1);
    let stored = serde_json::from_str(&read("files/result.json")).unwrap();
    assert_kept(&stored, &again.json, "result");

    for name in ["result.json", "junit.xml", "report.html"] {
        let text = fs::read_to_string(workshop.path("out").join(name)).unwrap();
        assert!(text.contains("refresh/reused-token"), "{name}");
    }
    for format in ["pretty", "jsonl", "markdown"] {
        let (code, text) = workshop.text(&report(&["--format", format]));
        assert!(code == 1 && text.contains("refresh/reused-token"), "{text}");
    }
}
