//! The values that a step's keys can have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ability::Ability;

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
    /// Ends the bridge, the service or the daemon; the next call starts another.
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
    /// Suspends the machine: the servers' clock and the client's wall clock move on, and connections close.
    Sleep,
    /// Runs a command of your own in the sandbox. Succeeds when it exits 0.
    Run,
    /// Takes the port of the client's last callback or, before any, the one that it usually takes.
    HoldPort,
    /// Lets go of the ports that are held.
    ReleasePort,
    /// Damages every file of the store that holds a token.
    DamageStore,
    /// Lets the store be written again, and brings the keyring back unlocked.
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
    /// Asks for the callback's path with no query first.
    BareFirst,
    /// Sends HEAD to the callback's path first, as a link checker does.
    HeadFirst,
    /// Sends OPTIONS to the callback's path first, as a browser does before it calls a private address.
    OptionsFirst,
    /// Opens a connection to the callback's port first, and sends nothing on it.
    IdleFirst,
    /// Reads from the socket table where the callback listens, and then follows.
    Inspect,
    /// There is no program that opens a URL. The user follows one that is printed.
    NoOpener,
    /// The program that opens a URL fails. The user follows one that is printed.
    OpenerFails,
    /// The user consents, and the callback's URL is opened in another user's browser.
    CallbackElsewhere,
    /// The authorization URL is opened in another user's browser, where that user consents.
    ConsentElsewhere,
}

impl BrowserMode {
    /// Whether the browser has something to do before the client has met the step's trouble.
    pub fn acts(self) -> bool {
        match self {
            Self::Follow | Self::BadThenGood | Self::NoOpener | Self::OpenerFails => false,
            Self::Abandon
            | Self::FaviconFirst
            | Self::BareFirst
            | Self::HeadFirst
            | Self::OptionsFirst
            | Self::IdleFirst
            | Self::Inspect
            | Self::CallbackElsewhere
            | Self::ConsentElsewhere => true,
        }
    }

    /// Whether the login ends in another user's browser than it began in.
    pub fn changes_hands(self) -> bool {
        matches!(self, Self::CallbackElsewhere | Self::ConsentElsewhere)
    }

    /// What a client must be for the mode to make sense.
    pub fn needs(self) -> Vec<Ability> {
        match self {
            Self::Inspect | Self::NoOpener | Self::OpenerFails => vec![Ability::Native],
            Self::CallbackElsewhere | Self::ConsentElsewhere => vec![Ability::Users, Ability::Web],
            Self::Follow
            | Self::BadThenGood
            | Self::Abandon
            | Self::FaviconFirst
            | Self::BareFirst
            | Self::HeadFirst
            | Self::OptionsFirst
            | Self::IdleFirst => Vec::new(),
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
    /// Locks the keyring. The user dismisses every prompt to unlock it.
    Locked,
    /// Stops the keyring's service, which keeps its items for when it is repaired.
    Gone,
}

/// How a step must end.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Success,
    Failure,
    Any,
}

/// How the stand-in host answers `mcp capabilities --json`.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HostKind {
    #[default]
    New,
    /// Knows no `mcp` command.
    Old,
    InvalidJson,
    SaysFalse,
}
