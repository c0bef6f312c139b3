//! OpenAI's chat completions.

use authstage_wire::{Request, Response};
use serde_json::{Value, json};

use super::{is_streamed, model_of, new_id, stream, with};
use crate::conversation::{Answer, Conversation, Tool, Turn, items, string, text_of};

pub fn read(body: &Value) -> Conversation {
    let turns = items(&body["messages"]).iter().flat_map(|message| {
        let text = || text_of(&message["content"]);
        match message["role"].as_str() {
            Some("user") => vec![Turn::User(text())],
            Some("tool") => vec![Turn::Result(text())],
            _ => (items(&message["tool_calls"]).iter())
                .map(|call| Turn::Call(string(&call["function"]["name"])))
                .collect(),
        }
    });
    let (tools, format) = (items(&body["tools"]).iter(), &body["response_format"]);
    Conversation {
        tools: tools.map(|it| Tool::declared(&it["function"])).collect(),
        turns: turns.collect(),
        forced_tool: (body["tool_choice"]["function"]["name"].as_str()).map(String::from),
        format: (format["type"] == "json_object" || format["type"] == "json_schema")
            .then(|| format["json_schema"]["schema"].clone()),
    }
}

pub fn write(request: &Request, answer: &Answer) -> Response {
    let (message, reason) = match answer {
        Answer::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Answer::Call { tool, arguments } => {
            let call = json!({
                "index": 0,
                "id": new_id("call_"),
                "type": "function",
                "function": { "name": tool.name, "arguments": arguments.to_string() },
            });
            let message = json!({ "role": "assistant", "content": null, "tool_calls": [call] });
            (message, "tool_calls")
        }
    };
    let head = json!({ "id": new_id("chatcmpl-"), "created": 1, "model": model_of(request) });
    let usage =
        json!({ "usage": { "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 } });
    let reply = |object, choice| {
        with(
            head.clone(),
            json!({ "object": object, "choices": [choice] }),
        )
    };
    if !is_streamed(request) {
        let choice = json!({ "index": 0, "message": message, "finish_reason": reason });
        return Response::json(200, &with(reply("chat.completion", choice), usage));
    }
    let chunk = |delta, reason| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": reason });
        reply("chat.completion.chunk", choice)
    };
    let last = with(chunk(json!({}), Some(reason)), usage);
    stream([chunk(message, None), last], "data: [DONE]\n\n")
}
