//! The keyring, connections beyond loopback, and clients that the watch hinders.

use std::process::Command;

use super::{CREDENTIALS, after_call, assert_mentions, runs};
use crate::common::{Run, SCENARIO, Workshop};

/// The reference host, which logs in only if `condition` succeeds.
fn logging_in_if(condition: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop.host_profile(CREDENTIALS, &["login = 'sh {{dir}}/login.sh {{dir}}'"]);
    workshop.script(
        "login.sh",
        &format!("{condition} && reference mcp login stage"),
    );
    workshop
}

/// The key would go into the keyring of the process, which ends with it.
#[test]
fn the_kernel_keyring_is_refused_and_the_report_says_so() {
    let add_key = if cfg!(target_arch = "x86_64") {
        248
    } else {
        217
    };
    let script = format!(
        r#"perl -e '@a = qw(user name text); exit !(syscall({add_key}, @a, 4, -2) < 0 && $!{{ENOSYS}})'"#
    );
    for run in runs(|| logging_in_if(&script), &["healthy.toml"]) {
        assert_mentions(run.assert(&["pass"], &[]), "notes", "keyring was refused");
    }
    let (_, doctor) = logging_in_if(&script).text(&["doctor"]);
    assert!(doctor.contains("keyring was refused"), "{doctor}");
}

/// In a network namespace of its own, where 192.0.2.1 is a test host that only says whether it was reached.
fn beside_a_test_host(flags: &str) -> (Run, bool) {
    let workshop = after_call(
        CREDENTIALS,
        "curl -s --noproxy '*' http://192.0.2.1:8000; true",
    );
    let host = "require('http').createServer((_, reply) => { require('fs').writeFileSync('reached', ''); reply.end() }).listen(8000, '192.0.2.1', () => console.log())";
    workshop.write("host.js", host).script(
        "isolated.sh",
        &format!(
            "set -e; ip link set lo up; ip address add 192.0.2.1 dev lo; mkfifo ready\n\
         node host.js > ready & trap \"kill $!\" EXIT; read _ < ready\n\
         '{SCENARIO}' run healthy.toml --format=json {flags}"
        ),
    );
    let mut unshare = Command::new("unshare");
    let output = unshare
        .args(["-rn", "sh", "isolated.sh"])
        .current_dir(workshop.path(""))
        .env_remove("GITHUB_ACTIONS")
        .output();
    (Run::of(&output.unwrap()), workshop.path("reached").exists())
}

#[test]
fn a_connection_beyond_loopback_is_listed_and_can_be_refused() {
    for (flags, gets_through, words) in [
        ("", true, "tried"),
        ("--offline", false, "was refused"),
        ("--url https://mcp.example.test/mcp", false, "was refused"),
    ] {
        let (run, reached) = beside_a_test_host(flags);
        let note = format!("{words} connections beyond loopback: 192.0.2.1:8000");
        assert_mentions(run.assert(&["pass"], &[]), "notes", &note);
        assert_eq!(reached, gets_through, "{flags}");
    }
}

#[test]
fn what_needs_the_watch_is_refused_without_it() {
    let (code, text) = Workshop::new().text(&["run", "healthy.toml", "--offline", "--watch=off"]);
    assert!(
        code == 2 && text.contains("--offline needs the watch"),
        "{text}"
    );
}

/// A process can have one listener only, so a runner inside a runner can have no watch.
#[test]
fn a_client_that_works_only_without_the_watch_is_run_without() {
    let inner = format!(
        "cd \"$1\" && '{SCENARIO}' run healthy.toml --client reference --watch on > /dev/null"
    );
    let workshop = logging_in_if(&inner);
    let run = workshop.run(&["healthy.toml"]);
    assert_mentions(
        run.assert(&["pass"], &[]),
        "notes",
        "works only without the watch",
    );
    workshop
        .run(&["healthy.toml", "--watch=on"])
        .assert(&["fail"], &["client/login-failed"]);
}
