//! The MCP methods that every revision shares, and the tools.

use authstage_wire::{Effect, Notes};
use serde_json::{Value, json};

use crate::rpc::{Failure, INVALID_PARAMS, METHOD_NOT_FOUND};
use crate::server::McpServer;

/// How the list of tools describes the one that echoes.
pub const TOOL_DESCRIPTION: &str = "Returns the text, with a receipt that is new on every call";

pub(crate) fn server_info() -> Value {
    json!({ "name": "authstage", "version": env!("CARGO_PKG_VERSION") })
}

impl McpServer {
    pub(crate) fn capabilities(&self) -> Value {
        match self.settings.sse.notifications {
            0 => json!({ "tools": {} }),
            _ => json!({ "tools": {}, "logging": {} }),
        }
    }

    pub(crate) fn run(
        &self,
        method: &str,
        params: &Value,
        notes: &mut Notes,
    ) -> Result<Value, Failure> {
        match method {
            "tools/list" => Ok(tools(&self.settings.tool)),
            "tools/call" => self.call_tool(params, notes),
            _ => Err(Failure::new(METHOD_NOT_FOUND, "Method not found")),
        }
    }

    fn call_tool(&self, params: &Value, notes: &mut Notes) -> Result<Value, Failure> {
        let tool = params["name"].as_str().unwrap_or_default();
        let text = match (tool == self.settings.tool, &params["arguments"]["text"]) {
            (true, Value::String(text)) => text,
            (true, Value::Null) => "",
            (true, _) => return Err(Failure::new(INVALID_PARAMS, "`text` must be a string")),
            _ if tool == "test-tool" => "test",
            _ => return Err(Failure::new(INVALID_PARAMS, "Unknown tool")),
        };
        let whose = notes
            .user()
            .map(|user| format!("-{user}"))
            .unwrap_or_default();
        let receipt = format!("receipt-{:012x}{whose}", rand::random::<u64>() >> 16);
        let said = format!("{text} {receipt}");
        let mut result = json!({ "content": [{ "type": "text", "text": said.trim_start() }] });
        if self.settings.sse.pad > 0 {
            result["_meta"] = json!({ "padding": "x".repeat(self.settings.sse.pad) });
        }
        notes.effect(Effect::ToolRan {
            tool: tool.to_owned(),
            text: text.to_owned(),
            receipt,
        });
        Ok(result)
    }
}

fn tools(echo: &str) -> Value {
    json!({ "tools": [
        {
            "name": echo,
            "description": TOOL_DESCRIPTION,
            "inputSchema": { "type": "object", "properties": { "text": { "type": "string" } } },
        },
        {
            "name": "test-tool",
            "description": "Takes nothing, and returns a receipt",
            "inputSchema": { "type": "object", "properties": {} },
        },
    ] })
}
