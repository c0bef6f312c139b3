//! The faults that a served stage takes, and how it turns down the rest.

use super::{Served, User, answer, assert_has};

async fn arm(stage: &Served, text: &str) -> (u16, String) {
    let (status, reply) = answer(stage.keyed("POST /faults").body(text.to_owned())).await;
    (status, reply["error"].as_str().unwrap_or_default().into())
}

#[tokio::test]
async fn a_fault_is_taken_in_json_and_as_the_manual_writes_it() {
    let user = User::new();
    let stage = user.serve(&["--http"]);
    for text in [
        r#"{"on": {"endpoint": "mcp"}, "reply": {"status": 503}}"#,
        "on = { endpoint = 'mcp' }\nreply = { status = 503 }",
        "[[fault]]\non.endpoint = 'mcp'\n[fault.reply]\nstatus = 503",
        "# copied\n[[step.fault]]\non.endpoint = 'mcp'\nreply.status = 503",
    ] {
        assert_eq!(arm(&stage, text).await, (200, String::new()));
        assert_eq!(stage.call(&stage.mint().await).await, 503, "{text}");
        stage.api("DELETE /faults").await;
    }
}

#[tokio::test]
async fn a_malformed_fault_is_explained_in_plain_words() {
    let user = User::new();
    let stage = user.serve(&["--http"]);
    let one = "[[fault]]\non = {}\ndrop = 'after'\n";
    for (text, cause) in [
        (
            r#"{"on": {}, "reply": 503}"#,
            "reply: invalid type: integer `503`, expected a table such as { status = 503 }",
        ),
        (
            "on = {}\nreply = 503",
            "line 2: invalid type: integer `503`, expected a table such as",
        ),
        ("on = 'token'", "expected a table such as { endpoint"),
        ("on = {}\nreply.status = '503'", "expected a status"),
        ("on = {}\nhold.ms = -1", "expected a whole number"),
        ("on = {}\npatch.remove = 'scope'", "expected a list"),
        ("on.params.state = 1", "expected a string, true, false"),
        (
            "on = {}\ndrop = true",
            "line 2: expected `before` or `after`",
        ),
        (
            r#"{"on": {}, "hold": {"at": 1}}"#,
            "hold.at: expected `before` or `after`",
        ),
        ("on = {}\nrepyl = 1", "did you mean `reply`?"),
        (&one.repeat(2), "one fault at a time"),
    ] {
        let (status, why) = arm(&stage, text).await;
        assert_eq!(status, 400, "{text}");
        assert_has(&why, cause);
        assert!(
            !why.contains("struct") && !why.contains("deserialize"),
            "{why}"
        );
    }
}

#[tokio::test]
async fn a_fault_that_would_never_fire_is_armed_only_if_it_is_optional() {
    let user = User::new();
    let stage = user.serve(&["--http"]);
    let fault = |on: &str| format!("on = {{ {on} }}\ndrop = 'before'");
    for (on, cause) in [
        ("rpc = 'tool/call'", "did you mean `tools/call`?"),
        ("tool = 'ecko'", "did you mean `echo`?"),
        ("method = 'PSOT'", "PSOT"),
        (
            "endpoint = 'token', rpc = 'tools/call'",
            "`rpc` is only in requests to the `mcp` endpoint",
        ),
        (
            "grant = 'refresh_token', tool = 'echo'",
            "`grant` asks for `token`",
        ),
        ("rpc = 'tools/list', tool = 'echo'", "only `tools/call`"),
        ("rpc = 'ping', method = 'GET'", "by POST"),
        (
            "endpoint = 'token', party = 'resource'",
            "no `token` endpoint",
        ),
        (
            "endpoint = 'token', actor = 'browser'",
            "only to the `authorize`",
        ),
        ("endpoint = 'device'", "this stage has no `device`"),
        ("endpoint = 'token', path = '/token'", "not at /token"),
    ] {
        let (status, why) = arm(&stage, &fault(on)).await;
        assert_eq!(status, 400, "{on}");
        assert_has(&why, cause);
        assert_eq!(
            arm(&stage, &(fault(on) + "\noptional = true")).await.0,
            200,
            "{on}"
        );
    }
    for on in [
        "rpc = 'acme/frobnicate'",
        "endpoint = 'unknown', grant = 'refresh_token'",
        "endpoint = 'token', party = 'second-as', method = 'post'",
    ] {
        assert_eq!(arm(&stage, &fault(on)).await, (200, String::new()));
    }
}
