//! Tells apart the tools that an agent offers, by the words in their names.

use serde_json::{Value, json};

use crate::conversation::Tool;
use crate::prompt::Prompt;
use crate::schema::{least_value, type_of};

const SEARCHING: [&str; 5] = ["search", "find", "discover", "lookup", "load"];
const DISPATCHING: [&str; 6] = ["call", "use", "invoke", "execute", "run", "dispatch"];
const OF_TOOLS: [&str; 3] = ["tool", "tools", "mcp"];

/// The lower-case words of a name in snake, kebab or camel case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut follows_lower) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((follows_lower && letter.is_uppercase()).then_some(' '));
        spaced.push(letter);
        follows_lower = letter.is_lowercase();
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&&**word))
}

/// How well a name fits the prompt's server: None if it has the name of a sibling, such as `acme2`.
fn server_fit(name: &str, prompt: &Prompt) -> Option<bool> {
    let (name, server) = (words(name), words(&prompt.server));
    let stem = |word: &String| word.trim_end_matches(char::is_numeric).to_owned();
    let runs = || name.windows(server.len().max(1));
    let is_own = runs().any(|run| run == server);
    let is_sibling = runs().any(|run| run.iter().map(stem).eq(server.iter().map(stem)));
    (is_own || !is_sibling).then_some(is_own)
}

fn ends_in_tool(name: &str, prompt: &Prompt) -> bool {
    let tool = words(&prompt.tool);
    !tool.is_empty() && words(name).ends_with(&tool)
}

/// The tool that a prompt means. An agent that rewrites a name still passes on the `description`.
pub fn wanted<'a>(tools: &'a [Tool], prompt: &Prompt, description: &str) -> Option<&'a Tool> {
    let rank = |tool: &'a Tool| {
        let namespace = tool.namespace.as_deref().unwrap_or_default();
        let is_own = server_fit(&format!("{namespace} {}", tool.name), prompt)?;
        let is_named = ends_in_tool(&tool.name, prompt);
        let is_described = tool.description.contains(description) && !is_indirect(tool);
        (is_named || is_described).then_some(((is_own, is_described, is_named), tool))
    };
    let best = tools.iter().filter_map(rank).max_by_key(|(rank, _)| *rank);
    best.map(|(_, tool)| tool)
}

fn is_indirect(tool: &Tool) -> bool {
    is_search(tool) || is_dispatcher(tool)
}

pub fn is_search(tool: &Tool) -> bool {
    tool.is_native_search || (has_word(&tool.name, &SEARCHING) && has_word(&tool.name, &OF_TOOLS))
}

/// Whether a tool calls another, whose name it is given.
pub fn is_dispatcher(tool: &Tool) -> bool {
    has_word(&tool.name, &DISPATCHING) && has_word(&tool.name, &OF_TOOLS) && !is_search(tool)
}

/// The name under which a text, such as the result of a search, lists the prompt's tool.
pub fn name_in<'a>(text: &'a str, prompt: &Prompt) -> Option<&'a str> {
    let names = text.split(|letter: char| !letter.is_alphanumeric() && !"_-./".contains(letter));
    let names = names.map(|name| name.trim_end_matches('.'));
    let fitting = names.filter(|name| ends_in_tool(name, prompt));
    let ranked = fitting.filter_map(|name| Some((server_fit(name, prompt)?, name.len(), name)));
    ranked.max().map(|(.., name)| name)
}

pub fn arguments_of_call(prompt: &Prompt) -> Value {
    json!({ "text": prompt.text })
}

/// Every text that a search requires is the tool's name.
pub fn arguments_of_search(search: &Tool, prompt: &Prompt) -> Value {
    fill(search, |name, kind, is_required| match kind {
        "string" if has_word(name, &["server"]) => Some(json!(prompt.server)),
        "string" if is_required || has_word(name, &["query"]) => Some(json!(prompt.tool)),
        "array" if is_required => Some(json!([prompt.tool])),
        // One result may be the same tool of another server.
        "number" | "integer" if is_required => Some(json!(10)),
        _ => None,
    })
}

pub fn arguments_of_dispatch(dispatcher: &Tool, tool: &str, prompt: &Prompt) -> Value {
    let of_arguments = ["arguments", "args", "input", "params", "parameters"];
    fill(dispatcher, |name, kind, _| match kind {
        _ if has_word(name, &["server"]) => Some(json!(prompt.server)),
        "string" if has_word(name, &of_arguments) => {
            Some(arguments_of_call(prompt).to_string().into())
        }
        _ if has_word(name, &of_arguments) => Some(arguments_of_call(prompt)),
        "string" if has_word(name, &["name", "tool", "id"]) => Some(json!(tool)),
        _ => None,
    })
}

/// The least arguments of a tool, with what `choose` gives for a property's name, type and need.
fn fill(tool: &Tool, choose: impl Fn(&str, &str, bool) -> Option<Value>) -> Value {
    let Value::Object(mut arguments) = least_value(&tool.schema) else {
        return json!({});
    };
    for (name, schema) in tool.schema["properties"].as_object().into_iter().flatten() {
        let chosen = choose(name, &type_of(schema), arguments.contains_key(name));
        arguments.extend(chosen.map(|value| (name.clone(), value)));
    }
    arguments.into()
}
