//! The eight acceptance scenarios, and what a run says when one fails.

use crate::common::Workshop;

#[test]
fn the_reference_client_passes_all_eight() {
    let workshop = Workshop::new();
    let run = workshop.run(&[]);
    run.assert(&["pass"; 8], &[]);
    assert_eq!(
        (run.code, &run.json["schema"], &run.json["client"]),
        (0, &1.into(), &"reference".into())
    );
    workshop.assert_nothing_left();
}

#[test]
fn each_of_the_eight_fails_for_the_right_rule() {
    let cases = [
        (
            "bridge-setup",
            "rewrites-config",
            "extension/config-damaged",
        ),
        ("bridge-first-use", "logs-to-stdout", "bridge/not-json-rpc"),
        (
            "expired-token-refresh",
            "keeps-old-refresh-token",
            "refresh/reused-token",
        ),
        (
            "native-setup",
            "setup-skips-login",
            "extension/no-host-login",
        ),
        (
            "native-lifecycle",
            "logout-leaves-backup",
            "storage/token-left",
        ),
        ("native-401-retry", "no-resend", "retry/no-resend"),
        (
            "downgrade-to-bridge",
            "never-downgrades",
            "extension/no-bridge-entry",
        ),
        (
            "disconnect",
            "disconnect-wipes-store",
            "extension/other-credentials-lost",
        ),
    ];
    for (scenario, fault, rule) in cases {
        let run = Workshop::new().run(&[scenario, "--client", &format!("reference:{fault}")]);
        assert_eq!((run.code, run.verdicts()), (1, vec!["fail"]), "{scenario}");
        assert!(run.rules().contains(&rule), "{scenario}: {:#}", run.json);
    }
}

#[test]
fn programs_that_are_no_client_pass_nothing_and_leave_nothing() {
    for shape in ["--stdio", "--command"] {
        // `sleep` takes the appended URL for a bad duration, so it is also tried with that kept away.
        for program in ["true", "false", "sleep 100", "env URL={{url}} sleep 100"] {
            let workshop = Workshop::new();
            let run = workshop.run(&[shape, program, "--timeout", "0.3", "--keep-going"]);
            assert_eq!(
                (run.code, run.rules()),
                (1, vec!["client/login-failed"]),
                "{shape} {program}"
            );
            assert!(
                run.verdicts()
                    .iter()
                    .all(|verdict| ["fail", "skip"].contains(verdict)),
                "{shape} {program}"
            );
            workshop.assert_nothing_left();
        }
    }
}

#[test]
fn a_profile_whose_every_command_does_nothing_passes_nothing_in_the_catalogue() {
    for program in ["true", "false"] {
        let workshop = Workshop::new();
        let verbs = [
            "login",
            "status",
            "call",
            "logout",
            "bridge",
            "setup",
            "disconnect",
            "capabilities",
        ];
        let commands: String = verbs
            .iter()
            .map(|verb| format!("{verb} = '{program} {{{{url}}}} {{{{header_secret}}}} {{{{scope}}}} {{{{redirect_uri}}}}'\n"))
            .collect();
        let features = "'cimd', 'pre-registered', 'client-credentials', 'private-key-jwt', 'jwt-bearer', 'token-exchange', 'device', 'dpop', 'openid'";
        workshop.write("scenario.toml", format!("features = [{features}]\nclient_metadata = '{{}}'\n[extension]\nconfig = 'mcp.json'\nhost = 'acme'\n[commands]\n{commands}"));
        let run = workshop.run(&["all", "--keep-going"]);
        let others: Vec<_> = run
            .scenarios()
            .iter()
            .filter(|scenario| scenario["verdict"] != "fail" && scenario["suite"] != "users")
            .filter(|scenario| scenario["reason"] != "the sandbox has no keyring")
            .filter(|scenario| !scenario["reason"].to_string().contains("this builds on"))
            .map(|scenario| &scenario["name"])
            .collect();
        assert!(
            others.is_empty() && run.scenarios().len() > 8,
            "{program} did not fail {others:?}"
        );
        let service = format!(
            "features = ['users']\n[service]\nrun = '{program} {{{{port}}}}'\n[commands]\nlogin.open = '/'\ncall.http = '/'\nlogout.http = '/'"
        );
        workshop.write("scenario.toml", service);
        let run = workshop.run(&["users", "--keep-going"]);
        assert!(run.verdicts().iter().all(|it| *it == "fail"), "{run:?}");
    }
}

