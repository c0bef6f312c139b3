//! Web applications, full-screen programs and clients with a fixed URL.

#[path = "../common/mod.rs"]
mod common;
mod fixed_url;
mod services;
mod stores;
mod terminals;

use common::Workshop;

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
