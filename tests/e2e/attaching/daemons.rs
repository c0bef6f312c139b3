//! When a profile's `start` is run, and what its failure is called.

use crate::common::{HEALTHY, Workshop};

const PROXY: &str = "network/proxy-throughout";

/// The reference host, whose calls work only while the daemon that `start` stands for is up.
fn daemon(start: &str) -> Workshop {
    let workshop = Workshop::new();
    let commands = [
        "start = 'sh {{dir}}/start.sh'",
        "stop = 'rm -f {{home}}/up'",
        "call = 'sh {{dir}}/call.sh {{args}}'",
    ];
    workshop
        .host_profile("credentials = ['.refhost/oauth/**']", &commands)
        .script("start.sh", start)
        .script(
            "call.sh",
            "test -e ~/up && reference mcp call stage echo \"$1\"",
        );
    workshop
}

#[test]
fn start_follows_the_login_even_where_a_call_comes_first() {
    let with_login = "ls ~/.refhost/oauth/*.json && touch ~/up";
    // The second reads its login only as it starts, and does not mind finding none.
    for start in [with_login.to_owned(), format!("{with_login}; true")] {
        daemon(&start)
            .run(&["network/proxy-honoured", PROXY])
            .assert(&["pass"; 2], &[]);
    }
}

#[test]
fn a_start_that_failed_is_run_again_for_the_next_call() {
    let workshop = daemon("test -e ~/tried && touch ~/up; touch ~/tried; test -e ~/up");
    let scenario = format!("{HEALTHY}outcome = 'any'\n[[step]]\ndo = 'call'\n");
    workshop
        .write("twice.toml", scenario)
        .run(&["twice.toml"])
        .assert(&["pass"], &[]);
}

#[test]
fn a_failing_start_is_named_as_the_problem() {
    // The second works on a healthy stage, so that no control run can clear the scenario's rule.
    let unless_proxied = "test -z \"$HTTPS_PROXY\" || exit 3; touch ~/up";
    for start in ["exit 3", unless_proxied] {
        let workshop = daemon(start);
        let mut command = workshop.command(&["run", PROXY, "--format", "json"]);
        let output = command.env_remove("HTTPS_PROXY").output().unwrap();
        let run = crate::common::Run::of(&output);
        let problems = run.json["problems"].as_array().unwrap();
        assert_eq!(problems.len(), 1, "{problems:?}");
        assert_eq!(problems[0]["rule"], "client/command-failed");
        assert!(problems[0].to_string().contains("`start` failed (exit 3)"));
    }
    super::assert_says(
        &daemon("exit 3"),
        &["doctor"],
        1,
        &["BROKEN  its daemon starts"],
    );
}
