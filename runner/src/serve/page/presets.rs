//! The faults that the page offers to start from.

/// A label for each fault, and the fault in the TOML of a scenario file.
pub const PRESETS: [(&str, &str); 7] = [
    (
        "503 on the next refresh",
        r#"on = { grant = "refresh_token", nth = 1 }
reply.status = 503
reply.json.error = "temporarily_unavailable""#,
    ),
    (
        "invalid_grant on the next refresh",
        r#"on = { grant = "refresh_token", nth = 1 }
reply.status = 400
reply.json.error = "invalid_grant""#,
    ),
    (
        "Lose the reply to the next refresh",
        r#"on = { grant = "refresh_token", nth = 1 }
drop = "after""#,
    ),
    (
        "Delay the next refresh by 10 s",
        r#"on = { grant = "refresh_token", nth = 1 }
hold = { at = "after", ms = 10000 }"#,
    ),
    (
        "401 on the next tool call",
        r#"on = { rpc = "tools/call", nth = 1 }
reply.status = 401"#,
    ),
    (
        "401 on every MCP request",
        r#"on = { endpoint = "mcp" }
reply.status = 401"#,
    ),
    (
        "500 on the next MCP request",
        r#"on = { endpoint = "mcp", nth = 1 }
reply.status = 500"#,
    ),
];
