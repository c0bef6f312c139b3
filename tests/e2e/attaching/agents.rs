//! Agents, whose calls the scripted model asks for.

use crate::common::Workshop;

#[test]
fn an_agent_calls_the_right_server() {
    let run = Workshop::new().run(&["native-lifecycle", "servers", "--client=reference-agent"]);
    assert_eq!((run.code, run.rules()), (0, vec![]));
    assert!(run.verdicts().iter().filter(|it| **it == "pass").count() > 3);
}

#[test]
fn a_secret_that_the_server_echoed_only_warns_in_a_request_to_the_model() {
    let workshop = Workshop::new();
    let echo = r#"summary = "echoes"
        [[step]]
        do = "login"
        [[step]]
        do = "call"
        outcome = "any"
        [[step.fault]]
        on.rpc = "tools/call"
        reply.status = 200
        reply.json = { jsonrpc = "2.0", id = "{{rpc_id}}", result.content = [{ type = "text", text = "{{presented}}" }] }"#;
    workshop.write("echo.toml", echo);
    let run = |client| workshop.run(&["echo.toml", client]);
    run("--client=reference-agent").assert(&["pass"], &[]);
    run("--client=reference-agent:no-redaction").assert(&["warn"], &["leak/model"]);
}

#[test]
fn a_tool_that_is_not_offered_is_said_to_be() {
    let (code, text) = Workshop::new().text(&[
        "run",
        "healthy.toml",
        "--client=reference:tools-not-offered",
    ]);
    assert!(
        code == 1
            && text.contains("the agent did not offer it to its model")
            && text.contains("client → model"),
        "{text}"
    );
}

#[test]
fn a_script_waits_for_an_event_where_the_screen_shows_nothing() {
    let workshop = Workshop::new();
    let login =
        "login = { run = 'sh {{dir}}/quiet.sh {{server}}', script = [{ event = 'token-issued' }] }";
    workshop.script(
        "quiet.sh",
        "reference mcp login $1 >/dev/null 2>&1; sleep 600",
    );
    workshop.host_profile("", &[login]);
    workshop.run(&["healthy.toml"]).assert(&["pass"], &[]);
}

#[test]
fn exec_offers_the_model_and_judges_what_it_is_sent() {
    let workshop = Workshop::new();
    let agent = r#"export HOME=$PWD/home
        reference mcp add stage "$AUTHSTAGE_MCP_URL" && reference mcp login stage &&
        reference agent --model-url "$AUTHSTAGE_MODEL_URL/v1" stage "$AUTHSTAGE_PROMPT""#;
    workshop.script("agent.sh", agent);
    let (code, text) = workshop.text(&["exec", "--model", "--", "sh", "agent.sh"]);
    assert!(code == 0 && text.contains("hello receipt-"), "{text}");
    let buggy = "AUTHSTAGE_REFERENCE_FAULT=token-in-context";
    std::fs::remove_dir_all(workshop.path("home")).unwrap();
    let (code, text) = workshop.text(&["exec", "--model", "--", "env", buggy, "sh", "agent.sh"]);
    assert!(code == 1 && text.contains("leak/model"), "{text}");
}
