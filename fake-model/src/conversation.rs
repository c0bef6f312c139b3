//! A request to the model and its answer, in no vendor's dialect.

use serde_json::Value;

#[derive(Debug, Default)]
pub struct Conversation {
    pub tools: Vec<Tool>,
    pub turns: Vec<Turn>,
    /// The name of the one tool that the answer must call.
    pub forced_tool: Option<String>,
    /// The JSON Schema that a text in answer must fit.
    pub format: Option<Value>,
}

#[derive(Debug, Clone, Default)]
pub struct Tool {
    pub name: String,
    /// The group that the tool was offered in, which a call must name too.
    pub namespace: Option<String>,
    pub description: String,
    pub schema: Value,
    /// True for the vendor's own search of tools, which is called in a form of its own.
    pub is_native_search: bool,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    User(String),
    /// The model asked for the tool of this name.
    Call(String),
    Result(String),
}

#[derive(Debug)]
pub enum Answer {
    Text(String),
    Call { tool: Tool, arguments: Value },
}

impl Tool {
    /// Reads a declaration, whichever key its dialect has for the schema.
    pub fn declared(tool: &Value) -> Self {
        let keys = ["parameters", "input_schema", "parametersJsonSchema"];
        let schema = keys.into_iter().find_map(|key| tool.get(key));
        Self {
            name: string(&tool["name"]),
            description: string(&tool["description"]),
            schema: schema.cloned().unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// Empty for anything but a string.
pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The members of an array. One object stands for an array of itself.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Object(_) => std::slice::from_ref(value),
        _ => &[],
    }
}

/// Every string in a value but the names of types, which is the text of any dialect's content.
pub fn text_of(content: &Value) -> String {
    let join = |texts: Vec<String>| texts.join("\n");
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => join(parts.iter().map(text_of).collect()),
        Value::Object(fields) => {
            let said = fields.iter().filter(|(key, _)| *key != "type");
            join(said.map(|(_, value)| text_of(value)).collect())
        }
        _ => String::new(),
    }
}
