//! An entry of a baseline excuses the bug that was seen, and no other.

use std::thread;

use assert_cmd::cargo::cargo_bin;

use super::{Project, assert_has};

const GATE: &str = "--strict --baseline known.toml";

/// Writes `scenario.toml`: the reference client, after a line of shell in which `$3` is its command.
/// Also writes `healthy.toml`, a login and a call.
pub fn wrap_reference(project: &Project, line: &str) {
    let binary = cargo_bin!("scenario").display();
    let folder = project.0.path().display();
    project.write(
        "client.sh",
        format!("cd '{folder}'\n{line}\nexec '{binary}' \"$@\""),
    );
    project.write(
        "healthy.toml",
        "summary = 's'\n[[step]]\ndo = 'login'\n[[step]]\ndo = 'call'",
    );
    project.write(
        "scenario.toml",
        "credentials = ['.refhost/oauth/**']\n[commands]\n\
         prepare = 'sh {{dir}}/client.sh reference mcp add {{server}} {{url}}'\n\
         login = 'sh {{dir}}/client.sh reference mcp login {{server}}'\n\
         call = 'sh {{dir}}/client.sh reference mcp call {{server}} {{tool}} {{args}}'",
    );
}

/// Takes the entries that hold this text out of `known.toml`.
fn remove_entries(project: &Project, text: &str) {
    let known = project.read("known.toml");
    let entries = known.split_inclusive("\n\n");
    let others = entries.filter(|entry| !entry.contains(text));
    project.write("known.toml", String::from_iter(others));
}

#[test]
fn a_known_echo_excuses_no_other_leak_on_its_stream() {
    let project = Project::new();
    let run = format!("run leaks/echo-in-400-header storage/file-modes {GATE} --client reference");
    project.run(0, &format!("{run}:prints-error-headers --update-baseline"));
    let keys = "secret = \"access-token\"\nplace = \"the stderr of `call`\"\nechoed = true";
    assert_has(&project.read("known.toml"), keys);
    project.run(0, &format!("{run}:prints-error-headers"));
    let new = project.run(1, &format!("{run}:token-on-stderr")).out;
    assert_has(&new, "error[leak/stderr] in 2 scenarios");
    assert_has(&new, "the stderr of `call`, echoed) no longer fails");

    // The client's own leak of the token hides whether it still repeats the echo.
    let print = "grep -rho '\"access_token\": *\"[^\"]*' \"$HOME/.refhost/oauth\" >&2";
    wrap_reference(&project, &format!("[ $3 = call ] && {print}"));
    let bug = "--env AUTHSTAGE_REFERENCE_FAULT=prints-error-headers";
    let both = project.run(1, &format!("run leaks/echo-in-400-header {GATE} {bug}"));
    assert!(!both.out.contains("no longer fails"), "{}", both.out);
}

#[test]
fn a_known_leak_excuses_no_other_secret_in_its_place() {
    let project = Project::new();
    let print = |key| {
        format!("[ $3 = call ] && grep -rho '\"{key}\": *\"[^\"]*' \"$HOME/.refhost/oauth\" >&2")
    };
    let run = format!("run healthy.toml {GATE}");
    wrap_reference(&project, &print("access_token"));
    project.run(0, &format!("{run} --update-baseline"));
    wrap_reference(&project, &print("[a-z]*_token"));
    assert_has(&project.run(1, &run).out, "‹refresh-token#1›");
}

#[test]
fn a_leak_into_a_file_with_a_random_name_stays_known() {
    let project = Project::new();
    let name = "$(tr -dc g-z </dev/urandom | head -c 9)";
    let copy = format!("cat \"$HOME\"/.refhost/oauth/* >\"$TMPDIR/dump-{name}.txt\"");
    wrap_reference(&project, &format!("[ $3 = call ] && {copy}"));
    let run = format!("run healthy.toml {GATE}");
    project.run(0, &format!("{run} --update-baseline"));
    assert_has(&project.read("known.toml"), "place = \"tmp/**\"");
    project.run(0, &run);
}

