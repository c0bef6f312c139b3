//! With no `credentials` and no watch, a store is told from a log by what the file holds.

use crate::common::{Run, Workshop};

/// The reference host with its store under `~/.config/trace`. It runs `script` after each call.
fn run_with(script: &str) -> Run {
    let commands = [
        "prepare = 'sh {{dir}}/prepare.sh {{url}}'",
        "call = 'sh {{dir}}/call.sh {{args}}'",
    ];
    let prepare = "umask 77; mkdir -p ~/.config/trace; ln -s .config/trace ~/.refhost
        reference mcp add stage \"$1\"";
    let call = format!(
        r#"reference mcp call stage echo "$1" || exit
        token=$(grep -oh '"access_token": *"[^"]*' ~/.refhost/oauth/*.json | cut -d'"' -f4)
        umask 77; cd ~/.refhost/oauth; {script}"#
    );
    Workshop::new()
        .host_profile("", &commands)
        .script("prepare.sh", prepare)
        .script("call.sh", &call)
        .run(&["healthy.toml", "--watch", "off"])
}

#[test]
fn a_store_is_one_whatever_its_folder_is_called() {
    run_with("true").assert(&["pass"], &[]);
}

#[test]
fn a_log_is_one_whatever_it_is_called() {
    for (script, name) in [
        ("echo \"calling with $token\" > current", "current"),
        ("echo \"2026-01-02 $token\" | gzip > older.gz", "older.gz"),
        (
            r#"printf '{"at":1}\n{"sent":"%s"}\n' $token > events"#,
            "events",
        ),
        (
            r#"printf '{"sent":"%s"}' $token > debug.json"#,
            "debug.json",
        ),
    ] {
        let run = run_with(script);
        let findings = Vec::from_iter(run.assert(&["fail"], &["leak/file"]).findings());
        assert_eq!(findings.len(), 1);
        assert!(
            findings[0]["message"].to_string().contains(name),
            "{findings:?}"
        );
    }
}
