//! A user's slip is named as theirs: it costs no file, and is never put down to the client.

use std::fs;

use crate::common::{HEALTHY, Workshop};

#[track_caller]
fn assert_says(workshop: &Workshop, args: &[&str], exit_code: i32, words: &str) {
    let (code, said) = workshop.text(args);
    assert!(
        code == exit_code && said.contains(words),
        "{args:?} exited {code}:\n{said}"
    );
}

#[test]
fn a_profile_cannot_write_outside_the_sandbox() {
    for (head, name) in [
        ("", "{{dir}}/mine"),
        ("server = '../../..'", "{{server}}/mine"),
    ] {
        let workshop = Workshop::new();
        workshop.write("mine", "precious");
        workshop.host_profile(&format!("{head}\n[files]\n'{name}' = 'lost'"), &[]);
        assert_says(&workshop, &["run", "healthy.toml"], 2, "inside the home");
        assert_eq!(
            fs::read_to_string(workshop.path("mine")).unwrap(),
            "precious"
        );
    }
}

#[test]
fn the_extensions_config_may_be_named_after_the_server() {
    let workshop = Workshop::new();
    let entry = r#"{\"mcpServers\": {\"stage\": {\"command\": \"$2\", \"args\": [\"reference\", \"bridge\", \"$1\"]}}}"#;
    let profile = "server = 'stage'\n[commands]\nsetup = 'sh {{dir}}/setup.sh {{url}} {{scenario}}'\n[extension]\nconfig = '{{server}}.json'\nhost = 'acme'";
    workshop
        .script("setup.sh", &format!("echo \"{entry}\" > ~/stage.json"))
        .write("scenario.toml", profile)
        .write(
            "setup.toml",
            "summary = 's'\n[[step]]\ndo = 'setup'\n[[step]]\ndo = 'call'",
        )
        .run(&["setup.toml"])
        .assert(&["pass"], &[]);
}

#[test]
fn a_misspelt_placeholder_on_the_command_line_is_pointed_out() {
    let args = ["run", "healthy.toml", "--stdio", "true {{ulr}}"];
    assert_says(&Workshop::new(), &args, 1, "did you mean `url`?");
}

#[test]
fn what_a_scenario_says_in_vain_is_warned_of_at_its_line() {
    let own_rule = "[rules.'own/rule']\nsummary = 's'\nbasis = 'contract'\nlevel = 'error'";
    let each = "[[expect]]\nrule = 'refresh/needless'\neach.of.endpoint = 'token'\neach.must.method = 'POST'";
    let patch = "[[fault]]\non = { endpoint = 'mcp' }\npatch";
    let cases = [
        (
            format!("{each}\neach.must.parms.a = true"),
            10,
            "did you mean `params`?",
        ),
        (
            "[[meets]]\nendpont = 'token'".into(),
            7,
            "did you mean `endpoint`?",
        ),
        (
            format!("{own_rule}\nsince = 'soon'"),
            10,
            "a revision's date",
        ),
        (
            format!("{own_rule}\ncount = {{ max = 9 }}\ncheck = 'runs-once'"),
            6,
            "only one of",
        ),
        (
            format!("{patch} = {{ if_status = 200 }}"),
            8,
            "does nothing",
        ),
        (
            format!("{patch}.set.a = 1\n[mcp]\nreplies = 'sse'\nsse.ping = true"),
            8,
            "cannot reach",
        ),
    ];
    for (addition, line, cause) in cases {
        let workshop = Workshop::new();
        workshop.write("odd.toml", format!("{HEALTHY}{addition}\n"));
        for words in [cause, &format!("odd.toml:{line}:")] {
            assert_says(&workshop, &["verify", "odd.toml"], 0, words);
            assert_says(&workshop, &["run", "odd.toml"], 0, words);
        }
    }
}

#[test]
fn two_files_of_one_name_both_run() {
    Workshop::new()
        .write("own/twin.toml", HEALTHY)
        .write("own/acceptance/twin.toml", HEALTHY)
        .run(&["twin", "--scenarios", "own"])
        .assert(&["pass", "pass"], &[]);
}

#[test]
fn odd_text_is_listed_or_refused_with_its_cause() {
    let workshop = Workshop::new();
    let long = "long ".repeat(20_000);
    workshop.write("own/wordy.toml", HEALTHY.replace("works", &long));
    assert_says(
        &workshop,
        &["list", "wordy", "--scenarios", "own"],
        0,
        "long long",
    );
    assert_says(
        &workshop,
        &["list", "refresh/[a"],
        2,
        "unclosed character class",
    );
    let deep = format!(
        "[[fault]]\non = {{}}\npatch.set.'{}' = 1",
        "/a".repeat(200_000)
    );
    workshop.write("deep.toml", format!("{HEALTHY}{deep}"));
    assert_says(&workshop, &["run", "deep.toml"], 2, "at most 128");
}

