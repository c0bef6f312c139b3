//! Anthropic's messages.

use authstage_wire::{Request, Response};
use serde_json::{Value, json};

use super::{is_streamed, model_of, new_id, stream, with};
use crate::conversation::{Answer, Conversation, Tool, Turn, items, string, text_of};

pub fn read(body: &Value) -> Conversation {
    let turns = items(&body["messages"]).iter().flat_map(|message| {
        let said = |text: &Value| Some(Turn::User(text.as_str()?.into()));
        let said = move |text| said(text).filter(|_| message["role"] == "user");
        let blocks = items(&message["content"]).iter();
        let turns = blocks.filter_map(move |block| match block["type"].as_str() {
            Some("tool_use") => Some(Turn::Call(string(&block["name"]))),
            Some("tool_result") => Some(Turn::Result(text_of(&block["content"]))),
            _ => said(&block["text"]),
        });
        turns.chain(said(&message["content"]))
    });
    // A tool with no schema is one that the vendor's servers would run.
    let tools = items(&body["tools"]).iter().map(Tool::declared);
    let formats = [&body["output_config"]["format"], &body["output_format"]];
    Conversation {
        tools: tools.filter(|tool| !tool.schema.is_null()).collect(),
        turns: turns.collect(),
        forced_tool: body["tool_choice"]["name"].as_str().map(String::from),
        format: formats.iter().find_map(|it| it.get("schema")).cloned(),
    }
}

pub fn write(request: &Request, answer: &Answer) -> Response {
    let (block, blank, delta, reason) = match answer {
        Answer::Text(text) => (
            json!({ "type": "text", "text": text }),
            json!({ "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Answer::Call { tool, arguments } => (
            json!({ "type": "tool_use", "id": new_id("toolu_"), "name": tool.name, "input": arguments }),
            json!({ "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
            "tool_use",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let stop = json!({ "stop_reason": reason, "stop_sequence": null });
    let begun = json!({
        "id": new_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": model_of(request),
        "content": [],
        "stop_reason": null,
        "stop_sequence": null,
        "usage": usage,
    });
    if !is_streamed(request) {
        return Response::json(200, &with(with(begun, stop), json!({ "content": [block] })));
    }
    let events = [
        json!({ "type": "message_start", "message": begun }),
        json!({ "type": "content_block_start", "index": 0, "content_block": with(block, blank) }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": stop, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    stream(events, "")
}
