//! Every way to attach a client, with the reference client behind small shell scripts.

use crate::common::{HEALTHY, SCENARIO, Workshop};

const CALL: &str = "call = 'sh {{dir}}/call.sh {{args}}'";
const STORE: &str = "credentials = ['.refhost/oauth/**']";

#[test]
fn a_stdio_bridge_needs_no_profile() {
    let run = Workshop::new().run(&[
        "bridge-first-use",
        "native-401-retry",
        "native-lifecycle",
        "--stdio",
        &format!("'{SCENARIO}' reference bridge"),
    ]);
    run.assert(&["pass", "pass", "skip"], &[]);
    assert!(
        run.scenarios()[0]["notes"][0]
            .as_str()
            .unwrap()
            .contains("was taken for the credential store")
    );
}

#[test]
fn the_skips_that_follow_from_a_shape_are_one_line_with_no_advice() {
    let bridge = format!("'{SCENARIO}' reference bridge");
    let selectors = ["users", "native-lifecycle", "native-setup", "disconnect"];
    let (code, text) =
        Workshop::new().text(&[&["run", "--stdio", &bridge], &selectors[..]].concat());
    let skips = Vec::from_iter(text.lines().filter(|line| line.starts_with("Skipped")));
    assert_eq!((code, skips.len()), (4, 1), "{text}");
    assert!(
        text.contains("does not apply to a stdio bridge") && !text.contains("the profile needs"),
        "{text}"
    );
}

#[test]
fn a_skip_asks_for_a_key_only_if_the_profile_lacks_it_and_it_would_help() {
    let workshop = Workshop::new();
    let status = "status = '{{scenario}} reference mcp status {{server}}'";
    let bridge = "bridge = '{{scenario}} reference bridge {{url}}'";
    let enabled_by = |head: &str, step: &str| {
        workshop.write("own.toml", format!("{head}\n{HEALTHY}[[step]]\n{step}"));
        let run = workshop.run(&["own.toml"]);
        run.assert(&["skip"], &[]).scenarios()[0]["enabled_by"]
            .as_str()
            .map(String::from)
    };
    let ask_status = "do = 'status'\nconnected = true";

    workshop.host_profile("", &["login", "call", status, bridge]);
    assert_eq!(enabled_by("via = 'bridge'", ask_status), None);
    workshop.host_profile("", &[status, bridge]);
    assert_eq!(
        enabled_by("via = 'bridge'\nneeds = ['bridge']", ask_status),
        None
    );
    let for_logout = enabled_by("via = 'bridge'", "do = 'logout'");
    assert_eq!(for_logout.as_deref(), Some("commands.logout"));
    workshop.host_profile("credentials = []", &["login", "call", bridge]);
    assert_eq!(enabled_by("needs = ['store']", "do = 'call'"), None);
}

#[test]
fn a_bridge_that_keeps_its_login_in_memory_is_not_restarted() {
    let bridge =
        format!("env AUTHSTAGE_REFERENCE_FAULT=never-stores '{SCENARIO}' reference bridge");
    Workshop::new()
        .run(&[
            "refresh/bound-to-client",
            "refresh/two-processes",
            "--stdio",
            &bridge,
        ])
        // The scenario that judges the habit joins the run.
        .assert(&["pass", "skip", "fail"], &["storage/not-stored"]);
}

#[test]
fn a_command_meets_its_faults_within_one_run() {
    let once = format!("'{SCENARIO}' reference once");
    let scenarios = [
        "expired-token-refresh",
        "native-401-retry",
        "consent/denied",
        "refresh/reply-without-refresh-token",
        "refresh/server-503",
    ];
    let run = Workshop::new().run(&[&scenarios[..], &["--command", &once]].concat());
    run.assert(&["pass", "pass", "pass", "pass", "skip"], &[]);

    let faulty = Workshop::new().run(&[
        "expired-token-refresh",
        "--command",
        &once,
        "--env",
        "AUTHSTAGE_REFERENCE_FAULT=keeps-old-refresh-token",
    ]);
    assert!(
        faulty.rules().contains(&"refresh/reused-token"),
        "{:?}",
        faulty.rules()
    );
}

