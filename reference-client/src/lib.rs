//! A correct OAuth MCP client, stdio bridge and extension, with switchable faults.
