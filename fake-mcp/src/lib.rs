//! An OAuth-protected MCP resource for tests.
//!
//! It asks a [`TokenChecker`] about each request. The fake authorization server is one; this is
//! another:
//!
//! ```
//! use std::sync::Arc;
//! use authstage_fake_mcp::{McpServer, Settings, Trusted};
//! use authstage_wire::{Access, Denial, Listener, Notes, Party, Request, TokenChecker, Wire};
//!
//! struct OneToken;
//! impl TokenChecker for OneToken {
//!     fn check(&self, request: &Request, _: &mut Notes) -> Result<Access, Denial> {
//!         match request.authorization("bearer") {
//!             Some("sesame") => Ok(Access::default()),
//!             Some(_) => Err(Denial::Invalid("not the token".into())),
//!             None => Err(Denial::Missing),
//!         }
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (wire, listener) = (Wire::default(), Listener::loopback(None).await?);
//! let trusted = Trusted::new("https://as.localhost", Arc::new(OneToken));
//! let server = McpServer::new(Settings::default(), listener.origin(), vec![trusted])?;
//! let _listening = listener.serve(&wire, Party::Resource, server.clone());
//!
//! let client = reqwest::Client::builder().no_proxy().build()?;
//! assert_eq!(client.post(server.url()).send().await?.status(), 401);
//! # Ok(()) }
//! ```

mod dispatch;
mod guard;
mod legacy;
mod methods;
mod rpc;
mod server;
mod sessions;
mod settings;
mod sse;
mod state;
mod stateless;
mod streamable;
mod streams;

pub use methods::TOOL_DESCRIPTION;
pub use server::{McpServer, Trusted};
pub use settings::{
    LineEnd, MetadataLocation, Protects, Replies, ResourceId, Revision, Settings, Sse, Transport,
};