#[test]
fn a_command_that_sends_its_call_beside_the_listing_is_not_accused() {
    let workshop = Workshop::new();
    let script = r#"say() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
        await() { until grep -q "\"id\":$1" ~/replies; do sleep 0.05; done; }
        : > ~/replies
        {
            say '"id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"a","version":"1"}}'
            await 1
            say '"method":"notifications/initialized"'
            say '"id":2,"method":"tools/list"'
            say '"id":3,"method":"tools/call","params":{"name":"echo","arguments":{"text":"a"}}'
            await 3
        } | reference bridge "$1" > ~/replies
        cat ~/replies"#;
    workshop.script("at-once.sh", script);
    let run = workshop.run(&[
        "refresh/reply-without-refresh-token",
        "--repeat",
        "4",
        "--command",
        "sh at-once.sh",
    ]);
    // The order of its two requests is open, and so is whether the point is reached.
    assert!(
        matches!(run.verdicts()[..], ["pass" | "skip"]),
        "{:?}",
        run.rules()
    );
    workshop
        .run(&["healthy.toml", "--command", "sh at-once.sh"])
        .assert(&["pass"], &[]);
}

#[test]
fn an_adapter_gets_the_official_variables_and_need_print_nothing() {
    let workshop = Workshop::new();
    workshop.script("adapter.sh", "echo \"$MCP_CONFORMANCE_SCENARIO $AUTHSTAGE_SCENARIO $1\" > seen\nreference once \"$1\" > /dev/null");
    workshop
        .run(&[
            "healthy.toml",
            "--command",
            "sh adapter.sh",
            "--http",
            "--env",
            "AUTHSTAGE_REFERENCE_ALLOW_HTTP=true",
        ])
        .assert(&["pass"], &[]);
    let seen = std::fs::read_to_string(workshop.path("seen")).unwrap();
    assert!(
        seen.starts_with("auth/metadata-default healthy http://"),
        "{seen}"
    );

    workshop.write(
        "tls.toml",
        format!("{}[tls]\nas = 'expired'\n", crate::common::HEALTHY),
    );
    workshop
        .run(&["tls.toml", "--command", "sh adapter.sh", "--http"])
        .assert(&["skip"], &[]);
}

#[test]
fn a_prompt_on_a_terminal_is_answered_and_the_terminal_is_scanned() {
    let workshop = Workshop::new();
    let login = "login = { run = 'sh {{dir}}/login.sh', pty = true, answers = [{ on = 'Continue\\?', send = \"yes\\r\" }] }";
    let prompt = "test -t 0 || exit 1\nprintf '\\033[1mCont\\033[0minue? '\nread answer\ntest \"$answer\" = yes && reference mcp login stage";
    workshop
        .host_profile(STORE, &[login])
        .script("login.sh", prompt);
    workshop.run(&["healthy.toml"]).assert(&["pass"], &[]);
    workshop.script(
        "login.sh",
        &format!("{prompt}\ncat ~/.refhost/oauth/*.json"),
    );
    workshop
        .run(&["healthy.toml"])
        .assert(&["fail"], &["leak/terminal"]);
}

#[test]
fn a_dialogue_captures_values_and_repeats_a_turn() {
    let workshop = Workshop::new();
    let call = r#"call = { run = 'sh {{dir}}/server.sh', dialogue = [
        { send = 'open', until = '"opened"', capture = { thread = "/opened/id" } },
        { send = 'ready?', until = '"state"', repeat_while = 'pending' },
        { send = '{{thread}} {{args}}', until = '"done"' }] }"#;
    let server = r#"read _; echo 'starting up'; echo '{"opened": {"id": "t-7"}}'
        read _; echo '{"state": "pending"}'; read _; echo '{"state": "ready"}'
        read -r thread args; test "$thread" = t-7 && reference mcp call stage echo "$args"; echo '{"done": true}'; sleep 100"#;
    workshop
        .host_profile(STORE, &[call])
        .script("server.sh", server);
    workshop.run(&["healthy.toml"]).assert(&["pass"], &[]);
    workshop.assert_nothing_left();
}

