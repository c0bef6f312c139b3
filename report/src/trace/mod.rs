//! What happened on a stage, redacted and bounded in size.

mod family;
mod message;
mod omission;
mod record;
pub(crate) mod words;

use serde::{Deserialize, Serialize};

pub use family::{Family, Token, TokenUse};
pub(crate) use omission::Omission;

use crate::Redacted;

/// The start and the end of a scenario's journal, and the token families that it shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    pub entries: Vec<Entry>,
    /// How many entries were left out of the middle.
    pub dropped: u64,
    /// What the client printed, in the order of time. Each is an [`EntryKind::Printed`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Entry>,
    pub families: Vec<Family>,
    /// How many tokens were left out of the families.
    pub dropped_tokens: u64,
}

impl Trace {
    /// The client's lines from the time of one entry to that of another. With none, that end is open.
    pub(crate) fn lines_between(&self, from: Option<&Entry>, to: Option<&Entry>) -> &[Entry] {
        let position = |entry: &Entry| self.lines.partition_point(|line| line.at_us < entry.at_us);
        let (start, end) = (
            from.map_or(0, position),
            to.map_or(self.lines.len(), position),
        );
        self.lines.get(start..end).unwrap_or_default()
    }

    /// Whether two requests of a step were under way at once, or came from different commands.
    pub(crate) fn has_race_in(&self, step: Option<usize>) -> bool {
        let of_client = |(entry, sent): &(&Entry, &Exchange)| {
            entry.step == step && entry.actor == Role::Client && sent.party != Role::Model
        };
        let sent = Vec::from_iter(self.exchanges().filter(of_client));
        sent.array_windows().any(|[(_, first), (entry, next)]| {
            let overlaps = first
                .reply
                .as_ref()
                .is_some_and(|reply| reply.seq > entry.seq);
            overlaps
                || first
                    .process
                    .as_ref()
                    .zip(next.process.as_ref())
                    .is_some_and(|(one, other)| one != other)
        })
    }

    /// Each request with its entry, in the order that they arrived.
    pub fn exchanges(&self) -> impl DoubleEndedIterator<Item = (&Entry, &Exchange)> {
        self.entries
            .iter()
            .filter_map(|entry| Some((entry, entry.exchange()?)))
    }
}

/// One request with its reply, or one other event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Its place in the journal.
    pub seq: u64,
    /// Microseconds since the stage was set.
    pub at_us: u64,
    /// The step that was running, counted from 0.
    pub step: Option<usize>,
    /// Who caused it.
    pub actor: Role,
    #[serde(flatten)]
    pub kind: EntryKind,
}

impl Entry {
    /// The request, if this is one.
    pub fn exchange(&self) -> Option<&Exchange> {
        match &self.kind {
            EntryKind::Request(exchange) => Some(exchange),
            _ => None,
        }
    }
}

/// Someone on the stage, in the order that diagrams show them.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Client,
    Browser,
    #[strum(serialize = "AS")]
    As,
    #[strum(serialize = "second AS")]
    SecondAs,
    Resource,
    Stranger,
    Model,
    Runner,
}

/// What an entry records.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum EntryKind {
    Request(Box<Exchange>),
    HandshakeFailed {
        party: Role,
        reason: Redacted,
    },
    /// The runner, or a fault, changed the state of a server.
    Changed {
        change: Redacted,
    },
    ClientKilled,
    /// One line of a command's output.
    Printed {
        process: Redacted,
        text: Redacted,
    },
    /// `visited` is false for a URL that the browser refuses.
    BrowserOpened {
        url: Redacted,
        visited: bool,
    },
    /// The browser took a redirect to the client. No `status`: nothing answered.
    Callback {
        url: Redacted,
        status: Option<u16>,
    },
}

/// A request, what the server made of it, and its reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub id: u64,
    pub party: Role,
    /// The client's command that sent it, such as `call#2`, and the id of the very process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<Redacted>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// Such as `token` or `mcp`.
    pub endpoint: Redacted,
    pub method: Redacted,
    pub url: Redacted,
    /// The grant type or JSON-RPC method.
    pub operation: Option<Redacted>,
    /// The labels of the secrets that it carried.
    pub presented: Vec<Redacted>,
    pub request: Message,
    /// The faults that it set off.
    pub faults: Vec<Redacted>,
    /// What the server did or saw, in words.
    pub effects: Vec<Redacted>,
    /// The labels of the codes and tokens that it was given.
    pub issued: Vec<Redacted>,
    /// The error code with which the server turned it down.
    pub refused: Option<Redacted>,
    pub reply: Option<Reply>,
    /// Whether the whole reply reached an open connection. Unknown while it is under way.
    pub delivered: Option<bool>,
}

impl Exchange {
    /// The URL without its origin and query.
    pub fn path(&self) -> &str {
        let after_scheme = self
            .url
            .split_once("://")
            .map_or(&*self.url, |(_, rest)| rest);
        let path = after_scheme
            .find('/')
            .map_or("/", |start| &after_scheme[start..]);
        path.split_once('?').map_or(path, |(path, _)| path)
    }
}

/// What a server answered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// Its place in the journal, which may be after later requests.
    pub seq: u64,
    pub at_us: u64,
    pub status: u16,
    #[serde(flatten)]
    pub message: Message,
}

/// The headers and the start of the body of a request or reply.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub headers: Vec<(Redacted, Redacted)>,
    pub body: Redacted,
    /// The size of the whole body.
    pub body_bytes: u64,
    /// Some of the headers or the body was left out.
    pub truncated: bool,
}

impl Message {
    /// The first header of this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| *key == name);
        found.map(|(_, value)| value.as_str())
    }
}
