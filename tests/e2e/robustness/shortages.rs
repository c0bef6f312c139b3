//! Machines that run out of processes or descriptors. That is never the client's fault.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use super::{CALL, calling};
use crate::common::{Run, SCENARIO, Workshop};

/// Runs `scenario run … --format json` under `prlimit`, as a user whom `--nproc` binds. It has a
/// user namespace of its own, so that the limit counts no process but those of this run.
fn run_limited(workshop: &Workshop, limit: &str, args: &str) -> Output {
    // The build folder may be closed to other users, so they get the program here.
    let prepare = format!(
        "chmod -R a+rwX . && find . -name '*.sh' -exec sed -i \"s|{SCENARIO}|$PWD/scenario|\" {{}} + && \
         {{ [ -e scenario ] || ln '{SCENARIO}' . || cp '{SCENARIO}' .; }}"
    );
    let mut shell = Command::new("sh");
    let shell = shell.args(["-c", &prepare]).current_dir(workshop.path(""));
    assert!(shell.status().unwrap().success());
    let mut command = Command::new("unshare");
    if rustix::process::geteuid().is_root() {
        command.uid(65534).gid(65534);
    }
    command
        .args(["-c", "prlimit", limit, "./scenario", "run", "--format=json"])
        .args(args.split(' '))
        .current_dir(workshop.path(""))
        .env("TMPDIR", &workshop.tmp)
        .env_remove("GITHUB_ACTIONS");
    let output = command.output().unwrap();
    workshop.assert_nothing_left();
    output
}

#[track_caller]
fn assert_refused(output: &Output, advice: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && said.contains(advice),
        "{output:?}"
    );
}

#[track_caller]
fn assert_harness_error(output: &Output, cause: &str) {
    let run = Run::of(output);
    let reason = run.assert(&["error"], &[]).scenarios()[0]["reason"].to_string();
    assert!(run.code == 3 && reason.contains(cause), "{reason}");
}

#[test]
fn a_limit_that_is_too_low_for_one_scenario_is_refused_at_once() {
    let workshop = calling(CALL);
    for limit in [1, 3, 8, 11, 14, 40] {
        let output = run_limited(&workshop, &format!("--nproc={limit}"), "healthy.toml");
        assert_refused(&output, "ulimit -u");
    }
    for limit in [8, 16, 24, 32] {
        let output = run_limited(&workshop, &format!("--nofile={limit}"), "healthy.toml");
        assert_refused(&output, "ulimit -n");
    }
}

#[test]
fn many_jobs_fit_under_a_low_limit_on_processes() {
    let args = "providers/*-login -j16 --client=reference";
    let run = Run::of(&run_limited(&Workshop::new(), "--nproc=80", args));
    run.assert(&vec!["pass"; run.scenarios().len().max(12)], &[]);
}

#[test]
fn a_client_that_cannot_fork_is_not_blamed_and_nothing_outlives_the_run() {
    // The shell ends at the first fork that fails, and leaves all the sleepers behind.
    let workshop = calling("for _ in $(seq 200); do sleep 1000 > /dev/null 2>&1 & done");
    let output = run_limited(&workshop, "--nproc=100", "healthy.toml");
    assert_harness_error(&output, "ulimit -u");
}

/// A command's parent is its supervisor, so this leaves only the harness short.
const STARVE_SUPERVISOR: &str = "prlimit --pid $PPID";

#[test]
fn a_command_that_the_supervisor_cannot_start_is_not_blamed() {
    for (limit, cause) in [
        ("--nproc=1", "temporarily unavailable"),
        ("--nofile=8", "Too many open files"),
    ] {
        let workshop = Workshop::new();
        let login = format!("reference mcp login stage; {STARVE_SUPERVISOR} {limit}");
        workshop
            .script("login.sh", &login)
            .host_profile("", &["login = 'sh {{dir}}/login.sh'"]);
        let output = run_limited(&workshop, "--nproc=500", "healthy.toml");
        assert_harness_error(&output, cause);
    }
}

#[test]
fn a_supervisor_that_can_start_no_thread_still_ends_every_process() {
    let workshop = calling(&format!(
        "setsid sleep 1000 & {STARVE_SUPERVISOR} --nproc=1; exec sleep 1000"
    ));
    let output = run_limited(&workshop, "--nproc=500", "healthy.toml --timeout=2");
    let run = Run::of(&output);
    assert_eq!(run.scenarios()[0]["steps"][1]["outcome"], "timed-out");
}

#[test]
fn a_connection_that_the_stage_cannot_accept_is_not_the_clients_timeout() {
    let workshop = Workshop::new();
    // Each process holds fewer connections than its own limit, and together they pass the runner's.
    let hold = "use IO::Socket::INET; ($port) = $ARGV[0] =~ /:(\\d+)/;
        @held = map IO::Socket::INET->new(\"127.0.0.1:$port\"), 1..60; close STDOUT; sleep 1000";
    let login =
        "for _ in 1 2; do : $(perl \"$1/hold.pl\" \"$2\" &); done; reference mcp login stage";
    workshop
        .write("hold.pl", hold)
        .script("login.sh", login)
        .host_profile("", &["login = 'sh {{dir}}/login.sh {{dir}} {{url}}'"]);
    let output = run_limited(&workshop, "--nofile=100", "healthy.toml --timeout=3");
    assert_harness_error(&output, "Too many open files");
}

#[test]
fn a_temporary_folder_whose_path_is_not_text_is_refused() {
    let workshop = Workshop::new();
    let folder = workshop.tmp.join(OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&folder).unwrap();
    for args in [["run", "native-mode"], ["doctor", "--client=reference"]] {
        let output = workshop.command(&args).env("TMPDIR", &folder).output();
        assert_refused(&output.unwrap(), "TMPDIR");
    }
}
