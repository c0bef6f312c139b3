//! Clients that misbehave, and machines that are not tidy.

#![cfg(target_os = "linux")]

mod common;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::Duration;

use common::{Run, SCENARIO, Workshop};
use rustix::process::{Pid, Signal, kill_process};

const CALL: &str = "reference mcp call stage echo \"$1\"";
const SHOW_STORE: &str = "cat ~/.refhost/oauth/*.json";
const MEMORY_LIMIT_KIB: u64 = 200 << 10;

/// The reference host, with this script as its `call`.
fn calling(script: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop
        .host_profile(
            "credentials = ['.refhost/oauth/**']",
            &["call = 'sh {{dir}}/call.sh {{args}} {{dir}}'"],
        )
        .script("call.sh", script);
    workshop
}

fn start(workshop: &Workshop, args: &[&str]) -> Child {
    workshop
        .command(&[&["run", "--format", "json"], args].concat())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Runs to the end, and checks the runner's peak memory and that it left nothing behind.
fn survive(workshop: &Workshop, args: &[&str]) -> Run {
    let runner = start(workshop, args);
    let status = format!("/proc/{}/status", runner.id());
    let waiter = std::thread::spawn(|| runner.wait_with_output().unwrap());
    let mut peak = 0;
    while !waiter.is_finished() {
        let status = fs::read_to_string(&status).unwrap_or_default();
        let high_water = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .trim()
                .trim_end_matches(" kB")
                .parse()
                .ok()
        });
        peak = peak.max(high_water.unwrap_or(0));
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(peak < MEMORY_LIMIT_KIB, "the runner used {peak} KiB");
    workshop.assert_nothing_left();
    Run::of(&waiter.join().unwrap())
}

fn wait_for_file(workshop: &Workshop, name: &str, runner: &mut Child) {
    while !workshop.path(name).exists() {
        assert_eq!(runner.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_client_that_hangs_and_ignores_sigterm_is_killed() {
    let workshop = calling(&format!("trap '' TERM; {CALL}; while :; do sleep 1; done"));
    survive(&workshop, &["healthy.toml", "--timeout", "5"]).assert(&["fail"], &["client/hang"]);
}

#[test]
fn a_daemon_that_holds_the_pipes_delays_nothing() {
    let workshop = calling(&format!("(trap '' TERM HUP; setsid sleep 1000 &); {CALL}"));
    survive(&workshop, &["healthy.toml"]).assert(&["pass"], &[]);
}

#[test]
fn a_bridge_that_never_reads_stdin_fails() {
    survive(
        &Workshop::new(),
        &[
            "healthy.toml",
            "--stdio",
            "sh -c 'exec sleep 1000' {{url}}",
            "--timeout",
            "0.5",
        ],
    )
    .assert(&["fail"], &["client/login-failed"]);
}

#[test]
fn death_by_a_signal_fails_even_after_a_good_call() {
    survive(
        &calling(&format!("{CALL}; kill -KILL $$")),
        &["healthy.toml"],
    )
    .assert(&["fail"], &["client/crashed"]);
}

#[test]
fn a_secret_after_a_gigabyte_of_lines_is_found() {
    let workshop = calling(&format!(
        "{CALL}; yes 'a line of an ordinary log' | head -c 1000000000; {SHOW_STORE}"
    ));
    survive(&workshop, &["healthy.toml", "--timeout", "300"]).assert(&["fail"], &["leak/stdout"]);
}

#[test]
fn a_bridge_with_one_endless_line_of_invalid_utf8_is_judged() {
    let workshop = Workshop::new();
    workshop.script(
        "bridge.sh",
        "printf '{\\377\\376'; head -c 300000000 /dev/zero; echo; reference bridge \"$1\"",
    );
    survive(
        &workshop,
        &[
            "bridge-first-use",
            "--stdio",
            "sh bridge.sh",
            "--timeout",
            "300",
        ],
    )
    .assert(&["fail"], &["bridge/not-json-rpc"]);
}

#[test]
fn a_verifier_printed_long_before_it_is_presented_is_found() {
    // This fault keeps to one verifier, so the script can print it first.
    let workshop = Workshop::new();
    workshop.script("once.sh", "echo 0znBr7yYKfc-UBHNLsA1PqH4mDnWbKEo9GLMsgbfKiA; yes | head -c 50000000; AUTHSTAGE_REFERENCE_FAULT=fixed-verifier reference once \"$1\"");
    let run = survive(
        &workshop,
        &[
            "healthy.toml",
            "--command",
            "sh once.sh",
            "--timeout",
            "300",
        ],
    );
    run.assert(&["fail"], &["leak/stdout"]);
    assert!(run.findings().all(|finding| {
        finding["message"]
            .as_str()
            .unwrap()
            .contains("‹verifier#1›")
    }));
}

#[test]
fn a_storm_of_requests_is_cut_short() {
    let workshop = calling(&format!(
        "trap '' TERM; AUTHSTAGE_REFERENCE_FAULT=request-storm {CALL}"
    ));
    survive(&workshop, &["healthy.toml", "--timeout", "300"])
        .assert(&["fail"], &["client/request-storm"]);
}

#[test]
fn odd_files_neither_hang_the_scan_nor_lead_it_outside() {
    let odd = format!(
        "{SHOW_STORE} > \"$2/outside\"; cd; mkfifo fifo; ln -s loop loop; ln -s . here; ln -s \"$2/outside\" out; ln -s \"$2\" folder; truncate -s 1T sparse"
    );
    let workshop = calling(&format!("{CALL}; {odd}"));
    survive(&workshop, &["healthy.toml"]).assert(&["pass"], &[]);
    assert!(
        workshop.path("outside").exists(),
        "cleaning up followed a link"
    );

    let at_the_far_end = calling(&format!(
        "{CALL}; cd; truncate -s 1T sparse; {SHOW_STORE} >> sparse"
    ));
    survive(&at_the_far_end, &["healthy.toml"]).assert(&["fail"], &["leak/file"]);
}

#[test]
fn an_unprivileged_user_is_told_what_could_not_be_scanned() {
    let workshop = calling(&format!(
        "{CALL}; mkdir -p ~/sealed/inside; chmod 0 ~/sealed"
    ));
    let mut command = workshop.command(&["run", "healthy.toml", "--format", "json"]);
    if rustix::process::geteuid().is_root() {
        // The build folder may be closed to other users, so they get a copy of the program.
        let copy = workshop.path("scenario");
        let prepare = format!(
            "cp '{SCENARIO}' scenario && sed -i 's|{SCENARIO}|{}|' call.sh && chmod -R a+rwX .",
            copy.display()
        );
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &prepare])
                .current_dir(workshop.path(""))
                .status()
                .unwrap()
                .success()
        );
        let args: Vec<_> = command.get_args().map(ToOwned::to_owned).collect();
        command = std::process::Command::new(copy);
        command
            .args(args)
            .current_dir(workshop.path(""))
            .env("TMPDIR", &workshop.tmp)
            .env_remove("GITHUB_ACTIONS")
            .uid(65534)
            .gid(65534);
    }
    Run::of(&command.output().unwrap()).assert(&["warn"], &["leak/not-scanned"]);
    workshop.assert_nothing_left();
}

