//! MCP over HTTP: Streamable HTTP with and without sessions, and the older HTTP+SSE.

mod connection;
mod endpoint;
mod legacy;
mod recovery;
pub mod rpc;
mod sse;
mod stateless;
mod streamable;
mod tool_client;

pub use connection::Connection;
pub use endpoint::{Endpoint, Prompt, Request};
pub use recovery::{Recovery, Remedies};
pub use streamable::{SESSION_HEADER, VERSION_HEADER};
pub use tool_client::ToolClient;

/// Where the server's own requests and notifications go.
pub type Inbox = tokio::sync::mpsc::Sender<serde_json::Value>;

/// The most that is read of one message.
pub const LARGEST_MESSAGE: usize = 16 << 20;
