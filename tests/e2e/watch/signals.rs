//! Signals that interrupt a call while the watch keeps it waiting.

use super::{CREDENTIALS, after_call, assert_mentions, before_call, runs};
use crate::common::Workshop;

/// Renames a file for as long as it takes a thousand signals to arrive. Perl's handlers restart no
/// call, and on a local disk they need not: without the watch, `rename` never fails with `EINTR`.
const SAVES_AMID_SIGNALS: &str = r#"
use Time::HiRes 'ualarm';
chdir $ENV{TMPDIR}; open F, '>', 'state' or die;
$SIG{ALRM} = sub { $signals++ }; ualarm 100, 100;
while ($signals < 1000) { rename 'state', 'state' or $ARGV[0] eq 'patient' or die "cannot save: $!" }
ualarm 0;
"#;

fn saving(script: &str) -> Workshop {
    let workshop = before_call(script);
    workshop.write("save.pl", SAVES_AMID_SIGNALS);
    workshop
}

#[test]
fn a_correct_client_is_not_blamed_for_a_call_that_the_watch_failed() {
    for flag in ["--watch=auto", "--offline"] {
        let make = || saving("perl save.pl fragile");
        for run in runs(make, &["healthy.toml", "--strict", flag]) {
            assert_mentions(
                run.assert(&["pass"], &[]),
                "notes",
                "system calls disturbed it",
            );
            assert_eq!(run.code, 0);
        }
    }
}

#[test]
fn whoever_demands_the_watch_is_warned_of_the_run_without_it() {
    saving("perl save.pl fragile")
        .run(&["healthy.toml", "--watch=on"])
        .assert(&["warn"], &["leak/not-scanned"]);
}

#[test]
fn one_interruption_late_in_a_scenario_costs_neither_a_finding_nor_the_watch() {
    let once = "case $1 in *call-3-*) [ -e met ] || { touch met; perl save.pl fragile; };; esac";
    let workshop = saving(once);
    let steps = "[[step]]\ndo = 'login'\n[[step]]\ndo = 'call'\n[[step]]\ndo = 'call'";
    workshop.write("late.toml", format!("summary = 'calls twice'\n{steps}"));
    let run = workshop.run(&["late.toml"]);
    run.assert(&["pass"], &[]);
    assert!(workshop.path("met").exists());
    assert!(!run.json.to_string().contains("system calls disturbed it"));
}

#[test]
fn a_faulty_client_is_still_caught() {
    let fleeting_file = "umask 22; echo $token > ~/a; rm ~/a";
    for (script, rule) in [
        ("perl save.pl fragile; exit 1", "client/call-failed"),
        ("perl save.pl fragile; echo $token >&2", "leak/stderr"),
        ("/bin/true $token; perl save.pl fragile", "leak/arguments"),
        (
            &format!("{fleeting_file}; perl save.pl fragile"),
            "leak/file",
        ),
        (
            &format!("perl save.pl patient; {fleeting_file}"),
            "leak/file",
        ),
    ] {
        let run = saving(script).run(&["healthy.toml"]);
        run.assert(&["fail"], &[rule]);
    }
}

#[test]
fn an_interruption_does_not_hide_the_bug_that_would_have_come_after_it() {
    let workshop = after_call(
        CREDENTIALS,
        "perl \"$2/save.pl\" fragile && echo $token >&2",
    );
    let run = workshop
        .write("save.pl", SAVES_AMID_SIGNALS)
        .run(&["healthy.toml"]);
    run.assert(&["fail"], &["leak/stderr"]);
}

#[test]
fn a_leak_that_is_carried_over_from_an_interrupted_run_is_redacted() {
    let workshop = saving("echo $token >> tokens; /bin/true $token; perl save.pl fragile");
    let run = workshop.run(&["healthy.toml"]);
    assert!(run.rules().contains(&"leak/arguments"), "{:?}", run.rules());
    let tokens = std::fs::read_to_string(workshop.path("tokens")).unwrap();
    assert!(tokens.lines().count() > 1);
    assert!(
        !tokens
            .lines()
            .any(|token| run.json.to_string().contains(token))
    );
}
