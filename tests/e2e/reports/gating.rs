//! Baselines, shards, repeats and the GitHub Action's script.

use std::path::Path;

use assert_cmd::Command;
use assert_cmd::cargo::cargo_bin;

use super::{LEAKY, Project, SCENARIO, assert_has};

#[test]
fn a_baseline_passes_what_is_known_and_fails_what_is_new_or_stale() {
    let project = Project::new();
    let gate = format!("run {SCENARIO} --baseline ci/known.toml");
    let mended = format!("{gate} --client reference");
    assert_has(&project.run(2, &mended).err, "ci/known.toml");

    project.run(0, &format!("{gate} {LEAKY} --update-baseline"));
    assert_has(&project.read("ci/known.toml"), "rule = \"leak/");
    assert_has(
        &project.run(0, &format!("{gate} {LEAKY}")).out,
        "1 failed as known",
    );
    let new = project.run(
        1,
        &format!("{gate} native-lifecycle {LEAKY}+logout-only-marks"),
    );
    assert_has(&new.out, "1 failed, 1 failed as known");
    assert_has(&project.run(1, &mended).out, "no longer fails");

    project.run(0, &format!("{mended} --update-baseline"));
    assert!(!project.read("ci/known.toml").contains("[[known]]"));
}

#[test]
fn an_entry_for_a_rule_is_stale_only_where_that_rule_was_looked_for() {
    let project = Project::new();
    let gate = format!("run {SCENARIO} --baseline known.toml");
    project.write(
        "known.toml",
        "[[known]]\nrule = 'refresh/reused-token'\nreason = 'later'",
    );
    project.run(
        0,
        "run bridge-setup --client reference --baseline known.toml",
    );
    project.write(
        "known.toml",
        "[[known]]\nrule = 'leak/stderr'\nreason = 'later'",
    );
    project.run(0, &format!("{gate} {LEAKY}"));
    project.run(1, &format!("{gate} --client reference"));
    project.run(
        0,
        &format!("{gate} --client reference --shard 1/2 --out part"),
    );
}

#[test]
fn a_baseline_is_read_as_people_save_it_and_its_mistakes_are_pointed_at() {
    let project = Project::new();
    let gate = "run bridge-setup --client reference --baseline known.toml";
    let misspelt = "\u{feff}[[known]]\r\nscenario = 'bridge-stup'\r\nreason = 'é'\r\n";
    project.write(
        "known.toml",
        misspelt
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert_has(&project.run(0, gate).out, "did you mean `bridge-setup`?");

    project.write("known.toml", "\n[[known]]\nreason = 'of what?'");
    let error = project.run(2, gate).err;
    assert_has(&error, "known.toml:2");
    assert_has(&error, "needs a `scenario`, a `rule` or both");
}

#[test]
fn shards_merge_into_the_whole_run_and_clients_stand_side_by_side() {
    let project = Project::new();
    for shard in 1..=3 {
        project.run(
            0,
            &format!("run native-mode --shard {shard}/3 --out {shard}"),
        );
    }
    let whole = project.run(0, "report 1 2 3/result.json --format json");
    assert_eq!(whole.json()["scenarios"].as_array().unwrap().len(), 3);
    assert_has(
        &project.run(2, "report 1 3").out,
        "a shard's result is missing",
    );

    project.write("whole.json", whole.out);
    project.run(1, &format!("run {SCENARIO} {LEAKY} --out leaky"));
    let table = project.run(1, "report whole.json leaky").out;
    let row = table
        .lines()
        .find(|line| line.starts_with(SCENARIO))
        .unwrap();
    assert_eq!(
        row.split_whitespace().collect::<Vec<_>>(),
        [SCENARIO, "pass", "fail"]
    );
}

#[test]
fn a_client_that_fails_once_in_four_is_flaky() {
    let project = Project::new();
    let (binary, marker) = (
        cargo_bin!("scenario").display(),
        project.0.path().join("ran"),
    );
    let script = format!(
        "[ $AUTHSTAGE_SCENARIO != survey ] && mkdir '{}' && exit 1\nexec '{binary}' reference bridge \"$1\"",
        marker.display()
    );
    project.write("bridge.sh", script);
    let mut run = project.command("run bridge-first-use --repeat 4");
    let printed = super::Printed::from(
        run.args(["--stdio", "sh bridge.sh"])
            .assert()
            .code(1)
            .get_output(),
    );
    assert_has(&printed.out, "FLAKY");
    assert_has(&printed.out, "failed 1 of 4 runs (25%)");
}

#[test]
fn the_action_passes_its_inputs_on_and_needs_a_client() {
    let project = Project::new();
    let action = |client: &str| {
        let folder = cargo_bin!("scenario").parent().unwrap().display();
        let mut bash = Command::new("bash");
        bash.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.github/action/run.sh"));
        bash.current_dir(&project.0)
            .env_remove("GITHUB_ACTIONS")
            .envs([
                (
                    "PATH",
                    &*format!("{folder}:{}", std::env::var("PATH").unwrap()),
                ),
                ("GITHUB_OUTPUT", "outputs"),
                ("INPUT_CLIENT", client),
                ("INPUT_SCENARIOS", "native-4*\nbridge-setup"),
                ("INPUT_OUT", "my $(reports)"),
            ]);
        bash.assert()
    };
    project.write("native-4-is-a-file", "");
    action("").code(2);
    action("reference:token-on-stderr").code(1);
    assert_eq!(project.read("outputs"), "exit-code=1\n");
    assert_has(&project.read("my $(reports)/junit.xml"), "tests=\"2\"");
    super::baselines::wrap_reference(&project, "");
    action("").code(0);
}
