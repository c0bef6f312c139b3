//! The record in a kept sandbox is enough to judge a run again.

use std::path::Path;

use authstage_judge::Replay;
use serde_json::{Value, json};

use super::Project;

#[test]
fn a_kept_record_gives_the_findings_of_its_run() {
    let cases = [
        ("refresh/server-503", "outage-ends-login", false),
        ("storage/file-modes", "token-in-arguments", false),
        ("native-401-retry", "token-on-stderr", false),
        (
            "discovery/challenge-escapes",
            "naive-challenge-parser",
            true,
        ),
    ];
    for (scenario, bugs, has_control) in cases {
        let (project, temp) = (Project::new(), Project::new());
        let line = format!("run {scenario} --client reference:{bugs} --keep --format json");
        let mut command = project.command(&line);
        let output = command.env("TMPDIR", temp.0.path()).output().unwrap();
        let run: Value = serde_json::from_slice(&output.stdout).unwrap();
        let result = &run["scenarios"][0];
        let file = Path::new(result["kept_sandbox"].as_str().unwrap()).join(Replay::FILE);
        let replay: Replay = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        assert!(replay.control.is_some() || !has_control, "{line}");

        let judgement = replay.judge();
        let mut findings = result["findings"].clone();
        for finding in findings.as_array_mut().unwrap() {
            finding["location"] = Value::Null;
        }
        assert_ne!(findings, json!([]), "{line}");
        assert_eq!(json!(Vec::from_iter(judgement.findings())), findings);
        assert_eq!(json!(judgement.verdict), result["verdict"]);
    }
}
