//! An OAuth-protected MCP resource for tests.
