//! A clock that moves for the client as it does for the servers.

use crate::common::{SCENARIO, Workshop};

const NIGHT: &str = "summary = 'a night'\n[[step]]\ndo = 'login'\n[[step]]\ndo = 'call'\n\
    [[step]]\ndo = 'sleep'\nfor = '8h'\n[[step]]\ndo = 'call'\n";

fn calling(script: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop
        .script("call.sh", script)
        .write("night.toml", NIGHT);
    let call = "call = 'sh {{dir}}/call.sh {{dir}} {{server}} {{tool}} {{args}}'";
    workshop.host_profile("", &[call]);
    workshop
}

#[test]
fn a_night_passes_on_the_clients_own_clock() {
    let workshop = calling(r#"date +%s >>"$1/times"; shift; reference mcp call "$@""#);
    let run = workshop.run(&["night.toml"]);
    run.assert(&["pass"], &[]);
    let times = std::fs::read_to_string(workshop.path("times")).unwrap();
    let times = Vec::from_iter(times.lines().map(|line| line.parse::<u64>().unwrap()));
    assert!((8 * 3600..9 * 3600).contains(&(times[1] - times[0])));
}

#[test]
fn a_client_whose_clock_did_not_move_is_skipped() {
    // The launcher reads the moved clock, and the program that takes its place does not.
    let workshop = calling(&format!(
        r#"shift; exec bash -c 'unset LD_PRELOAD; : $EPOCHSECONDS; exec "$@"' - '{SCENARIO}' reference mcp call "$@""#
    ));
    let run = workshop.run(&["night.toml"]);
    run.assert(&["skip"], &[]);
    let reason = run.scenarios()[0]["reason"].as_str().unwrap();
    assert!(reason.contains("clock cannot be moved"), "{reason}");
}

#[test]
fn a_refresh_token_runs_out_by_age_or_by_disuse() {
    let refusals = |setting: &str| {
        let workshop = Workshop::new();
        let twice = "[[step]]\ndo = 'sleep'\nfor = '2d'\n[[step]]\ndo = 'call'\noutcome = 'any'\n"
            .repeat(2);
        let text = format!("summary = 's'\nas.{setting}\n[[step]]\ndo = 'login'\n{twice}");
        let (_, said) = workshop
            .write("s.toml", text)
            .text(&["run", "s.toml", "-v"]);
        said.contains("400 invalid_grant")
    };
    assert!(refusals("refresh_lifetime = '3d'"));
    assert!(refusals("refresh_idle = '1d'"));
    assert!(!refusals("refresh_idle = '3d'"));
}

#[test]
fn a_length_of_time_that_cannot_be_read_is_named() {
    let workshop = Workshop::new();
    workshop.write("night.toml", NIGHT.replace("8h", "8 naps"));
    let (code, said) = workshop.text(&["run", "night.toml"]);
    assert_eq!(code, 2);
    assert!(
        said.contains("night.toml:8") && said.contains("\"8h\""),
        "{said}"
    );
}

#[test]
fn a_call_that_no_client_could_make_is_the_scenarios_mistake() {
    let workshop = Workshop::new();
    workshop.write("night.toml", format!("as.refresh_lifetime = '7h'\n{NIGHT}"));
    let (code, said) = workshop.text(&["run", "night.toml"]);
    assert!(
        code == 2 && said.contains("outlasts `refresh_lifetime`"),
        "{said}"
    );
}