#[test]
fn a_failure_is_enough_to_fix_the_bug_from() {
    let (code, text) = Workshop::new().text(&[
        "run",
        "refresh/many-rotations",
        "--client",
        "reference:keeps-old-refresh-token",
        "--seed",
        "7",
    ]);
    assert_eq!(code, 1);
    let wanted = [
        "refresh/reused-token",
        "OAuth 2.1 §4.3.2",
        "the old one is never presented again",
        "‹refresh-token#1› was presented again",
        "scenarios/catalogue/refresh/many-rotations.toml:",
        "invalid_grant",
        "stderr",
        "Store the new refresh token at once",
        "scenario run refresh/many-rotations --client reference:keeps-old-refresh-token --seed 7",
    ];
    for part in wanted {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn exit_codes_tell_the_outcomes_apart() {
    let workshop = Workshop::new();
    let code = |args: &[&str]| workshop.text(&[&["run"], args].concat()).0;
    assert_eq!(
        code(&["consent/state-sent", "--client", "reference:no-state"]),
        0
    );
    assert_eq!(
        code(&[
            "consent/state-sent",
            "--client",
            "reference:no-state",
            "--strict"
        ]),
        1
    );
    assert_eq!(code(&["no-such-scenario"]), 2);
    assert_eq!(code(&["--client", "reference:no-such-fault"]), 2);
    assert_eq!(code(&["--stdio", "no-such-program"]), 2);
    assert_eq!(code(&["bridge-setup", "--stdio", "true"]), 4);
    let no_tmp = workshop
        .command(&["run"])
        .env("TMPDIR", workshop.path("missing"))
        .output()
        .unwrap();
    assert_eq!(no_tmp.status.code(), Some(3));
}

#[test]
fn a_client_that_never_gets_a_token_stops_the_run_with_a_diagnosis() {
    let run = Workshop::new().run(&["discovery", "--command", "true", "--jobs", "1"]);
    assert_eq!(run.code, 1);
    // Of about fifty: three that show it, and at most sixteen that had started by then.
    let failed = run.verdicts().iter().filter(|it| **it == "fail").count();
    assert!((3..=3 + 16).contains(&failed), "{:?}", run.verdicts());
    assert!(
        run.json["diagnosis"]
            .as_str()
            .unwrap()
            .contains("no connection")
    );
}

#[test]
fn list_and_explain_describe_the_catalogue() {
    let workshop = Workshop::new();
    let (code, listed) = workshop.text(&["list", "--format", "json"]);
    let listed: Vec<serde_json::Value> = serde_json::from_str(&listed).unwrap();
    assert_eq!(code, 0, "a built-in scenario does not load");
    let in_suite = |suite: &str| {
        listed
            .iter()
            .filter(|entry| entry["suites"].as_array().unwrap().contains(&suite.into()))
            .count()
    };
    assert_eq!(
        [
            in_suite("acceptance"),
            in_suite("native-mode"),
            in_suite("bridge-mode")
        ],
        [8, 3, 5]
    );

    assert!(
        workshop
            .text(&["list", "refresh/two-*es"])
            .1
            .starts_with("refresh/two-processes  Two processes")
    );
    assert!(
        workshop
            .text(&["list", "--clients"])
            .1
            .lines()
            .any(|line| line.starts_with("mcp-remote") && line.contains("0.15.1"))
    );
    assert!(
        workshop
            .text(&["explain", "native-401-retry"])
            .1
            .contains("retry/unbounded (error, contract)")
    );
    assert!(
        workshop
            .text(&["explain", "refresh/reused-token"])
            .1
            .contains("refresh/many-rotations")
    );
    let (code, text) = workshop.text(&["explain", "refresh/reused-tokens"]);
    assert!(
        code == 2 && text.contains("did you mean `refresh/reused-token`?"),
        "{text}"
    );
}