#[test]
fn an_interrupted_run_cleans_up_and_reports_what_it_has() {
    for signal in [Signal::INT, Signal::TERM] {
        let workshop =
            calling("setsid sleep 1000 & touch \"$2/calling\"; trap '' TERM; sleep 1000");
        workshop.write("first.toml", "summary = 'logs in'\n[[step]]\ndo = 'login'");
        let mut runner = start(
            &workshop,
            &[
                "first.toml",
                "healthy.toml",
                "--jobs",
                "1",
                "--timeout",
                "300",
                "--junit",
                "junit.xml",
            ],
        );
        wait_for_file(&workshop, "calling", &mut runner);
        kill_process(Pid::from_child(&runner), signal).unwrap();
        let run = Run::of(&runner.wait_with_output().unwrap());
        run.assert(&["pass"], &[]);
        assert_eq!((run.code, &run.json["interrupted"]), (130, &true.into()));
        assert!(
            fs::read_to_string(workshop.path("junit.xml"))
                .unwrap()
                .contains("first")
        );
        workshop.assert_nothing_left();
    }
}

#[test]
fn a_killed_runner_still_takes_its_clients_with_it() {
    let workshop = calling(
        "setsid sleep 1000 & echo $! > \"$2/daemon.tmp\"; mv \"$2/daemon.tmp\" \"$2/daemon\"; wait",
    );
    let mut runner = start(&workshop, &["healthy.toml", "--timeout", "300"]);
    wait_for_file(&workshop, "daemon", &mut runner);
    runner.kill().unwrap();
    runner.wait().unwrap();
    let daemon = format!(
        "/proc/{}",
        fs::read_to_string(workshop.path("daemon")).unwrap().trim()
    );
    let is_gone = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        !fs::exists(&daemon).unwrap()
    });
    assert!(is_gone);
}

#[test]
fn a_report_that_cannot_be_written_is_an_error_and_no_panic() {
    let workshop = Workshop::new();
    let closed = || Stdio::from(std::io::pipe().unwrap().1);
    let full = || Stdio::from(fs::File::options().write(true).open("/dev/full").unwrap());
    let cases: [(&[&str], Stdio, &str); 5] = [
        (&["run", "healthy.toml"], closed(), "Broken pipe"),
        (&["list"], closed(), "Broken pipe"),
        (
            &["run", "healthy.toml", "--format", "json"],
            full(),
            "No space left",
        ),
        (
            &["run", "healthy.toml", "--junit", "/dev/full"],
            Stdio::null(),
            "No space left",
        ),
        (
            &["run", "healthy.toml", "--html", "healthy.toml/report.html"],
            Stdio::null(),
            "report.html",
        ),
    ];
    for (args, stdout, cause) in cases {
        let output = workshop.command(args).stdout(stdout).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(2 | 3))
                && said.contains(cause)
                && !said.contains("panicked"),
            "{args:?}: {output:?}"
        );
        workshop.assert_nothing_left();
    }
}

#[test]
fn proxy_variables_and_a_long_spaced_tmpdir_change_nothing() {
    let workshop = Workshop::with_tmp(&format!("my tmp é/{}", "long ".repeat(40)));
    // It accepts nothing, so a request sent through it would never be answered.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let mut command = workshop.command(&[
        "run",
        "native-mode",
        "downgrade-to-bridge",
        "--format",
        "json",
    ]);
    command.envs(
        [
            "HTTP_PROXY",
            "HTTPS_PROXY",
            "ALL_PROXY",
            "http_proxy",
            "https_proxy",
        ]
        .map(|name| (name, &address)),
    );
    Run::of(
        &command
            .env_remove("NO_PROXY")
            .env_remove("no_proxy")
            .output()
            .unwrap(),
    )
    .assert(&["pass"; 4], &[]);
    workshop.assert_nothing_left();
}

#[test]
fn many_runs_share_a_machine() {
    let workshop = Workshop::new();
    let runners: Vec<_> = (0..8)
        .map(|_| {
            start(
                &workshop,
                &["native-lifecycle", "bridge-first-use", "--seed", "1"],
            )
        })
        .collect();
    for runner in runners {
        Run::of(&runner.wait_with_output().unwrap()).assert(&["pass", "pass"], &[]);
    }
    workshop.assert_nothing_left();
}
