//! Clients that keep their logins in the sandbox's keyring.

use crate::common::Workshop;

#[test]
fn a_login_in_the_keyring_passes_every_check_of_the_store() {
    let workshop = Workshop::new();
    let run = workshop.run(&[
        "storage",
        "--client=reference-keyring",
        "--exclude=storage/unwritable-store",
    ]);
    run.assert(&vec!["pass"; run.scenarios().len()], &[]);
    assert!(
        run.scenarios()
            .iter()
            .any(|it| it["name"] == "storage/keyring-locked")
    );
    workshop.assert_nothing_left();
}

#[test]
fn an_item_that_outlasts_the_logout_is_named() {
    let client = "--client=reference-keyring:logout-leaves-backup+logout-only-marks";
    let run = Workshop::new().run(&["storage/logout-after-refresh", client]);
    let mut messages = run.findings().map(|finding| finding["message"].to_string());
    assert!(
        messages.any(|it| it.contains("is still in the keyring (Authstage reference)")),
        "{run:?}"
    );
}

#[test]
fn doctor_notices_a_client_that_wants_a_keyring() {
    let workshop = Workshop::new();
    workshop.host_profile("env.AUTHSTAGE_REFERENCE_KEYRING = 'true'", &[]);
    let (code, text) = workshop.text(&["doctor"]);
    assert!(code == 1 && text.contains("\nkeyring = true\n"), "{text}");
}

#[test]
fn missing_programs_are_named_by_their_packages() {
    let workshop = Workshop::new();
    let mut command = workshop.command(&["run", "--client=reference-keyring"]);
    let output = command.env("PATH", "/nowhere").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("dbus-daemon and gnome-keyring"));
}