#[test]
fn a_known_mistake_in_a_request_excuses_no_other_of_its_rule() {
    let project = Project::new();
    // The known bug sends `code=undefined` after a denial, and the new one `state=undefined` too.
    let run = format!("run consent/denied {GATE} --client reference:redeems-after-error");
    project.run(0, &format!("{run} --update-baseline"));
    let key = "mistake = \"code exchange: undefined-code\"";
    assert_has(&project.read("known.toml"), key);
    project.run(0, &run);
    let new = project.run(1, &format!("{run}+sends-undefined --out out"));
    assert_has(&new.out, "2 known");
    assert_has(&new.out, "`state` is the word `undefined`");
    assert_has(&project.read("out/junit.xml"), "failures=\"1\"");

    // An entry without the key accepts every mistake of its rule.
    project.write("known.toml", project.read("known.toml").replace(key, ""));
    project.run(0, &format!("{run}+sends-undefined"));
}

#[test]
fn a_dead_login_that_is_known_to_be_trusted_excuses_no_hidden_failure() {
    let project = Project::new();
    let scenarios = "consent/login-after-expiry leaks/echo-in-exchange-error";
    let run = format!("run {scenarios} {GATE} --client reference:login-trusts-store");
    project.run(0, &format!("{run} --update-baseline"));
    project.run(0, &run);
    let new = project.run(1, &format!("{run}+silent-failure"));
    assert_has(&new.out, "warning[consent/false-success]");
}

#[test]
fn a_false_success_after_one_failure_excuses_none_after_another() {
    let project = Project::new();
    let run = format!("run registration/refused {GATE} --client reference:silent-failure");
    project.run(0, &format!("{run} --update-baseline"));
    project.run(0, &run);
    let new = project.run(1, &format!("{run} leaks/echo-in-exchange-error"));
    assert_has(&new.out, "warning[consent/false-success]");
}

#[test]
fn each_mistake_has_an_entry_in_the_scenario_that_tests_its_rule() {
    let project = Project::new();
    let run =
        format!("run consent/pkce discovery/resource-sent {GATE} --client reference:no-resource");
    project.run(0, &format!("{run} --update-baseline"));
    project.run(0, &run);
    let known = project.read("known.toml");
    assert!(!known.contains("consent/pkce"), "{known}");

    remove_entries(&project, "code exchange: no-resource");
    assert_has(&project.run(1, &run).out, "(authorization_code)");

    let whole = "[[known]]\nscenario = 'discovery/resource-sent'\nreason = 'later'";
    project.write("known.toml", whole);
    project.run(0, &run.replace("consent/pkce", ""));
}

#[test]
fn a_token_that_is_known_to_outlive_a_logout_excuses_no_other() {
    let project = Project::new();
    let run = format!("run native-lifecycle {GATE} --client reference:logout-keeps-tokens");
    project.run(0, &format!("{run} --update-baseline"));
    remove_entries(&project, "secret = \"refresh-token\"");
    assert_has(&project.read("known.toml"), "secret = \"access-token\"");
    assert_has(&project.run(1, &run).out, "; so is ‹refresh-token#1›");
}

#[test]
fn a_bug_that_needs_no_race_gets_no_entry_for_one() {
    let project = Project::new();
    let run = format!("run refresh/many-rotations refresh/two-processes {GATE} --client reference");
    project.run(
        0,
        &format!("{run}:keeps-old-refresh-token --update-baseline"),
    );
    assert!(!project.read("known.toml").contains("race ="));
    project.run(0, &format!("{run} --update-baseline"));
    project.run(1, &format!("{run}:no-file-lock"));
}

#[test]
fn a_known_bug_of_refresh_is_excused_where_every_call_needs_one() {
    let project = Project::new();
    let run =
        format!("run refresh/resource-on-refresh {GATE} --client reference:refreshes-without-id");
    project.run(0, &format!("{run} --update-baseline"));
    project.run(0, &run);
}

#[test]
fn a_token_that_is_known_to_stray_on_its_host_excuses_none_on_another() {
    let project = Project::new();
    let scenarios = "servers/same-issuer-same-host servers/same-issuer-other-host";
    let run = format!("run {scenarios} {GATE} --client reference:token-by-host");
    project.run(0, &format!("{run} --update-baseline"));
    project.run(0, &run);
    let new = project.run(1, &format!("{run}+token-by-issuer"));
    assert_has(&new.out, "error[leak/wrong-party] in 1 scenario");
}

