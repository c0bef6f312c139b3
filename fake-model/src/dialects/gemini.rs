//! Gemini's generateContent.

use authstage_wire::{Request, Response};
use serde_json::{Value, json};

use super::{new_id, stream};
use crate::MODEL_NAME;
use crate::conversation::{Answer, Conversation, Tool, Turn, items, string, text_of};

pub const STREAMED: &str = ":streamGenerateContent";

/// The API takes each key in camel case and in snake case.
fn either<'a>(value: &'a Value, camel: &str, snake: &str) -> &'a Value {
    value.get(camel).unwrap_or(&value[snake])
}

pub fn read(body: &Value) -> Conversation {
    let turns = items(&body["contents"]).iter().flat_map(|content| {
        items(&content["parts"]).iter().filter_map(move |part| {
            let call = either(part, "functionCall", "function_call");
            let result = either(part, "functionResponse", "function_response");
            match (call, result) {
                (Value::Object(_), _) => Some(Turn::Call(string(&call["name"]))),
                (_, Value::Object(_)) => Some(Turn::Result(text_of(&result["response"]))),
                _ => (content["role"] != "model").then(|| Turn::User(string(&part["text"]))),
            }
        })
    });
    let groups = items(&body["tools"]).iter();
    let tools =
        groups.flat_map(|it| items(either(it, "functionDeclarations", "function_declarations")));
    let config = either(body, "generationConfig", "generation_config");
    let is_json = either(config, "responseMimeType", "response_mime_type") == "application/json";
    let allowed = &body["toolConfig"]["functionCallingConfig"]["allowedFunctionNames"];
    Conversation {
        tools: tools.map(Tool::declared).collect(),
        turns: turns.collect(),
        forced_tool: match items(allowed) {
            [only] => Some(string(only)),
            _ => None,
        },
        format: is_json.then(|| either(config, "responseJsonSchema", "responseSchema").clone()),
    }
}

pub fn write(request: &Request, answer: &Answer) -> Response {
    let part = match answer {
        Answer::Text(text) => json!({ "text": text }),
        Answer::Call { tool, arguments } => {
            json!({ "functionCall": { "name": tool.name, "args": arguments } })
        }
    };
    let content = json!({ "role": "model", "parts": [part] });
    let reply = json!({
        "candidates": [{ "index": 0, "content": content, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2 },
        "modelVersion": MODEL_NAME,
        "responseId": new_id(""),
    });
    match (request.url.path().ends_with(STREAMED), request.param("alt")) {
        (true, Some("sse")) => stream([reply], ""),
        (true, _) => Response::json(200, &[reply]),
        (false, _) => Response::json(200, &reply),
    }
}
