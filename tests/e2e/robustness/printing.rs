//! What the subcommands print goes into CI logs and pipes.

use std::process::Stdio;

use serde_json::Value;

use super::{CALL, SHOW_STORE, calling};
use crate::common::{HEALTHY, Workshop};

#[track_caller]
fn assert_harmless(text: &str) {
    assert!(
        text.contains("error::") && text.contains("[group]"),
        "{text}"
    );
    let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
    assert!(!text.lines().any(is_command), "{text}");
}

#[test]
fn no_file_name_is_taken_for_a_workflow_command() {
    let name = "a\n::error::b ##[group]c";
    let leaky = calling(&format!("{CALL}; {SHOW_STORE} > ~/'{name}'"));
    assert_harmless(&leaky.text(&["doctor"]).1);

    let (workshop, file) = (Workshop::new(), format!("{name}.toml"));
    assert_harmless(&workshop.text(&["verify", &file]).1);
    assert_harmless(&workshop.write(&file, HEALTHY).text(&["verify", &file]).1);
}

#[test]
fn json_is_made_harmless_and_keeps_its_value() {
    let summary = "::error:: ###[group] é \u{202e} \u{85} 😀";
    let workshop = Workshop::new();
    workshop.write("odd.toml", HEALTHY.replace("works", summary));
    let (_, text) = workshop.text(&["list", "odd.toml", "--format=json"]);
    assert_harmless(&text);
    assert!(!text.contains(['\u{202e}', '\u{85}']), "{text}");
    let rows: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(rows[0]["summary"], summary);
}

#[test]
fn a_closed_pipe_ends_a_subcommand_quietly_and_with_its_own_exit_code() {
    let workshop = calling("exit 1");
    let cases: [(&[&str], i32); 5] = [
        (&["list"], 0),
        (&["list", "--format=json"], 0),
        (&["explain", "leak/file"], 0),
        (&["schema", "profile"], 0),
        (&["doctor"], 1),
    ];
    for (args, code) in cases {
        let closed = Stdio::from(std::io::pipe().unwrap().1);
        let output = workshop.command(args).stdout(closed).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), &*said), (Some(code), ""), "{args:?}");
    }
}
