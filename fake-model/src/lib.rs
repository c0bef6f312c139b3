//! A scripted language model that has an agent call one MCP tool, and then repeats the result.
//!
//! Each request is read from its vendor's dialect into a conversation, from which the script picks
//! the next move. The model keeps no state, since every request carries the whole conversation.

mod conversation;
mod dialects;
mod prompt;
mod schema;
mod script;
mod server;
#[cfg(test)]
mod tests;
mod tools;

pub use prompt::Prompt;
pub use server::{MODEL_NAME, Model};
