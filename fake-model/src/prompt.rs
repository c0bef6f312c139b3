//! What a user asks of an agent, in words that the model can read back.

use std::fmt;

const START: &str = "Call the tool ";
const OF_SERVER: &str = " of the MCP server ";
const WITH_TEXT: &str = " with the text ";
const END: &str = " and repeat its reply";

/// A request for one call of a tool. Its words need no escaping in JSON or on a terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prompt {
    pub tool: String,
    /// The agent's own name for the server.
    pub server: String,
    pub text: String,
}

impl Prompt {
    /// The last prompt in a message, which an agent may have wrapped in words of its own.
    pub(crate) fn find(message: &str) -> Option<Self> {
        let (before, _) = message.rsplit_once(END)?;
        let (before, text) = before.rsplit_once(WITH_TEXT)?;
        let (before, server) = before.rsplit_once(OF_SERVER)?;
        let (_, tool) = before.rsplit_once(START)?;
        Some(Self {
            tool: tool.into(),
            server: server.into(),
            text: text.into(),
        })
    }
}

impl fmt::Display for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tool, server, text } = self;
        write!(f, "{START}{tool}{OF_SERVER}{server}{WITH_TEXT}{text}{END}")
    }
}
