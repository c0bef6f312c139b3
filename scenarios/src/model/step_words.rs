//! The values that a step's keys can have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schemars(rename = "Action")]
pub enum StepKind {
    /// The `login` command, or else a first use. Succeeds when the client has got a token.
    Login,
    /// Calls `echo`. Succeeds when the client shows the receipt.
    #[default]
    Call,
    Status,
    Logout,
    /// Succeeds when the host says `remote_oauth: true`.
    Capabilities,
    /// Succeeds when the command exits 0 and the managed entry exists.
    Setup,
    Disconnect,
    /// Ends the bridge or the daemon; the next call starts another.
    Restart,
    ExpireAccessToken,
    RevokeGrant,
    ForgetClient,
    EndSession,
    ExpireClientSecret,
    MoveToSecondAs,
    /// Waits, in real time, until the newest access token's advertised life is over, and expires it.
    WaitForExpiry,
    /// Expires the access token or, for a client that refreshes only by its clock, waits out a short life.
    ProvokeRefresh,
    /// Leaves the client alone for `seconds` or, without them, until it is quiet.
    Wait,
    /// Moves the servers' clock on.
    AdvanceClock,
    /// Takes the port of the client's last callback or, before any, the one that it usually takes.
    HoldPort,
    /// Lets go of the ports that are held.
    ReleasePort,
    /// Damages every file of the store that holds a token.
    DamageStore,
    /// Lets the store be written again.
    RepairStore,
    /// Gives the first server the URL of the second, as a user who edits the client's config would.
    EditUrl,
    /// Edits the host's config, as a user would.
    EditConfig,
}

impl StepKind {
    /// Whether the step is one that only a working client gets through.
    pub fn reaches_stage(self) -> bool {
        matches!(self, Self::Login | Self::Call | Self::Setup)
    }
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BrowserMode {
    /// Takes the redirect to the callback.
    #[default]
    Follow,
    /// Follows, and then follows again with the faults out of the way.
    BadThenGood,
    /// Does nothing, and the user ends the client.
    Abandon,
    /// Asks the callback's port for `/favicon.ico` first.
    FaviconFirst,
    /// Opens a connection to the callback's port first, and sends nothing on it.
    IdleFirst,
    /// Reads from the socket table where the callback listens, and then follows.
    Inspect,
    /// There is no program that opens a URL. The user follows one that is printed.
    NoOpener,
    /// The program that opens a URL fails. The user follows one that is printed.
    OpenerFails,
}

impl BrowserMode {
    /// Whether the browser has something to do before the client has met the step's trouble.
    pub fn acts(self) -> bool {
        match self {
            Self::Follow | Self::BadThenGood | Self::NoOpener | Self::OpenerFails => false,
            Self::Abandon | Self::FaviconFirst | Self::IdleFirst | Self::Inspect => true,
        }
    }
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Damage {
    /// Leaves the first few bytes, as an interrupted write does.
    #[default]
    Corrupt,
    Empty,
    /// Leaves it whole, but takes away the right to write it and its folder, from root too.
    Unwritable,
}
