//! The client's errors. Two failures are different variants where the client recovers differently.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Messages may quote a server, so they reach the user only through `output`, which redacts.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The arguments, settings or config file are wrong.
    #[error("{0}")]
    Usage(String),
    /// A file, port or program on this machine failed.
    #[error("{0}")]
    Local(String),
    #[error("the connection to {peer} failed: {cause}")]
    Network { peer: String, cause: String },
    #[error("{0} did not answer in time; try again")]
    Timeout(String),
    /// A server said something malformed or unsafe.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Refused(Refusal),
    #[error("{0}; log in with `mcp login`")]
    LoginNeeded(&'static str),
    /// The MCP server answered with an HTTP error, and perhaps a JSON-RPC `error` object.
    #[error("the MCP server answered HTTP {status}{}", detail(rpc.as_deref()))]
    Status {
        status: StatusCode,
        rpc: Option<Box<Value>>,
    },
    #[error("the MCP server ended the session")]
    SessionEnded,
    #[error("the MCP server's reply ended with no answer")]
    NoAnswer,
    /// The MCP server answered with this JSON-RPC `error` object.
    #[error("the MCP server reported an error{}", detail(Some(.0)))]
    Rpc(Box<Value>),
}

impl Error {
    /// The HTTP status with which the MCP server refused a request.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Status { status, .. } => Some(status.as_u16()),
            _ => None,
        }
    }

    pub fn file(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::Local(format!("cannot {action} {}: {cause}", path.display()))
    }
}

fn detail(rpc: Option<&Value>) -> String {
    let message = rpc.and_then(|error| error["message"].as_str());
    message.map_or_else(String::new, |message| format!(": {message}"))
}

/// An OAuth error reply (RFC 6749 §4.1.2.1, §5.2).
#[derive(Debug, Clone)]
pub struct Refusal {
    /// What was asked for, such as "the registration".
    pub request: &'static str,
    pub status: StatusCode,
    pub code: String,
    pub description: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Refusal {
    /// Whether the server is failing or overloaded, so that its error says nothing about the grant.
    pub fn is_transient(&self) -> bool {
        self.status.is_server_error() || self.status == StatusCode::TOO_MANY_REQUESTS
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { request, code, .. } = self;
        write!(f, "the authorization server refused {request}: {code}")?;
        if let Some(description) = &self.description {
            write!(f, " ({description})")?;
        }
        if self.is_transient() {
            write!(f, "; try again later")?;
        }
        Ok(())
    }
}
