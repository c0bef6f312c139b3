//! Leaks that a look at the sandbox after each step would miss.

use std::fs;

use super::{CREDENTIALS, TOKEN, after_call, assert_mentions, runs};
use crate::common::{HEALTHY, Workshop};

const ONE: &[&str] = &["healthy.toml"];

#[test]
fn what_others_could_read_for_a_moment_is_a_finding() {
    for (script, rule, words) in [
        (
            "umask 22; cd ~/.refhost/oauth; chmod 755 . ..; echo $token > new; chmod 600 new",
            "leak/readable-store",
            "until it was made private",
        ),
        (
            "umask 22; echo $token > $TMPDIR/a; rm $TMPDIR/a",
            "leak/file",
            "until it was deleted",
        ),
        (
            "umask 22; echo $token > $TMPDIR/a; : > $TMPDIR/a",
            "leak/file",
            "mode 0644",
        ),
        (
            "umask 22; cd; echo $token > a; echo > b; mv b a",
            "leak/file",
            "~/a",
        ),
        (
            "umask 77; cd; echo $token > a; chmod 640 a; rm a",
            "leak/file",
            "mode 0640",
        ),
        ("/bin/true $token", "leak/arguments", "/bin/true"),
    ] {
        for run in runs(|| after_call(CREDENTIALS, script), ONE) {
            assert_mentions(run.assert(&["fail"], &[rule]), "findings", words);
        }
    }
}

#[test]
fn a_file_that_was_open_only_before_it_got_the_secret_is_a_warning() {
    for close in ["chmod 600 new", "chmod 700 ."] {
        let script = format!(
            "umask 22; cd ~/.refhost/oauth; chmod 755 . ..; : > new; {close}; echo $token > new"
        );
        for run in runs(|| after_call(CREDENTIALS, &script), ONE) {
            run.assert(&["warn"], &["leak/private-too-late"]);
        }
    }
}

#[test]
fn what_nobody_else_could_read_is_not() {
    for script in [
        "umask 77; echo $token > $TMPDIR/a; rm $TMPDIR/a",
        "umask 22; cd $(mktemp -d); echo $token > a; rm a",
        "umask 22; cd ~/.refhost/oauth; chmod 700 .; echo $token > new; chmod 600 new",
        "umask 77; echo $token > \"$2/private\"; rm \"$2/private\"",
        "TOKEN=$token /bin/true",
        "echo $token > /dev/null",
    ] {
        for run in runs(|| after_call(CREDENTIALS, script), ONE) {
            run.assert(&["pass"], &[]);
        }
    }
}

#[test]
fn of_a_file_outside_the_sandbox_only_the_line_of_the_leak_is_shown() {
    let workshop = after_call(
        CREDENTIALS,
        "printf 'before\\nsent %s\\nafter\\n' $token >> \"$2/app.log\"",
    );
    let run = workshop.write("app.log", "the user's diary\n").run(ONE);
    run.assert(&["fail"], &["leak/file"]);
    assert_mentions(
        &run,
        "findings",
        &workshop.path("app.log").display().to_string(),
    );
    assert_eq!(
        run.findings().next().unwrap()["actual"],
        "sent ‹access-token#1›"
    );
    assert!(!run.json.to_string().contains("diary"));
    let left = fs::read_to_string(workshop.path("app.log")).unwrap();
    assert!(left.starts_with("the user's diary\nbefore\n") && left.ends_with("after\n"));
}

#[test]
fn a_file_that_cannot_be_read_back_does_not_pass_in_silence() {
    let workshop = after_call(CREDENTIALS, "umask 577; echo $token > \"$2/app.log\"");
    workshop
        .run_unprivileged(ONE)
        .assert(&["warn"], &["leak/not-scanned"]);
}

#[test]
fn a_write_to_a_shared_log_is_charged_to_the_scenario_that_made_it() {
    let script = "case $1 in *call-3-*) echo $token;; *) echo fine;; esac >> \"$2/app.log\"";
    let workshop = after_call(CREDENTIALS, script);
    workshop
        .write("leaky.toml", format!("{HEALTHY}[[step]]\ndo = 'call'"))
        .write("other.toml", HEALTHY);
    let run = workshop.run(&["healthy.toml", "leaky.toml", "other.toml", "--jobs=3"]);
    run.assert(&["pass", "fail", "pass"], &["leak/file"]);
}

#[test]
fn a_bridge_may_flush_a_log_in_its_current_folder_a_second_after_its_input_ends() {
    let make = || {
        let workshop = Workshop::new();
        workshop.script(
            "bridge.sh",
            &format!("reference bridge \"$1\"\n{TOKEN}\nsleep 1; echo $token > bridge.log"),
        );
        workshop
    };
    for run in runs(make, &["healthy.toml", "--stdio", "sh bridge.sh"]) {
        assert_mentions(
            run.assert(&["fail"], &["leak/file"]),
            "findings",
            "bridge.log",
        );
    }
}

#[test]
fn a_leak_that_needs_debug_logging_is_a_warning() {
    let head = format!("{CREDENTIALS}\n[debug]\nACME_TRACE = '1'");
    for (script, verdict, rule) in [
        (
            "[ -z \"$LOG_LEVEL\" ] || echo $token >&2",
            "warn",
            "leak/debug",
        ),
        (
            "[ -z \"$ACME_TRACE\" ] || echo $token | gzip > ~/trace.gz",
            "warn",
            "leak/debug",
        ),
        ("echo $token >&2", "fail", "leak/stderr"),
    ] {
        for run in runs(|| after_call(&head, script), &["leaks/debug-logging"]) {
            run.assert(&[verdict], &[rule]);
        }
    }
    let quiet = after_call(&head, "[ -z \"$ACME_TRACE\" ] || echo $token >&2");
    quiet.run(ONE).assert(&["pass"], &[]);
}

#[test]
fn without_the_watch_the_scan_remains_and_every_report_says_what_was_not_seen() {
    let off = ["healthy.toml", "--watch=off", "--out=out"];
    let workshop = after_call(CREDENTIALS, "echo $token > ~/a; rm ~/a");
    let run = workshop.run(&off);
    assert_mentions(
        run.assert(&["pass"], &[]),
        "notes",
        "the watch was turned off",
    );
    assert_mentions(&run, "rerun", "--watch off");
    assert!(
        workshop
            .text(&["run", off[0], off[1]])
            .1
            .contains("turned off")
    );
    for report in ["report.html", "junit.xml"] {
        assert!(
            fs::read_to_string(workshop.path("out").join(report))
                .unwrap()
                .contains("turned off"),
            "{report}"
        );
    }
    after_call(CREDENTIALS, "echo $token > ~/a")
        .run(&off)
        .assert(&["fail"], &["leak/file"]);
}
