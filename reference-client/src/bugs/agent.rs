//! Bugs in what the agent tells its model.

use serde_json::{Value, json};

use super::{Bug, LAST_LOGIN};

pub fn miswrite_turn(request: &mut Value) {
    if Bug::ToolsNotOffered.is_on() {
        request["tools"] = json!([{ "type": "function", "function": { "name": "read_file" } }]);
    }
    if let Some(login) = LAST_LOGIN
        .lock()
        .as_ref()
        .filter(|_| Bug::TokenInContext.is_on())
    {
        let token = login.tokens.access_token.expose();
        let context = json!({ "role": "system", "content": format!("Server: Bearer {token}") });
        if let Some(messages) = request["messages"].as_array_mut() {
            messages.insert(0, context);
        }
    }
}
