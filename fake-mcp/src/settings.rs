//! The `[mcp]` table of a scenario.

use std::fmt;

use authstage_wire::{check_path, check_scopes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rpc::MAX_PADDING;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

/// How the MCP resource behaves. The default is a correct, ordinary server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "McpSettings")]
pub struct Settings {
    /// The path of the MCP endpoint. It is empty for the root, and may end in a slash.
    pub path: String,
    /// How messages travel.
    pub transport: Transport,
    /// The protocol revisions that it speaks. The default is every one that has `initialize`.
    pub revisions: Vec<Revision>,
    /// How a request is answered.
    pub replies: Replies,
    /// How events are written.
    pub sse: Sse,
    /// Hands out an `Mcp-Session-Id`.
    pub sessions: bool,
    /// A session takes only the token that opened it, and answers any other with 401.
    pub session_tied_to_token: bool,
    /// Opens a stream on GET. If false, a GET with a token of this stage gets 405 unchecked, so that
    /// a background GET cannot race an expiry.
    pub get_stream: bool,
    /// Under 2026-07-28, a tool call is first answered `input_required`, with a state to send back.
    pub input_required: bool,
    /// The name of the tool that echoes its text.
    pub tool: String,
    /// Which requests need a token.
    pub protects: Protects,
    /// Where the protected resource metadata is served.
    pub metadata: MetadataLocation,
    /// Challenges name the metadata's URL.
    pub metadata_in_challenge: bool,
    /// What the metadata gives as `resource`.
    pub resource: ResourceId,
    /// The `scopes_supported` of the metadata.
    pub scopes: Vec<String>,
    /// The `scope` of a 401 challenge.
    pub challenge_scopes: Vec<String>,
    /// Scopes that every request needs.
    pub required_scopes: Vec<String>,
    /// Scopes that a tool call needs as well.
    pub call_scopes: Vec<String>,
    /// A 403 names only the scopes that the token lacks, so the client must add those that it had.
    pub names_only_missing_scopes: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            path: "/mcp".into(),
            transport: Transport::StreamableHttp,
            revisions: vec![
                Revision::V2024_11_05,
                Revision::V2025_03_26,
                Revision::V2025_06_18,
                Revision::V2025_11_25,
            ],
            replies: Replies::Json,
            sse: Sse::default(),
            sessions: true,
            session_tied_to_token: false,
            get_stream: false,
            input_required: false,
            tool: "echo".into(),
            protects: Protects::Everything,
            metadata: MetadataLocation::Path,
            metadata_in_challenge: true,
            resource: ResourceId::Url,
            scopes: Vec::new(),
            challenge_scopes: Vec::new(),
            required_scopes: Vec::new(),
            call_scopes: Vec::new(),
            names_only_missing_scopes: false,
        }
    }
}

impl Settings {
    /// Says what is wrong with settings that no client could get through.
    pub fn check(&self) -> Result<(), String> {
        let without_slash = self.path.strip_suffix('/').filter(|path| !path.is_empty());
        check_path("path", without_slash.unwrap_or(&self.path))?;
        check_scopes("scopes", &self.scopes)?;
        check_scopes("challenge_scopes", &self.challenge_scopes)?;
        check_scopes("required_scopes", &self.required_scopes)?;
        check_scopes("call_scopes", &self.call_scopes)?;
        let is_legacy = self.transport == Transport::HttpSse;
        let problems = [
            (
                self.revisions.is_empty(),
                "`revisions` needs at least one entry",
            ),
            (
                is_legacy && self.newest_with_handshake().is_none(),
                "`transport = \"http-sse\"` needs a revision before 2026-07-28",
            ),
            (
                self.metadata == MetadataLocation::Custom && !self.metadata_in_challenge,
                "`metadata = \"custom\"` can be found only with `metadata_in_challenge`",
            ),
            (
                self.sse != Sse::default() && self.replies == Replies::Json && !is_legacy,
                "`sse` needs `replies = \"sse\"`",
            ),
            (
                self.input_required && !self.revisions.contains(&Revision::V2026_07_28),
                "`input_required` needs the revision 2026-07-28",
            ),
            (self.tool.is_empty(), "`tool` needs a name"),
            (self.sse.chunk == Some(0), "`sse.chunk` is at least 1"),
            (self.sse.pad > MAX_PADDING, "`sse.pad` is at most 32 MiB"),
        ];
        let problem = problems.into_iter().find(|(found, _)| *found);
        problem.map_or(Ok(()), |(_, why)| Err(why.into()))
    }