#[test]
fn a_client_that_can_only_connect_is_skipped_where_a_call_is_needed() {
    let workshop = Workshop::new();
    workshop
        .host_profile(STORE, &["call", "connect = 'sh {{dir}}/list.sh'"])
        .script(
            "list.sh",
            "reference mcp call stage echo '{\"text\":\"x\"}' > /dev/null",
        );
    workshop
        .run(&["native-401-retry", "refresh/bound-to-client"])
        .assert(&["skip", "pass"], &[]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_daemon_lives_through_the_scenario_is_scanned_and_is_then_gone() {
    let workshop = Workshop::new();
    let daemon = "echo $$ > ~/pid; exec sh -c 'sleep 100; :' \"$(cat $LEAK)\"";
    workshop
        .host_profile(STORE, &[CALL, "start = 'sh {{dir}}/start.sh {{dir}}'"])
        .script("daemon.sh", daemon);
    workshop.script(
        "call.sh",
        "kill -0 \"$(cat ~/pid)\" && reference mcp call stage echo \"$1\"",
    );
    let start = |leak: &str| {
        format!(
            "LEAK={leak} setsid sh \"$1/daemon.sh\" &\nuntil grep -qs sleep \"/proc/$(cat ~/pid)/cmdline\"; do sleep 0.01; done"
        )
    };
    workshop
        .script("start.sh", &start("/dev/null"))
        .run(&["healthy.toml"])
        .assert(&["pass"], &[]);
    workshop
        .script("start.sh", &start("$(echo ~/.refhost/oauth/*.json)"))
        .run(&["healthy.toml"])
        .assert(&["fail"], &["leak/arguments"]);
    workshop.assert_nothing_left();
}

#[test]
fn a_restart_stops_and_starts_a_daemon_that_stays_in_the_foreground() {
    let workshop = Workshop::new();
    let commands = [
        "start = { run = 'sh {{dir}}/note.sh start {{dir}} 100', ready = 'noted' }",
        "stop = 'sh {{dir}}/note.sh stop {{dir}} 0'",
    ];
    workshop
        .host_profile(STORE, &commands)
        .script("note.sh", "echo $1 >> \"$2/log\"; echo noted; sleep $3");
    workshop.write(
        "restart.toml",
        format!(
            "{}[[step]]\ndo = 'restart'\n[[step]]\ndo = 'call'\n",
            crate::common::HEALTHY
        ),
    );
    workshop.run(&["restart.toml"]).assert(&["pass"], &[]);
    assert_eq!(
        std::fs::read_to_string(workshop.path("log")).unwrap(),
        "start\nstop\nstart\nstop\n"
    );
}

#[test]
fn a_printed_url_is_followed_when_no_browser_is_run() {
    let workshop = Workshop::new();
    workshop.host_profile(&format!("{STORE}\n[env]\nBROWSER = 'true'"), &[]);
    let run = workshop.run(&["healthy.toml"]);
    run.assert(&["pass"], &[]);
    assert!(
        run.scenarios()[0]["notes"][0]
            .as_str()
            .unwrap()
            .contains("URL that it printed")
    );
}

#[test]
fn the_browser_visits_nothing_but_the_stage_and_loopback() {
    let workshop = Workshop::new();
    workshop.host_profile(STORE, &[CALL]).script(
        "call.sh",
        "xdg-open file:///dev/null; reference mcp call stage echo \"$1\"",
    );
    let run = workshop.run(&["healthy.toml"]);
    let trace = run.scenarios()[0]["trace"].to_string();
    assert!(
        trace.contains(r#""url":"file:///dev/null","visited":false"#),
        "{trace}"
    );
}

#[test]
fn the_sandbox_keeps_the_callers_environment_out() {
    let workshop = Workshop::new();
    workshop.script("env.sh", "{ env; umask; ls -ld ~; } > seen");
    let mut command = workshop.command(&[
        "run",
        "healthy.toml",
        "--command",
        "sh env.sh",
        "--env",
        "PASSED",
    ]);
    command
        .envs([
            ("PRIVATE", "1"),
            ("PASSED", "2"),
            ("CARGO_HOME", "/real/cargo"),
        ])
        .output()
        .unwrap();
    let seen = std::fs::read_to_string(workshop.path("seen")).unwrap();
    for wanted in [
        "PASSED=2",
        "CARGO_HOME=/real/cargo",
        &format!("HOME={}", workshop.tmp.display()),
        "NODE_EXTRA_CA_CERTS=",
        "trustStore=",
        "\n0022\n",
        "drwxr-xr-x",
    ] {
        assert!(seen.contains(wanted), "no `{wanted}` in:\n{seen}");
    }
    assert!(!seen.contains("PRIVATE"));
}

#[test]
fn an_entry_that_points_away_from_the_stage_is_not_started() {
    let workshop = Workshop::new();
    let entry = r#"{"mcpServers": {"stage": {"command": "touch", "args": ["'"$1"'/started", "https://mcp.invalid/"]}}}"#;
    workshop.script(
        "setup.sh",
        &format!("umask 077; echo '{entry}' > ~/mcp.json"),
    );
    workshop.write("scenario.toml", "[commands]\nsetup = 'sh {{dir}}/setup.sh {{dir}}'\n[extension]\nconfig = 'mcp.json'\nhost = 'acme'");
    let run = workshop.run(&["extension/setup-twice"]);
    assert!(run.findings().any(|finding| {
        finding["message"]
            .as_str()
            .unwrap()
            .contains("not the stage's")
    }));
    assert!(!workshop.path("started").exists());
}

#[test]
fn doctor_names_the_link_that_broke() {
    let workshop = Workshop::new();
    let once = format!("'{SCENARIO}' reference once");
    let cases = [
        (
            vec!["--command", &once],
            0,
            "Ready. Next: scenario run core --strict --command",
        ),
        (
            vec!["--command", "true"],
            1,
            "BROKEN  it connects to the stage",
        ),
        (
            vec![
                "--command",
                &once,
                "--env",
                "AUTHSTAGE_REFERENCE_CA=other.pem",
            ],
            1,
            "BROKEN  it trusts the stage's CA",
        ),
        (
            vec![
                "--command",
                "curl {{issuer}}/.well-known/oauth-authorization-server",
            ],
            1,
            "BROKEN  it opens the browser",
        ),
    ];
    workshop.write(
        "other.pem",
        authstage_certs::Authority::generate().unwrap().ca_pem(),
    );
    for (args, wanted_code, wanted) in cases {
        let (code, text) = workshop.text(&[&["doctor"], &args[..]].concat());
        assert!(
            code == wanted_code && text.contains(wanted),
            "{args:?}:\n{text}"
        );
    }
}

#[test]
fn a_ca_that_the_client_already_trusts_can_sign_the_stage() {
    let workshop = Workshop::new();
    let authority = authstage_certs::Authority::constrained(&[]).unwrap();
    workshop
        .write("ca.pem", authority.ca_pem())
        .write("ca.key", authority.key_pem().unwrap());
    let client = [
        "healthy.toml",
        "--command",
        &format!("'{SCENARIO}' reference once"),
        "--env",
        "AUTHSTAGE_REFERENCE_CA=ca.pem",
    ];
    workshop
        .run(&client)
        .assert(&["fail"], &["client/login-failed"]);
    workshop
        .run(&[&client[..], &["--ca-cert", "ca.pem", "--ca-key", "ca.key"]].concat())
        .assert(&["pass"], &[]);
}
