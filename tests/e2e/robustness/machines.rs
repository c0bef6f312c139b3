//! Signals, full disks, odd environments and crowded machines.

use std::fs;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{CALL, calling, start};
use crate::common::{HEALTHY, Run, SCENARIO, Workshop};

fn wait_for_file(workshop: &Workshop, name: &str, runner: &mut Child) {
    while !workshop.path(name).exists() {
        assert_eq!(runner.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// `scenario run … --format json`, from a shell that `launcher` starts and that runs `setup` first.
fn run_after(workshop: &Workshop, launcher: &[&str], setup: &str, args: &str) -> Output {
    let has_profile = workshop.path("scenario.toml").exists();
    let client = if has_profile {
        ""
    } else {
        "--client reference"
    };
    let script = format!("{setup} && exec \"$0\" run --format json {client} {args}");
    Command::new("env")
        .args(launcher)
        .args(["sh", "-c", &script, SCENARIO])
        .current_dir(workshop.path(""))
        .env("TMPDIR", &workshop.tmp)
        .env_remove("GITHUB_ACTIONS")
        .output()
        .unwrap()
}

#[test]
fn an_unprivileged_user_is_told_what_could_not_be_scanned() {
    let workshop = calling(&format!(
        "{CALL}; mkdir -p ~/sealed/inside; chmod 0 ~/sealed"
    ));
    workshop
        .run_unprivileged(&["healthy.toml"])
        .assert(&["warn"], &["leak/not-scanned"]);
    workshop.assert_nothing_left();
}

const NEVER_ENDS: &str = "setsid sleep 1000 & touch \"$2/calling\"; trap '' TERM; sleep 1000";

#[test]
fn a_run_that_is_interrupted_in_its_survey_cleans_up() {
    let workshop = calling(NEVER_ENDS);
    let args = ["consent/pkce", "healthy.toml", "--timeout", "300"];
    let mut runner = start(&workshop, &args);
    wait_for_file(&workshop, "calling", &mut runner);
    kill_process(Pid::from_child(&runner), Signal::INT).unwrap();
    let run = Run::of(&runner.wait_with_output().unwrap());
    assert_eq!((run.code, run.scenarios().len()), (130, 0));
    workshop.assert_nothing_left();
}

#[test]
fn an_interrupted_run_cleans_up_and_reports_what_it_has() {
    for signal in [Signal::INT, Signal::TERM] {
        let workshop = calling(&format!(
            "[ $AUTHSTAGE_SCENARIO = survey ] && exit; {NEVER_ENDS}"
        ));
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
        (&["list"], full(), "No space left"),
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

#[test]
fn a_long_scenario_needs_few_file_descriptors() {
    let workshop = calling(&format!("{CALL}; echo done >&2"));
    workshop.write("long.toml", format!("{HEALTHY}repeat = 60"));
    Run::of(&run_after(&workshop, &[], "ulimit -n 100", "long.toml")).assert(&["pass"], &[]);
}

#[test]
fn many_jobs_fit_under_a_low_limit_on_open_files() {
    // A soft limit is raised. Under a hard one, fewer scenarios run at once.
    for limit in ["ulimit -Sn 128", "ulimit -n 128"] {
        let workshop = Workshop::new();
        let run = Run::of(&run_after(
            &workshop,
            &[],
            limit,
            "'providers/*-login' -j16",
        ));
        run.assert(&vec!["pass"; run.scenarios().len().max(12)], &[]);
        workshop.assert_nothing_left();
    }
}

#[test]
fn output_that_cannot_be_spooled_is_the_harnesss_error() {
    let workshop = calling(&format!("{CALL}; head -c 20000000 /dev/zero"));
    let small_files = "trap '' XFSZ; ulimit -f 8000";
    let run = Run::of(&run_after(&workshop, &[], small_files, "healthy.toml"));
    run.assert(&["error"], &[]);
    let reason = run.scenarios()[0]["reason"].as_str().unwrap();
    assert!(run.code == 3 && reason.contains("cannot spool"), "{reason}");
    workshop.assert_nothing_left();
}

#[test]
fn a_client_that_fails_on_a_full_disk_is_not_blamed() {
    let workshop = Workshop::new();
    workshop.host_profile("", &["login = 'sh {{dir}}/login.sh'"]);
    let fill = "cat /dev/zero > ~/filler";
    workshop.script(
        "login.sh",
        &format!("exec >/dev/null 2>&1; {fill}; reference mcp login stage"),
    );
    let (own_mounts, small_disk) = (
        ["unshare", "-rm"],
        "mount -t tmpfs -o size=8m none \"$TMPDIR\"",
    );
    if !run_after(&workshop, &own_mounts, &format!("{small_disk}; exit"), "")
        .status
        .success()
    {
        return eprintln!("not run: this system lets no test mount a small disk");
    }
    let run = Run::of(&run_after(
        &workshop,
        &own_mounts,
        small_disk,
        "healthy.toml",
    ));
    run.assert(&["error"], &[]);
    let reason = run.scenarios()[0]["reason"].as_str().unwrap();
    assert!(
        run.code == 3 && reason.contains("No space left"),
        "{reason}"
    );

    let full_disk = format!("{small_disk} && ! cat /dev/zero > \"$TMPDIR/filler\" 2>&-");
    let output = run_after(&workshop, &own_mounts, &full_disk, "healthy.toml");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(3) && said.contains("No space left"),
        "{said}"
    );
}
