//! With the same hostile text in every field of a result, each report must still be only itself.

use authstage_report::*;
use serde_json::Value;

use crate::sample::{self, printed};

const HOSTILE: &str = "\"'><script>alert(1)</script>]]><!--\x1b[2J\x1b]0;t\x07\u{9b}\u{202e}\u{ffff}\
    \n::add-mask::x\r::error::x ##[error]x %0A\n```\n# heading | cell `\n pass  forged";
/// Keys whose values are ours, and not text.
const ENUMS: [&str; 8] = [
    "harm", "verdict", "level", "basis", "outcome", "actor", "party", "kind",
];

fn poison(value: &mut Value) {
    match value {
        Value::String(text) => *text = HOSTILE.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(poison),
        Value::Object(fields) => {
            let texts = fields
                .iter_mut()
                .filter(|(key, _)| !ENUMS.contains(&key.as_str()));
            texts.for_each(|(_, value)| poison(value));
        }
        _ => {}
    }
}

fn hostile_run() -> RunResult {
    let mut run = sample::run();
    run.diagnosis = Some("".into());
    run.notes.push("".into());
    let mut json = serde_json::to_value(run).unwrap();
    poison(&mut json);
    serde_json::from_value(json).unwrap()
}

#[test]
fn in_a_log() {
    let runs = [hostile_run(), hostile_run()];
    let logs = [
        printed(|terminal| terminal.verbose(true).replay(&runs[0])),
        printed(|mut terminal| terminal.side_by_side(&runs)),
        sample::json(&runs[..1]),
    ];
    for log in logs {
        assert!(log.contains("<script>") && !log.contains("##["));
        assert!(!log.contains(|c: char| c == '\u{202e}' || (c.is_control() && c != '\n')));
        let forged =
            |line: &&str| line.trim_start().starts_with("::") || line.starts_with(" pass  forged");
        assert_eq!(log.lines().find(forged), None);
    }
}

#[test]
fn in_workflow_commands() {
    let commands = github::annotations(&[hostile_run()]);
    let names: Vec<_> = commands
        .lines()
        .map(|line| line.split(' ').next().unwrap())
        .collect();
    assert_eq!(names, ["::error", "::error", "::notice"]);
    for line in commands.lines() {
        let (properties, _) = line[2..].split_once("::").unwrap();
        assert!(
            !properties.contains([',', ':']) && line.contains("%250A"),
            "{line}"
        );
    }
}

#[test]
fn in_xml() {
    let xml = junit(&[hostile_run()]).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    assert!(
        !document
            .descendants()
            .any(|node| node.has_tag_name("script") || node.is_comment())
    );
    let failure = document
        .descendants()
        .find(|node| node.has_tag_name("failure"))
        .unwrap();
    assert!(
        failure
            .text()
            .unwrap()
            .contains("<script>alert(1)</script>]]>")
    );
}

#[test]
fn in_markdown() {
    for runs in [&[hostile_run()][..], &[hostile_run(), hostile_run()]] {
        let text = markdown(runs);
        let mut fence: Option<&str> = None;
        for line in text.lines() {
            match fence {
                Some(open) => fence = fence.filter(|_| !line.trim_start().starts_with(open)),
                None if line.starts_with("```") => fence = line.strip_suffix("text"),
                None => {
                    let prose: String = line.split('`').step_by(2).collect();
                    assert!(
                        !prose.contains("script") && !prose.contains("heading"),
                        "{line}"
                    );
                    assert!(
                        !line.starts_with('|') || [4, 6].contains(&line.matches('|').count()),
                        "{line}"
                    );
                }
            }
        }
        assert!(fence.is_none() && text.contains("<script>"));
    }
}

#[test]
fn in_html() {
    // The second scenario with evidence is no problem's example, so that its evidence is packed.
    let mut run = hostile_run();
    run.scenarios.push(ScenarioResult {
        name: "other".into(),
        findings: Vec::new(),
        ..run.scenarios[1].clone()
    });
    for runs in [&[run.clone()][..], &[run.clone(), run]] {
        let page = sample::page(runs);
        let count = |text| page.matches(text).count();
        assert_eq!(
            count("<script class=\"packed\" type=\"text/plain\">"),
            runs.len()
        );
        assert_eq!([count("<script"), count("</script")], [runs.len() + 1; 2]);
        assert!(
            page.contains("&lt;script&gt;") && !page.contains("\"'>") && !page.contains("<!--")
        );
    }
}
