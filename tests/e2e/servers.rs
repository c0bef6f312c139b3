//! Two resources, with clients that are told of their servers in different ways.

use crate::common::{SCENARIO, Workshop};

const STORE: &str = "credentials = ['.refhost/oauth/**']";
const SELECTED: [&str; 3] = [
    "servers/logout-of-one",
    "servers/other-issuer-other-host",
    "servers/url-edited-to-other-path",
];

/// The reference host, whose servers are listed in a file that the profile writes.
fn listed_in_a_file(bug: &str) -> Workshop {
    let head = format!(
        r#"{STORE}
        env.AUTHSTAGE_REFERENCE_FAULT = '{bug}'
        files.".refhost/mcp.json" = '{{"mcpServers": {{"{{{{server}}}}": {{"url": "{{{{url}}}}", "auth": {{"type": "oauth"}}}}}}}}'"#
    );
    let workshop = Workshop::new();
    let logout = "logout = '{{scenario}} reference mcp logout {{server}}'";
    workshop.host_profile(&head, &["prepare", logout]);
    workshop
}

#[test]
fn a_config_file_comes_to_list_both_servers_and_is_edited_in_place() {
    listed_in_a_file("")
        .run(&SELECTED)
        .assert(&["pass"; 3], &[]);
    let run = listed_in_a_file("token-follows-name").run(&SELECTED);
    run.assert(&["pass", "pass", "fail"], &["leak/wrong-party"]);
}

#[test]
fn a_url_is_edited_where_the_client_wrote_it_with_escaped_slashes() {
    let workshop = Workshop::new();
    let add = r#"reference mcp add "$1" "$2" && sed -i 's|/|\\/|g' "$HOME/.refhost/mcp.json""#;
    workshop.script("add.sh", add);
    workshop.host_profile(STORE, &["prepare = 'sh {{dir}}/add.sh {{server}} {{url}}'"]);
    workshop.run(&[SELECTED[2]]).assert(&["pass"], &[]);
}

#[test]
fn a_bridge_is_started_anew_for_each_url() {
    let bridge = format!("'{SCENARIO}' reference bridge");
    let run = Workshop::new().run(&[&SELECTED[..], &["--stdio", &bridge]].concat());
    run.assert(&["skip", "pass", "pass"], &[]);
}

#[test]
fn a_client_that_is_never_told_the_url_is_not_judged_on_a_second() {
    let workshop = Workshop::new();
    workshop.script(
        "once.sh",
        r#"[ -e "$HOME/url" ] || echo "$1" > "$HOME/url"; reference mcp add only "$(cat "$HOME/url")""#,
    );
    workshop.host_profile(
        STORE,
        &[
            "prepare = 'sh {{dir}}/once.sh {{url}}'",
            "login = '{{scenario}} reference mcp login only'",
            "call = '{{scenario}} reference mcp call only {{tool}} {{args}}'",
        ],
    );
    workshop.run(&[SELECTED[1]]).assert(&["skip"], &[]);
}
