//! The script on conversations as agents send them, and the readers on any JSON.

use authstage_wire::ModelTurn;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::Prompt;
use crate::conversation::Answer;
use crate::dialects::Dialect;
use crate::script::Script;

const PATHS: [&str; 4] = [
    "/chat/completions",
    "/responses",
    "/messages",
    "/m:generateContent",
];

fn prompt(server: &str) -> String {
    let (tool, server, text) = ("echo".into(), server.into(), "hi".into());
    Prompt { tool, server, text }.to_string()
}

/// The move, with the text of the answer or else its tool and arguments.
fn next(path: &str, body: Value, has_listed: bool) -> (ModelTurn, String) {
    let description = "Returns the text";
    let script = Script {
        description,
        has_listed,
    };
    match script.next(&(Dialect::of(path).unwrap().read)(&body)) {
        (turn, Answer::Text(text)) => (turn, text),
        (turn, Answer::Call { tool, arguments }) => (turn, format!("{} {arguments}", tool.name)),
    }
}

/// A chat in which each of `calls` has had its result.
fn chat(server: &str, tools: &[Value], calls: &[(&str, &str)]) -> Value {
    let mut messages = vec![json!({ "role": "user", "content": prompt(server) })];
    for (name, result) in calls {
        let call = json!({ "function": { "name": name } });
        messages.push(json!({ "role": "assistant", "tool_calls": [call] }));
        messages.push(json!({ "role": "tool", "content": result }));
    }
    let tools = Vec::from_iter(tools.iter().map(|tool| json!({ "function": tool })));
    json!({ "messages": messages, "tools": tools })
}

fn named(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| json!({ "name": name })).collect()
}

fn move_in(body: Value) -> (ModelTurn, String) {
    next(PATHS[0], body, false)
}

#[test]
fn the_tool_is_found_under_any_prefix_and_never_at_another_server() {
    for name in [
        "echo",
        "stage_echo",
        "mcp__stage__echo",
        "stage-echo",
        "stageEcho",
    ] {
        let tools = named(&["bash", "stage2_echo", name, "gecho"]);
        let (turn, said) = move_in(chat("stage", &tools, &[]));
        assert_eq!(
            (turn, said),
            (ModelTurn::Called, format!(r#"{name} {{"text":"hi"}}"#))
        );
    }
    let only_first = chat("stage2", &named(&["stage_echo"]), &[]);
    assert_eq!(move_in(only_first).0, ModelTurn::NotOffered);
    let hashed = [json!({ "name": "t_91ac", "description": "[stage] Returns the text" })];
    assert!(move_in(chat("stage", &hashed, &[])).1.starts_with("t_91ac"));
}

#[test]
fn a_result_is_repeated_once_and_a_new_prompt_starts_afresh() {
    let mut body = chat("stage", &named(&["echo"]), &[("echo", "hi receipt-1")]);
    assert_eq!(
        move_in(body.clone()),
        (ModelTurn::Answered, "hi receipt-1".into())
    );
    let again = json!({ "role": "user", "content": [{ "type": "text", "text": prompt("stage") }] });
    body["messages"].as_array_mut().unwrap().push(again);
    assert_eq!(move_in(body).0, ModelTurn::Called);
}

#[test]
fn a_side_request_gets_words_or_json_that_fit() {
    assert_eq!(move_in(chat("stage", &[], &[])).0, ModelTurn::NoTools);
    let schema = json!({
        "type": "OBJECT",
        "required": ["speaker", "score"],
        "properties": { "speaker": { "enum": ["user", "model"] }, "score": { "type": "INTEGER" } },
    });
    let config = json!({ "responseMimeType": "application/json", "responseSchema": schema });
    let body = json!({ "contents": [{ "parts": [{ "text": "Who is next?" }] }], "generationConfig": config });
    let expected = r#"{"speaker":"user","score":1}"#;
    assert_eq!(
        next(PATHS[3], body, false),
        (ModelTurn::NoPrompt, expected.into())
    );
}

#[test]
fn an_early_turn_is_stalled_twice_at_most() {
    let stalled = |times, tools: &[&str]| {
        let calls = vec![("wait_for_tools", "no such tool"); times];
        next(PATHS[0], chat("stage", &named(tools), &calls), true).0
    };
    assert_eq!(stalled(0, &["bash"]), ModelTurn::Stalled);
    assert_eq!(stalled(1, &["bash", "stage-echo"]), ModelTurn::Called);
    assert_eq!(stalled(2, &["bash"]), ModelTurn::NotOffered);
}

#[test]
fn a_tool_behind_a_search_is_called_through_its_dispatcher() {
    let text = json!({ "type": "string" });
    let tools = [
        json!({ "name": "ToolSearch", "parameters": { "required": ["q"], "properties": { "q": text } } }),
        json!({ "name": "call_tool", "parameters": { "properties": { "name": text, "args": text } } }),
    ];
    let turn = |calls: &[_]| move_in(chat("stage", &tools, calls));
    assert_eq!(turn(&[]).1, r#"ToolSearch {"q":"echo"}"#);
    let found = ("ToolSearch", "Found: stage2.echo, stage.echo.");
    let dispatched = r#"call_tool {"name":"stage.echo","args":"{\"text\":\"hi\"}"}"#;
    assert_eq!(turn(&[found]).1, dispatched);
    assert_eq!(turn(&[found, ("call_tool", "done")]).1, "done");
}

#[test]
fn the_vendors_own_search_adds_a_namespace_to_the_tools() {
    let search = json!({ "type": "tool_search", "execution": "client" });
    let mut body =
        json!({ "input": [{ "role": "user", "content": prompt("stage") }], "tools": [search] });
    assert_eq!(next(PATHS[1], body.clone(), true).0, ModelTurn::Searched);
    let group = json!({ "type": "namespace", "name": "mcp__stage", "tools": [{ "name": "echo" }] });
    body["input"].as_array_mut().unwrap().extend([
        json!({ "type": "tool_search_call" }),
        json!({ "type": "tool_search_output", "tools": [group] }),
    ]);
    assert_eq!(next(PATHS[1], body, true).0, ModelTurn::Called);
}

fn any_body() -> impl Strategy<Value = Value> {
    let keys = "messages|input|contents|parts|tools|content|role|type|name|text|function|parameters|properties|required|\\$ref";
    let leaf = prop_oneof![
        Just(json!(prompt("stage"))),
        "user|tool|function|tool_use|echo|tool_search|#|".prop_map(Value::from),
        any::<i8>().prop_map(Value::from),
    ];
    leaf.prop_recursive(6, 60, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(keys, inner, 0..6).prop_map(|fields| json!(fields)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_answer_but_a_result_can_be_empty(body in any_body(), has_listed: bool) {
        for path in PATHS {
            let (turn, said) = next(path, body.clone(), has_listed);
            prop_assert!(turn == ModelTurn::Answered || !said.is_empty());
        }
    }

    #[test]
    fn a_prompt_is_read_back_from_any_wrapping(
        tool in "\\PC{1,9}", server in "[a-z0-9_-]{1,9}", text in "\\PC{0,9}", around in "\\PC{0,20}",
    ) {
        let prompt = Prompt { tool, server, text };
        prop_assert_eq!(Prompt::find(&format!("{around}{prompt}{around}")), Some(prompt));
    }
}
