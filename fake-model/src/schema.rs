//! Makes a value that fits a JSON Schema, for an agent that asks for a title or a verdict in JSON.

use serde_json::{Map, Value, json};

use crate::conversation::items;

/// A schema may refer to itself.
const MAX_DEPTH: usize = 6;
const FILLER: &str = "Tool call";

/// The least that fits: the required properties, each with the first of its choices.
pub fn least_value(schema: &Value) -> Value {
    fit(schema, schema, 0)
}

/// The type that a schema names first. Gemini spells types in capitals.
pub fn type_of(schema: &Value) -> String {
    let name = schema["type"].get(0).unwrap_or(&schema["type"]);
    name.as_str().unwrap_or("object").to_lowercase()
}

fn fit(schema: &Value, root: &Value, depth: usize) -> Value {
    if depth > MAX_DEPTH {
        return Value::Null;
    }
    if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
        return fixed.clone();
    }
    let referred = (schema["$ref"].as_str()).and_then(|to| root.pointer(to.strip_prefix('#')?));
    if let Some(other) = referred
        .or(schema["anyOf"].get(0))
        .or(schema["oneOf"].get(0))
    {
        return fit(other, root, depth + 1);
    }
    match type_of(schema).as_str() {
        "string" => FILLER.into(),
        "number" | "integer" => schema.get("minimum").cloned().unwrap_or(json!(1)),
        "boolean" => false.into(),
        "array" => json!([]),
        "null" => Value::Null,
        _ => {
            let required = items(&schema["required"]).iter().filter_map(Value::as_str);
            let member = |name: &str| fit(&schema["properties"][name], root, depth + 1);
            Map::from_iter(required.map(|name| (name.to_owned(), member(name)))).into()
        }
    }
}
