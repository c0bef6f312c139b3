//! A test harness for the OAuth side of MCP clients.

pub mod stage;
