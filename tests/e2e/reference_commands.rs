//! The commands of the reference client that no scenario runs. None of them makes a request.

use std::fs;

use assert_cmd::Command;
use tempfile::TempDir;

const URL: &str = "https://127.0.0.1:1/mcp";

/// Runs `scenario reference` with no host on PATH, and checks its exit code and its words.
#[track_caller]
fn expect(home: &TempDir, args: &str, code: i32, words: &str) {
    let output = Command::new(assert_cmd::cargo::cargo_bin!("scenario"))
        .envs([("HOME", home.path()), ("PATH", home.path())])
        .arg("reference")
        .args(args.split(' '))
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{said}");
    assert!(said.contains(words), "`{words}` is not in: {said}");
}

#[test]
fn extension_status_follows_the_entry() {
    let home = TempDir::new().unwrap();
    expect(&home, "extension status", 0, "not set up");
    expect(&home, &format!("extension setup {URL}"), 0, "bridge mode");
    expect(
        &home,
        "extension status",
        0,
        "bridge mode\nreference: disconnected",
    );

    let config = home.path().join(".refhost/mcp.json");
    let written = fs::read_to_string(&config).unwrap();
    fs::write(&config, written.replace("/mcp", "/other")).unwrap();
    expect(&home, "extension status", 0, "has been edited");

    fs::write(&config, written).unwrap();
    expect(&home, "extension disconnect", 0, "is disconnected");
    expect(&home, "extension status", 0, "not set up");
}

#[test]
fn an_unknown_or_non_oauth_server_is_a_clear_error() {
    let home = TempDir::new().unwrap();
    expect(&home, &format!("mcp add known {URL}"), 0, "");
    expect(&home, "mcp status known", 0, "known: disconnected");
    expect(&home, "mcp call known echo [1]", 2, "invalid value");

    let config =
        serde_json::json!({"mcpServers": {"fixed": {"url": URL, "headers": {"x-key": "k"}}}});
    fs::write(home.path().join(".refhost/mcp.json"), config.to_string()).unwrap();
    for action in ["login", "status", "logout"] {
        expect(
            &home,
            &format!("mcp {action} other"),
            2,
            "no server named `other`",
        );
        expect(
            &home,
            &format!("mcp {action} fixed"),
            2,
            "does not use OAuth",
        );
    }
}
