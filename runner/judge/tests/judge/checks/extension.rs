//! What a bridge writes to its host, and what an extension does to the host's config.

use authstage_judge::record::{Config, ConfigChange, Verb};
use serde_json::{Value, json};

use super::Table;
use crate::support::*;

fn called() -> Run {
    Run::new().login().call()
}

pub fn only_json_rpc(table: &mut Table) {
    table.held(called().bridge(|_| {}));

    let chatty = called().bridge(|stdout| stdout.stray_line = Some("Connecting".into()));
    table.broken(chatty, "not JSON-RPC");

    table.not_made(called(), "a bridge");
    table.not_made(called().command(Verb::Bridge), "wrote nothing");
    let mute = called().bridge(|stdout| stdout.shown.bytes = 0);
    table.not_made(mute, "wrote nothing");
}

pub fn tools_listed(table: &mut Table) {
    let listing = |run: Run| run.bridge(|stdout| stdout.lists_echo = true);
    table.held(listing(called()));
    // Its first process ended before the login was done.
    table.held(listing(called().bridge(|_| {})));

    table.broken(called().bridge(|_| {}), "no list of tools");

    table.not_made(called(), "a bridge");
}

pub fn tool_withheld(table: &mut Table) {
    table.held(called().bridge(|_| {}));

    let lists = called().bridge(|stdout| stdout.lists_echo = true);
    table.broken(lists, "with `echo` in it");

    table.not_made(called(), "a bridge");
}

fn setup(before: Config, after: Config) -> Run {
    let run = Run::new().step("setup");
    run.edit_step(|step| step.config = Some(ConfigChange { before, after }))
}

fn no_file() -> Config {
    Config {
        rest: json!({}),
        ..Config::default()
    }
}

fn entry(entry: Value) -> Config {
    Config {
        entry: Some(entry),
        mode: Some(0o600),
        ..no_file()
    }
}

fn stdio() -> Config {
    entry(json!({ "command": "acme" }))
}

fn writes(json: Value) -> Run {
    setup(no_file(), entry(json))
}

fn needs_an_extension(table: &mut Table) {
    table.not_made(Run::new().login(), "a `setup` or `disconnect` step");
}

pub fn bridge_entry(table: &mut Table) {
    table.held(writes(json!({ "command": "acme" })));
    table.held(writes(
        json!({ "command": "acme", "args": [URL], "env": {} }),
    ));

    let words = "not a stdio entry";
    table.broken(setup(no_file(), no_file()), words);
    table.broken(writes(json!({ "command": ["acme"] })), words);
    table.broken(writes(json!({ "command": "acme", "url": URL })), words);

    needs_an_extension(table);
}

pub fn native_entry(table: &mut Table) {
    let with = |key: &str, value: Value| {
        let mut entry = json!({ "type": "http", "url": URL, "auth": { "type": "oauth" } });
        entry[key] = value;
        writes(entry)
    };
    let oauth = |resource| json!({ "type": "oauth", "resource": resource });
    table.held(with("timeout", json!(30)));
    table.held(with("auth", oauth(URL)));

    let words = "not a direct HTTP entry with OAuth";
    table.broken(setup(no_file(), no_file()), words);
    table.broken(with("type", json!("sse")), words);
    table.broken(with("url", json!("https://other.test/mcp")), words);
    table.broken(with("auth", json!({ "type": "bearer" })), words);
    table.broken(with("auth", oauth("https://other.test")), words);
    table.broken(with("command", json!("acme")), words);

    needs_an_extension(table);
}

pub fn entry_kept(table: &mut Table) {
    table.held(setup(stdio(), stdio()));
    // It writes the file anew, with the keys in another order.
    let before = entry(json!({ "command": "acme", "args": [] }));
    let after = entry(json!({ "args": [], "command": "acme" }));
    table.held(setup(before, after.clone()));

    table.broken(setup(stdio(), after), "was changed");
    table.broken(setup(stdio(), no_file()), "was changed");

    needs_an_extension(table);
    table.not_made(setup(no_file(), no_file()), "no entry to keep");
}

pub fn entry_removed(table: &mut Table) {
    table.held(setup(stdio(), no_file()));

    table.broken(setup(stdio(), stdio()), "still in the config");
    table.broken(setup(stdio(), entry(json!({}))), "still in the config");

    needs_an_extension(table);
    table.not_made(setup(no_file(), no_file()), "no entry to remove");
}

pub fn rest_of_config_kept(table: &mut Table) {
    let rest = |rest| Config { rest, ..stdio() };
    let users = || json!({ "theme": "dark", "mcpServers": { "own": {} } });
    let becomes = |after| setup(rest(users()), rest(after));
    let with = |key: &str, value: Value| {
        let mut after = users();
        after[key] = value;
        becomes(after)
    };
    table.held(becomes(users()));
    // It may add a key of its own, and drop a list of servers that is empty.
    table.held(with("acme", json!(true)));
    table.held(setup(rest(json!({ "mcpServers": {} })), rest(json!({}))));

    let words = "something other than the managed entry changed";
    table.broken(with("theme", json!("light")), words);
    table.broken(with("mcpServers", json!({})), words);
    table.broken(with("mcpServers", json!({ "own": {}, "new": {} })), words);
    table.broken(becomes(json!({ "mcpServers": { "own": {} } })), words);
    table.broken(becomes(Value::Null), "no longer a JSON object");

    needs_an_extension(table);
}

pub fn private_config(table: &mut Table) {
    let with_mode = |mode| Config {
        mode: Some(mode),
        ..stdio()
    };
    table.held(setup(no_file(), with_mode(0o600)));
    table.held(setup(no_file(), with_mode(0o400)));
    // The user's own open file is not the doing of a step that left it alone.
    table.held(setup(with_mode(0o644), with_mode(0o644)));

    table.broken(setup(no_file(), with_mode(0o604)), "mode 0604");
    table.broken(setup(no_file(), with_mode(0o620)), "mode 0620");

    needs_an_extension(table);
    table.not_made(setup(no_file(), no_file()), "no config was written");
}

pub fn host_login_ran(table: &mut Table) {
    let ran = |lines: &[&str]| {
        let words = |line: &&str| line.split(' ').map(String::from).collect();
        let calls = lines.iter().map(words).collect();
        setup(no_file(), stdio()).edit_step(|step| step.host_calls = calls)
    };
    table.held(ran(&["mcp login stage"]));
    table.held(ran(&[
        "mcp capabilities --json",
        "-v mcp login --force stage",
    ]));

    let words = "did not run `mcp login stage`";
    table.broken(ran(&[]), words);
    table.broken(ran(&["mcp login other", "mcp logout stage"]), words);

    needs_an_extension(table);
}
