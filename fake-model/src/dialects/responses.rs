//! OpenAI's responses.

use authstage_wire::{Request, Response};
use serde_json::{Value, json};

use super::{is_streamed, model_of, new_id, stream, with};
use crate::conversation::{Answer, Conversation, Tool, Turn, items, string, text_of};

const SEARCH: &str = "tool_search";

pub fn read(body: &Value) -> Conversation {
    let input = items(&body["input"]);
    let turns = input.iter().filter_map(|item| match item["type"].as_str() {
        Some("function_call") => Some(Turn::Call(string(&item["name"]))),
        Some("function_call_output") => Some(Turn::Result(text_of(&item["output"]))),
        Some("tool_search_call") => Some(Turn::Call(SEARCH.into())),
        Some("tool_search_output") => Some(Turn::Result(String::new())),
        _ => (item["role"] == "user").then(|| Turn::User(text_of(&item["content"]))),
    });
    let plain = body["input"].as_str().map(|text| Turn::User(text.into()));
    // A search adds the tools that it found to the input.
    let declared = [body].into_iter().chain(input);
    let format = &body["text"]["format"];
    Conversation {
        tools: (declared.flat_map(|it| items(&it["tools"])))
            .flat_map(tools_in)
            .collect(),
        turns: turns.chain(plain).collect(),
        forced_tool: body["tool_choice"]["name"].as_str().map(String::from),
        format: (format["type"] == "json_object" || format["type"] == "json_schema")
            .then(|| format["schema"].clone()),
    }
}

fn tools_in(declared: &Value) -> Vec<Tool> {
    match declared["type"].as_str() {
        Some("function") => vec![Tool::declared(declared)],
        Some("namespace") => Vec::from_iter(items(&declared["tools"]).iter().map(|tool| Tool {
            namespace: Some(string(&declared["name"])),
            ..Tool::declared(tool)
        })),
        Some(SEARCH) if declared["execution"] == "client" => vec![Tool {
            name: SEARCH.into(),
            is_native_search: true,
            ..Tool::declared(declared)
        }],
        _ => Vec::new(),
    }
}

pub fn write(request: &Request, answer: &Answer) -> Response {
    let (id, call_id) = (new_id("item_"), new_id("call_"));
    let event = |kind: &str, fields| {
        let head = json!({ "type": format!("response.{kind}"), "output_index": 0, "item_id": id });
        with(head, fields)
    };
    // The item, what it lacks when it is announced, and the events that fill that in.
    let (item, blank, filling) = match answer {
        Answer::Text(text) => {
            let part =
                |text: &str| json!({ "type": "output_text", "text": text, "annotations": [] });
            let content = |kind, fields| event(kind, with(json!({ "content_index": 0 }), fields));
            let filling = vec![
                content("content_part.added", json!({ "part": part("") })),
                content(
                    "output_text.delta",
                    json!({ "delta": text, "logprobs": [] }),
                ),
                content("output_text.done", json!({ "text": text, "logprobs": [] })),
                content("content_part.done", json!({ "part": part(text) })),
            ];
            let item = json!({ "type": "message", "role": "assistant", "content": [part(text)] });
            (item, json!({ "content": [] }), filling)
        }
        Answer::Call { tool, arguments } if tool.is_native_search => {
            let item = json!({
                "type": "tool_search_call",
                "call_id": call_id,
                "execution": "client",
                "arguments": arguments,
            });
            (item, json!({}), Vec::new())
        }
        Answer::Call { tool, arguments } => {
            let arguments = arguments.to_string();
            let whole = json!({ "name": tool.name, "arguments": arguments });
            let filling = vec![
                event(
                    "function_call_arguments.delta",
                    json!({ "delta": arguments }),
                ),
                event("function_call_arguments.done", whole.clone()),
            ];
            let mut item = with(
                json!({ "type": "function_call", "call_id": call_id }),
                whole,
            );
            if let Some(namespace) = &tool.namespace {
                item["namespace"] = json!(namespace);
            }
            (item, json!({ "arguments": "" }), filling)
        }
    };
    let item = with(item, json!({ "id": id, "status": "completed" }));
    let done = json!({
        "id": new_id("resp_"),
        "object": "response",
        "created_at": 1,
        "model": model_of(request),
        "status": "completed",
        "output": [item],
        "usage": {
            "input_tokens": 1,
            "input_tokens_details": { "cached_tokens": 0 },
            "output_tokens": 1,
            "output_tokens_details": { "reasoning_tokens": 0 },
            "total_tokens": 2,
        },
    });
    if !is_streamed(request) {
        return Response::json(200, &done);
    }
    let under_way = json!({ "status": "in_progress" });
    let begun = with(
        with(done.clone(), under_way.clone()),
        json!({ "output": [] }),
    );
    let announced = with(with(item.clone(), under_way), blank);
    let opening = [
        json!({ "type": "response.created", "response": begun }),
        event("output_item.added", json!({ "item": announced })),
    ];
    let closing = [
        event("output_item.done", json!({ "item": item })),
        json!({ "type": "response.completed", "response": done }),
    ];
    let events = opening.into_iter().chain(filling).chain(closing).zip(0..);
    let numbered = events.map(|(event, number)| with(event, json!({ "sequence_number": number })));
    stream(numbered, "")
}