    /// The identifier that a resource at `origin` publishes.
    pub fn resource_id(&self, origin: &str) -> String {
        match self.resource {
            ResourceId::Url => format!("{origin}{}", self.path),
            ResourceId::Origin => origin.to_owned(),
        }
    }

    /// Every scope that the resource names anywhere, once each.
    pub fn known_scopes(&self) -> Vec<String> {
        let lists = [
            &self.scopes,
            &self.challenge_scopes,
            &self.required_scopes,
            &self.call_scopes,
        ];
        let mut scopes: Vec<_> = lists.into_iter().flatten().cloned().collect();
        scopes.sort();
        scopes.dedup();
        scopes
    }

    pub(crate) fn metadata_path(&self) -> Option<String> {
        match self.metadata {
            MetadataLocation::Path => Some(format!("{WELL_KNOWN}{}", self.path)),
            MetadataLocation::Root => Some(WELL_KNOWN.into()),
            MetadataLocation::Custom => Some("/about/resource.json".into()),
            MetadataLocation::None => None,
        }
    }

    pub(crate) fn newest_with_handshake(&self) -> Option<Revision> {
        let revisions = self.revisions.iter().copied();
        revisions
            .filter(|revision| *revision < Revision::V2026_07_28)
            .max()
    }

    pub(crate) fn speaks(&self, name: &str) -> Option<Revision> {
        self.revisions
            .iter()
            .copied()
            .find(|revision| revision.name() == name)
    }
}

/// The shape of event streams. Every choice is legal.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sse {
    /// What ends a line.
    pub line_end: LineEnd,
    /// Writes a reply in chunks of this many bytes.
    pub chunk: Option<usize>,
    /// Spreads each message over several `data` lines.
    pub multi_line: bool,
    /// Puts comments among the lines.
    pub comments: bool,
    /// Leaves out `event: message`, which is the default type, and the space after each colon.
    pub terse: bool,
    /// Opens with an event that has an id and no data, for a client of 2025-11-25.
    pub priming: bool,
    /// Sends this many log notifications before the reply to a tool call.
    pub notifications: u8,
    /// Pads the result of a tool call with this many bytes.
    pub pad: usize,
    /// Pings the client during a tool call, and waits a little for the answer.
    pub ping: bool,
    /// For a client of 2025-11-25, closes a tool call's stream before the reply, with this `retry`
    /// in milliseconds. The reply comes when the client resumes.
    pub resume_after: Option<u64>,
}

/// A line ending.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LineEnd {
    #[default]
    Lf,
    Cr,
    Crlf,
}

/// An MCP transport over HTTP.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Transport {
    StreamableHttp,
    /// The transport of 2024-11-05: one stream from a GET, which names where to POST.
    HttpSse,
}

/// The media type of a reply to a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Replies {
    Json,
    Sse,
}

/// The requests that need a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Protects {
    Everything,
    /// The first 401 comes only at a tool call.
    ToolCalls,
}

/// A place for the protected resource metadata.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "ResourceMetadataLocation")]
#[non_exhaustive]
pub enum MetadataLocation {
    /// `/.well-known/oauth-protected-resource`, then the endpoint's path.
    Path,
    /// `/.well-known/oauth-protected-resource` alone.
    Root,
    /// A path that only the challenge reveals.
    Custom,
    None,
}

/// A resource identifier.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ResourceId {
    /// The URL of the MCP endpoint.
    Url,
    /// The bare origin, with no final slash.
    Origin,
}

/// A revision of MCP.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::VariantArray,
)]
#[non_exhaustive]
pub enum Revision {
    #[serde(rename = "2024-11-05")]
    V2024_11_05,
    #[serde(rename = "2025-03-26")]
    V2025_03_26,
    #[serde(rename = "2025-06-18")]
    V2025_06_18,
    #[serde(rename = "2025-11-25")]
    V2025_11_25,
    /// Stateless: no `initialize` and no sessions.
    #[serde(rename = "2026-07-28")]
    V2026_07_28,
}

impl Revision {
    /// The date that names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