#[test]
fn shards_of_different_splits_are_not_taken_for_the_whole() {
    let workshop = Workshop::new();
    for (shard, out) in [("1/2", "a"), ("2/3", "b")] {
        let args = ["run", "native-mode", "--shard", shard, "--out", out];
        assert_says(&workshop, &args, 0, "passed");
    }
    assert_says(&workshop, &["report", "a"], 0, "only shard 1/2");
    assert_says(&workshop, &["report", "a", "--strict"], 2, "every shard");
    assert_says(
        &workshop,
        &["run", "healthy.toml", "--shard", "2/2"],
        4,
        "got no scenario",
    );
    assert_says(
        &workshop,
        &["report", "a", "b"],
        2,
        "a shard's result is missing",
    );
}

#[test]
fn a_folder_of_reports_holds_one_run_and_is_not_overwritten_from_itself() {
    let workshop = Workshop::new();
    for scenario in ["bridge-setup", "healthy.toml"] {
        assert_says(&workshop, &["run", scenario, "--out", "out"], 0, "passed");
        for own in ["notes.txt", "own.har", "own.log"] {
            workshop.write(&format!("out/scenarios/{own}"), "mine");
        }
    }
    let names = fs::read_dir(workshop.path("out/scenarios")).unwrap();
    let mut names: Vec<_> = names.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(
        names,
        [
            "healthy.har",
            "healthy.log",
            "notes.txt",
            "own.har",
            "own.log"
        ]
    );
    let args = ["report", "out", "--junit", "out/result.json"];
    assert_says(&workshop, &args, 2, "would overwrite");
}

#[test]
fn the_rerun_command_of_a_strict_run_is_strict() {
    let args = [
        "run",
        "leaks/echo-in-rpc-error",
        "--client",
        "reference:no-redaction",
        "--strict",
        "--seed",
        "1",
    ];
    assert_says(&Workshop::new(), &args, 1, "--seed 1 --strict");
}

#[test]
fn a_store_that_is_named_after_its_server_is_noted_once() {
    let workshop = Workshop::new();
    workshop.script("bridge.sh", "reference bridge \"$1\"");
    let (code, said) = workshop.text(&[
        "run",
        "healthy.toml",
        "bridge-first-use",
        "--stdio",
        "sh bridge.sh",
    ]);
    assert_eq!(
        (code, said.matches("oauth/*.json was taken").count()),
        (0, 1),
        "{said}"
    );
}

#[test]
fn an_emptied_baseline_is_still_a_baseline() {
    let workshop = Workshop::new();
    let update = [
        "run",
        "healthy.toml",
        "--baseline",
        "known.toml",
        "--update-baseline",
    ];
    assert_says(&workshop, &update, 0, "1 passed");
    assert_says(&workshop, &["verify", "known.toml"], 0, "known failures: 0");
}

#[test]
fn a_typo_that_empties_a_pattern_is_named() {
    let each = "[[expect]]\nrule = 'refresh/needless'\neach = { of = {}, must.parms.a = true }";
    let workshop = Workshop::new();
    workshop.write("typo.toml", format!("{HEALTHY}{each}"));
    assert_says(
        &workshop,
        &["verify", "typo.toml"],
        2,
        "did you mean `params`?",
    );
}

#[test]
fn an_empty_tmpdir_is_unset_and_a_missing_one_is_named() {
    let workshop = Workshop::new();
    let run = |tmpdir| {
        workshop
            .command(&["run", "healthy.toml"])
            .env("TMPDIR", tmpdir)
            .output()
            .unwrap()
    };
    assert!(run("").status.success());
    assert!(String::from_utf8_lossy(&run("missing").stderr).contains("set TMPDIR"));
}

#[test]
fn evidence_is_filed_under_a_name_in_any_script() {
    let workshop = Workshop::new();
    workshop.write("更新-É.toml", HEALTHY);
    assert_says(
        &workshop,
        &["run", "更新-É.toml", "--out", "out"],
        0,
        "1 passed",
    );
    assert!(workshop.path("out/scenarios/更新-é.har").exists());
}

#[test]
fn a_file_full_of_slips_gets_only_its_first_warnings() {
    let keys: String = (0..1000)
        .map(|number| format!("key{number} = 1\n"))
        .collect();
    let workshop = Workshop::new();
    workshop.write("slips.toml", format!("{HEALTHY}[[meets]]\n{keys}"));
    let (code, said) = workshop.text(&["verify", "slips.toml"]);
    assert_eq!((code, said.matches("is ignored").count()), (0, 10));
}
