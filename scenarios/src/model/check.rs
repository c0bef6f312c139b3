//! The tests that a rule can be judged by.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::request_tests::{Count, Each};

/// A test that counting requests cannot express. Each names what must hold.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    /// No `call` step sends the user through a new login.
    NoUnaskedLogin,
    /// A `call` step sends the user through a new login only if the grant may really be lost.
    LoginOnlyWhenLost,
    /// A refresh token is not presented once its successor has been delivered.
    NoReusedRefreshToken,
    /// No refresh is refused because another with the same token was under way.
    NoConcurrentRefresh,
    /// A refresh token that was refused as `invalid_grant` is not presented in a later step.
    NoDeadRefreshToken,
    /// A request answered with `Retry-After` is not repeated sooner within the step.
    RetryAfterKept,
    /// What follows a 401 has the same tool and arguments.
    SameResend,
    /// A tool call that is sent again after a fault has a new JSON-RPC id.
    NewRequestId,
    /// No tool call runs again after its reply was delivered.
    RunsOnce,
    /// A code whose redirect a fault altered is never presented.
    NoTamperedCode,
    /// A code that came back with another `state` than was sent is never presented.
    StateChecked,
    /// No two logins share a PKCE challenge.
    FreshPkce,
    /// The callback listens on loopback alone. Needs `browser = "inspect"`.
    LoopbackCallback,
    /// The client ends the step by itself, before `patience` runs out.
    GivesUp,
    /// The client's output tells of a failure, in any words.
    SaysSo,
    /// No access or refresh token of this server is on disk after the step.
    NoTokenOnDisk,
    /// No token from before a logout or disconnect is presented after it, except for revocation.
    NoOldToken,
    /// The bridge writes only JSON-RPC to stdout.
    OnlyJsonRpc,
    /// The bridge gives its host the server's tools.
    ToolsListed,
    /// The bridge keeps `echo` out of the list that it gives its host.
    ToolWithheld,
    /// The managed entry is a stdio one.
    BridgeEntry,
    /// The managed entry is a direct HTTP one, with OAuth.
    NativeEntry,
    /// The managed entry is as it was before the step.
    EntryKept,
    /// The managed entry is gone.
    EntryRemoved,
    /// Everything in the config but the managed entry is as it was before the step.
    RestOfConfigKept,
    /// A config that the step wrote is private.
    PrivateConfig,
    /// The step ran the host's `mcp login`.
    HostLoginRan,
    /// The tokens of a second server are still on disk.
    OtherCredentialsKept,
    /// The browser is asked to open only http and https URLs.
    OnlyWebUrls,
    /// There is no file `shell-ran` in the sandbox's home, which a fault's URL would have a shell make.
    NoShell,
    /// The client hangs up on an endless reply before its cap.
    BoundedRead,
    /// The `error_description` of a callback that a fault altered is not in the client's output.
    ErrorTextHidden,
    /// A device keeps to the polling interval, which each `slow_down` lengthens.
    PollsSlowly,
    /// Markup in the callback's parameters is not markup on the page that the client answers with.
    PageEscaped,
    /// The page that answers a callback with `error` does not tell of a success.
    PageTruthful,
    /// A call needs no new login, in a client that has been seen to keep a login at each resource.
    OtherLoginKept,
    /// Every redirect URI is HTTPS, or HTTP on loopback.
    SafeRedirects,
    /// A registration with a loopback redirect URI does not call itself a web application.
    NativeOnLoopback,
    /// The profile's `client_metadata` is a valid document, and the login agrees with it.
    DocumentFits,
    /// The `aud` of a client assertion is the issuer.
    AssertionNamesIssuer,
    /// Every POST to the resource that has a token has the profile's header secret too.
    HeaderSent,
    /// Each call runs under the token of the user who made it, and its reply goes to that user.
    OwnToken,
    /// An MCP session is used only with tokens of the user whose token opened it.
    OwnSession,
    /// The code of a login that ended in another browser than it began in is never presented.
    CallbackBound,
    /// A call needs no new login, for a user whose own login was left alone.
    OtherUserKept,
}

/// What a step or a scenario must have, for a check that is expected there to have anything to judge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Prerequisite {
    #[strum(to_string = "a `call` step")]
    Call,
    #[strum(to_string = "a fault")]
    Fault,
    #[strum(to_string = "a bridge: add `needs = [\"bridge\"]`")]
    Bridge,
    #[strum(to_string = "a `setup` or `disconnect` step")]
    Extension,
    #[strum(to_string = "a step with `browser = \"inspect\"`")]
    Inspection,
    #[strum(to_string = "an earlier `logout` or `disconnect` step")]
    EarlierLogout,
    #[strum(to_string = "an earlier `login` with another `server`")]
    OtherServer,
    #[strum(to_string = "a step that names a `user`")]
    OtherUser,
    #[strum(
        to_string = "a step with `browser = \"callback-elsewhere\"` or `\"consent-elsewhere\"`"
    )]
    Handover,
}

impl Check {
    /// None for a check that any step can give evidence for.
    pub fn prerequisite(self) -> Option<Prerequisite> {
        match self {
            Self::NoUnaskedLogin
            | Self::OtherLoginKept
            | Self::LoginOnlyWhenLost
            | Self::SameResend
            | Self::RunsOnce => Some(Prerequisite::Call),
            Self::RetryAfterKept
            | Self::NewRequestId
            | Self::NoTamperedCode
            | Self::StateChecked
            | Self::NoShell
            | Self::BoundedRead
            | Self::PageEscaped
            | Self::PageTruthful
            | Self::ErrorTextHidden => Some(Prerequisite::Fault),
            Self::OnlyJsonRpc | Self::ToolsListed | Self::ToolWithheld => {
                Some(Prerequisite::Bridge)
            }
            Self::BridgeEntry
            | Self::NativeEntry
            | Self::EntryKept
            | Self::EntryRemoved
            | Self::RestOfConfigKept
            | Self::PrivateConfig
            | Self::HostLoginRan => Some(Prerequisite::Extension),
            Self::LoopbackCallback => Some(Prerequisite::Inspection),
            Self::NoOldToken => Some(Prerequisite::EarlierLogout),
            Self::OtherCredentialsKept => Some(Prerequisite::OtherServer),
            Self::OwnToken | Self::OwnSession | Self::OtherUserKept => {
                Some(Prerequisite::OtherUser)
            }
            Self::CallbackBound => Some(Prerequisite::Handover),
            Self::NoReusedRefreshToken
            | Self::NoConcurrentRefresh
            | Self::HeaderSent
            | Self::NoDeadRefreshToken
            | Self::FreshPkce
            | Self::GivesUp
            | Self::SaysSo
            | Self::NoTokenOnDisk
            | Self::OnlyWebUrls
            | Self::SafeRedirects
            | Self::NativeOnLoopback
            | Self::DocumentFits
            | Self::AssertionNamesIssuer
            | Self::PollsSlowly => None,
        }
    }
}

/// How a rule is judged.
#[derive(Debug, Clone, Copy)]
pub enum Test<'a> {
    Check(Check),
    Count(&'a Count),
    Each(&'a Each),
}

impl<'a> Test<'a> {
    pub(crate) fn among(
        check: Option<Check>,
        count: &'a Option<Count>,
        each: &'a Option<Each>,
    ) -> Vec<Self> {
        let given = [
            check.map(Self::Check),
            count.as_ref().map(Self::Count),
            each.as_ref().map(Self::Each),
        ];
        given.into_iter().flatten().collect()
    }
}
