use std::fs;

use authstage_report::*;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::sample::{self, FIRST_TOKEN, SECOND_TOKEN};

fn junit_outcomes(run: RunResult) -> Vec<String> {
    let xml = junit(&[run]).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases = document
        .descendants()
        .filter(|node| node.has_tag_name("testcase"));
    let outcome = |case: roxmltree::Node| {
        let child = case.first_element_child();
        child.map_or("passed".to_owned(), |child| {
            child.tag_name().name().to_owned()
        })
    };
    cases.map(outcome).collect()
}

#[test]
fn junit_is_red_where_the_run_is() {
    let mut run = sample::run();
    assert_eq!(
        junit_outcomes(run.clone()),
        ["passed", "failure", "system-out", "skipped", "skipped"]
    );
    run.info.strict = true;
    run.scenarios[1].findings[0].known = Some("later".into());
    run.stale_baseline.push("x no longer fails".into());
    assert_eq!(
        junit_outcomes(run),
        [
            "passed", "skipped", "failure", "skipped", "skipped", "error"
        ]
    );
}

#[test]
fn json_lines_name_each_event() {
    let mut out = Vec::new();
    JsonLines(&mut out).replay(&sample::run()).unwrap();
    let lines = str::from_utf8(&out).unwrap().lines();
    let events: Vec<Value> = lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(events.len(), 12);
    assert_eq!(
        (&events[0]["event"], &events[0]["client"]),
        (&json!("run-started"), &json!("acme"))
    );
    assert_eq!(
        (&events[4]["event"], &events[4]["verdict"]),
        (&json!("scenario-finished"), &json!("fail"))
    );
    assert_eq!(
        (&events[11]["event"], &events[11]["exit_code"]),
        (&json!("run-finished"), &json!(1))
    );
}

#[test]
fn github_annotations_and_summary() {
    assert_snapshot!("annotations", github::annotations(&[sample::run()]));
    assert_snapshot!("summary", markdown(&[sample::run()]));
}

#[test]
fn evidence_on_disk_gives_the_same_reports() {
    let (mut run, mut file) = (sample::run(), EvidenceFile::default());
    for scenario in &mut run.scenarios {
        file.store(scenario);
        file.store(scenario);
        assert!(scenario.trace.entries.is_empty() && scenario.output.is_empty());
    }
    let reports = |run: RunResult| {
        let terminal = sample::printed(|mut terminal| terminal.replay(&run));
        let runs = &[run];
        [
            terminal,
            sample::json(runs),
            sample::page(runs),
            markdown(runs),
            junit(runs).unwrap(),
        ]
    };
    assert_eq!(reports(run), reports(sample::run()));
}

#[test]
fn har_holds_each_exchange() {
    let har = har(&sample::run().scenarios[1]);
    let refused = &har["log"]["entries"][2];
    assert_eq!(refused["startedDateTime"], "2027-01-15T08:00:00.008Z");
    assert_eq!(
        refused["request"]["queryString"],
        json!([{"name": "tenant", "value": "a b"}])
    );
    assert_eq!(refused["response"]["statusText"], "Bad Request");
    assert_eq!(
        refused["response"]["content"]["text"],
        r#"{"error":"invalid_grant"}"#
    );
}

#[test]
fn the_folder_keeps_names_apart_and_inside_and_holds_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let named = |name: &'static str| ScenarioResult {
        name: name.into(),
        ..sample::run().scenarios.remove(1)
    };
    let run = sample::run_of(vec![named("../../up"), named("a/b"), named("A/b")]);
    ReportFile::Folder(folder.path().into())
        .write(&[run])
        .unwrap();

    let files = |path| {
        fs::read_dir(path)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let all = files(folder.path().to_owned()).chain(files(folder.path().join("scenarios")));
    let texts: Vec<_> = all
        .filter_map(|path| fs::read_to_string(path).ok())
        .collect();
    assert_eq!(texts.len(), 3 + 3 * 2);
    for text in texts {
        assert!(
            text.contains("refresh-token#1")
                && !text.contains(FIRST_TOKEN)
                && !text.contains(SECOND_TOKEN)
        );
    }
}

#[test]
fn an_unwritable_path_is_named() {
    let error = ReportFile::Html("Cargo.toml/report.html".into())
        .prepare()
        .unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("cannot write Cargo.toml/report.html: "),
        "{error}"
    );
}

#[test]
fn the_diagram_shows_a_race_in_the_order_that_it_happened() {
    let trace = &sample::run().scenarios[1].trace;
    let diagram = html::sequence_diagram(trace, &[], &[], "race").into_string();
    let marks = [
        "id=\"race:2\"",
        "id=\"race:3\"",
        "#2</span> <b>200",
        "#3</span> <b>400",
    ];
    assert!(marks.map(|mark| diagram.find(mark).unwrap()).is_sorted());
}
