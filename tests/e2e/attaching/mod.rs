//! Clients of unusual shapes: web applications, daemons, full-screen programs and others.

mod adapters;
mod agents;
mod daemons;
mod extras;
mod fixed_url;
mod keyrings;
mod late_logins;
mod pages;
mod services;
mod stores;
mod terminals;

use crate::common::{Run, Workshop};

/// Runs scenarios on `native.mjs`, attached by `flag`, in one of its modes and styles.
fn run_native(scenarios: &[&str], flag: &str, mode: &str, style: &str) -> Run {
    let (command, style) = (format!("node native.mjs {mode}"), format!("STYLE={style}"));
    let client = [flag, &command, "--env", &style];
    let features = ["--features", "client-credentials", "--lacks", "refresh"];
    Workshop::new()
        .write("native.mjs", include_str!("../../clients/native.mjs"))
        .run(&[scenarios, &client, &features].concat())
}

#[track_caller]
fn assert_says(workshop: &Workshop, args: &[&str], code: i32, phrases: &[&str]) {
    let (got, text) = workshop.text(args);
    assert!(
        got == code && phrases.iter().all(|it| text.contains(it)),
        "exit {got}, wanted {code} and {phrases:?}:\n{text}"
    );
}

#[test]
fn init_writes_a_valid_profile_for_each_shape() {
    let workshop = Workshop::new();
    for (shape, key) in [
        ("commands", "call ="),
        ("bridge", "bridge ="),
        ("one-shot", "credentials = []"),
        ("service", "[service]"),
        ("terminal", "script ="),
        ("extension", "[extension]"),
        ("agent", "{{model_url}}"),
        ("page", "{{browser_url}}"),
    ] {
        let file = format!("{shape}.toml");
        assert_says(
            &workshop,
            &["init", &file, "--shape", shape],
            0,
            &["doctor"],
        );
        assert!(
            std::fs::read_to_string(workshop.path(&file))
                .unwrap()
                .contains(key)
        );
        assert_says(
            &workshop,
            &["doctor", "--client", &file],
            2,
            &["`my-client`", "was not found"],
        );
    }
}