#[test]
fn a_known_crash_excuses_none_elsewhere() {
    let project = Project::new();
    let run = format!("run consent/denied healthy.toml storage/file-modes {GATE}");
    let crash = |when: &str| wrap_reference(&project, &format!("{when} && kill -SEGV $$"));
    crash("[ $AUTHSTAGE_SCENARIO:$3 = storage/file-modes:call ]");
    project.run(0, &format!("{run} --update-baseline"));
    assert_has(&project.read("known.toml"), "step = \"call\"");
    project.run(0, &run);
    crash("[ $3 = call ]");
    project.run(1, &run);
    crash("[ $AUTHSTAGE_SCENARIO:$3 = storage/file-modes:login ]");
    assert_has(&project.run(1, &run).out, "error[client/crashed]");
}

#[test]
fn no_baseline_excuses_a_client_that_does_not_work() {
    let project = Project::new();
    let run = format!("run consent/pkce healthy.toml storage/file-modes {GATE}");
    for (line, rule) in [("kill -SEGV $$", "crashed"), ("exit 1", "call-failed")] {
        wrap_reference(&project, &format!("[ $3 = call ] && {line}"));
        let by_hand = format!("[[known]]\nrule = 'client/{rule}'\nreason = 'later'\n");
        project.write("known.toml", &by_hand);
        for more in ["", "--update-baseline"] {
            let printed = project.run(1, &format!("{run} {more}"));
            assert_has(&printed.out, "fails even when the servers do nothing wrong");
            assert_eq!(project.read("known.toml"), by_hand);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_update_that_cannot_be_written_excuses_nothing() {
    let run = "run consent/pkce --client reference:no-pkce --update-baseline";
    // Not even root can make a file there.
    let printed = Project::new().run(2, &format!("{run} --baseline /proc/known.toml"));
    assert_has(&printed.out, "File error: cannot write /proc/known.toml");
    assert_has(&printed.out, "1 problem: 1 error");
}

#[test]
fn a_known_race_holds_wherever_the_client_races_and_is_never_stale() {
    let project = Project::new();
    let run = |scenario: &str, client: &str| format!("run {scenario} {GATE} --client {client}");
    let written = run("refresh/two-processes", "reference:no-file-lock");
    project.run(0, &format!("{written} --update-baseline"));
    assert_has(&project.read("known.toml"), "race = \"refresh\"");
    project.run(
        0,
        &run("refresh/two-processes-by-clock", "reference:no-file-lock"),
    );
    project.run(0, &run("refresh/two-processes", "reference"));
    project.run(
        1,
        &run("expired-token-refresh", "reference:keeps-old-refresh-token"),
    );
}

#[test]
fn an_entry_for_a_cause_is_not_stale_where_few_scenarios_looked_for_it() {
    let project = Project::new();
    project.write(
        "known.toml",
        "[[known]]\nrule = 'refresh/tokens-dropped'\nreason = 'later'",
    );
    for scenario in ["native-lifecycle", "refresh/many-rotations"] {
        project.run(0, &format!("run {scenario} {GATE} --client reference"));
    }
}

#[test]
fn updates_at_once_lose_no_entry_no_edit_and_no_line_end() {
    let project = Project::new();
    project.write("known.toml", "# Ours.\r\n");
    // Each run waits in its login until both have read the file, and the user has edited it.
    let wait =
        "touch \"began-$(basename $AUTHSTAGE_SCENARIO)\"; until [ -e edited ]; do sleep 0.05; done";
    wrap_reference(&project, &format!("[ $3 = login ] && {{ {wait}; }}"));
    let edit = "# Ours.\r\n\r\n[[known]]\r\nscenario = 'consent/pkce' # by hand\r\nrule = 'consent/no-state'\r\nreason = 'x'\r\n";
    thread::scope(|scope| {
        for (scenario, bug) in [("pkce", "fixed-verifier"), ("state-sent", "no-state")] {
            let bug = format!("--env AUTHSTAGE_REFERENCE_FAULT={bug}");
            let run = format!("run consent/{scenario} {GATE} {bug} --update-baseline");
            let project = &project;
            scope.spawn(move || project.run(0, &run));
        }
        let has_begun = |name| project.0.path().join(name).exists();
        while !(has_begun("began-pkce") && has_begun("began-state-sent")) {
            thread::sleep(std::time::Duration::from_millis(20));
        }
        project.write("known.toml", edit);
        project.write("edited", "");
    });
    let text = project.read("known.toml");
    assert!(text.starts_with(edit), "{text:?}");
    assert_eq!(text.matches("[[known]]").count(), 3, "{text}");
    assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());
}

#[test]
fn a_baseline_of_many_unknown_names_says_so_briefly() {
    let project = Project::new();
    let entry = |number| format!("[[known]]\nscenario = 'gone/{number}'\nreason = 'x'\n");
    project.write("known.toml", String::from_iter((0..5000).map(entry)));
    let printed = project.run(0, &format!("run bridge-setup {GATE} --client reference"));
    assert_has(&printed.out, "the baseline lists 4990 more");
}

#[test]
fn with_no_client_named_only_the_demo_runs() {
    let project = Project::new();
    let kept = "[[known]]\nscenario = 'bridge-setup'\nreason = 'ours'\n";
    project.write("known.toml", kept);
    project.write("mine.toml", "summary = 's'\n[[step]]\ndo = 'login'");
    for words in [
        "run core",
        "run native-mode consent/pkce",
        "run mine.toml",
        "run bridge-setup --baseline known.toml",
        "run --baseline known.toml --update-baseline",
        "explore --runs 1",
        "doctor",
    ] {
        assert_has(&project.run(2, words).err, "`--client reference`");
    }
    project.run(0, "run bridge-setup --out demo");
    project.run(2, "report demo --baseline known.toml --update-baseline");
    assert_eq!(project.read("known.toml"), kept);
}

#[test]
fn a_rerun_is_as_strict_as_either_run() {
    let project = Project::new();
    let client = "--client reference:no-state";
    project.run(
        1,
        &format!("run consent/state-sent {client} --strict --out strict"),
    );
    project.run(1, &format!("run --rerun strict {client}"));
    project.run(0, &format!("run consent/state-sent {client} --out lax"));
    let again = project.run(1, &format!("run --rerun lax {client} --strict"));
    assert_has(&again.out, "warning[consent/no-state]");
}

#[test]
fn a_bridges_crash_is_known_by_the_step_that_it_died_in() {
    let project = Project::new();
    wrap_reference(&project, "");
    let binary = cargo_bin!("scenario").display();
    let dies_at_call = "case $line in *tools/call*) kill -SEGV $$; exit;; esac";
    let relay = format!("while read -r line; do {dies_at_call}; printf '%s\\n' \"$line\"; done");
    project.write(
        "bridge.sh",
        format!("{relay} | '{binary}' reference bridge \"$1\""),
    );
    let mut run = project.command("run healthy.toml --format json");
    let output = run.args(["--stdio", "sh bridge.sh"]).assert().code(1);
    let run = super::Printed::from(output.get_output()).json();
    let crash = &run["scenarios"][0]["findings"][0];
    assert_eq!(crash["rule"], "client/crashed");
    assert_eq!(crash["fingerprint"]["step"], "call");
    assert_eq!(run["problems"].as_array().unwrap().len(), 1);
}

#[test]
fn verify_warns_of_a_misspelt_name_and_an_idle_update_says_so() {
    let workshop = crate::common::Workshop::new();
    let entry = "[[known]]\nscenario = 'refresh/server-530'\nreason = 'ours'\n";
    workshop.write("known.toml", entry);
    let (_, said) = workshop.text(&["verify", "known.toml"]);
    assert!(said.contains("refresh/server-503"), "{said}");

    let update = [
        "--client=reference",
        "--baseline=known.toml",
        "--update-baseline",
    ];
    let (_, said) = workshop.text(&[&["run", "refresh/server-503"], &update[..]].concat());
    assert!(said.contains("known.toml is up to date"), "{said}");
}
