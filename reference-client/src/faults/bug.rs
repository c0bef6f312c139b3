//! The bugs that are not in `Fault`, and the list of them all.

use strum::{Display, EnumMessage, EnumString, VariantArray};

use super::Fault;

/// One realistic bug, named in kebab-case. A variant's doc line is its description.
///
/// New bugs go here: `Fault` is public and exhaustive, so it cannot grow.
#[derive(Display, EnumString, EnumMessage, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bug {
    // Logging in
    /// Refuses a new login if it has ever had one.
    LogsInOnlyOnce,
    /// Tries a refresh with no token before each login, and gives up if that brings a 403.
    RefreshesBeforeLogin,
    /// Tries a new refresh token twice, and gives up if both replies hold the same token.
    RejectsRepeatedToken,
    /// Goes to its configured issuer without reading the resource metadata.
    SkipsResourceMetadata,
    /// Refuses resource metadata that names a bare origin.
    RejectsOriginResource,
    /// Aborts on an issuer that is not spelt exactly as it was named.
    AssertsIssuer,
    /// Sends its secret in the form whatever the registration says.
    AlwaysPost,
    /// Adds a Basic header to a form that holds its secret.
    AddsBasicToPost,
    /// Takes `slow_down` for a refusal.
    SlowDownIsFatal,
    /// Rejects a token whose lifetime does not fit in 16 bits.
    LifetimeOverflows,
    /// Tries no other metadata location after a 403.
    StopsAtForbidden,
    /// Drops the final slash of the issuer that it looks up, but not of the one that it finds.
    TrimsIssuer,
    /// Leaves `scope` out of its registration.
    RegistersWithoutScope,
    /// Rejects a reply in which a URI is an empty string.
    RejectsEmptyUris,

    // Keeping a login, and giving it up
    /// Waits for ever for the lock file of a refresh that never finished.
    StaleRefreshLock,
    /// Forgets the whole login when its access token runs out.
    StoreExpires,
    /// Starts a new login whenever a refresh fails.
    LogsInAfterOutage,
    /// Never sends `access_type=offline`, which Google needs for a refresh token.
    NoOfflineAccess,
    /// Never sends `scope` with a refresh.
    RefreshesWithoutScope,
    /// Refreshes and resends for as long as it gets a 401.
    ResendsForEver,
    /// Exits when a notification gets a 401.
    RefusedNotificationIsFatal,
    /// Deletes the login when its session gets a 404.
    EndedSessionEndsLogin,
    /// Reports no login after a logout, but keeps the tokens and uses them.
    LogoutOnlyMarks,

    /// Takes the reply to a tool call for a notification, and waits on.
    HangsOnReply,

    // Leaks
    /// Prints a token reply that has no Bearer token at its top.
    PrintsOddTokenReply,
    /// Puts the token to revoke into the query as well as the form.
    RevokesInQuery,

    // The extension
    /// Moves its entry to a new name when setup finds it already there.
    SetupRenamesEntry,
    /// Removes every server's entry at disconnect.
    DisconnectEmptiesConfig,
}

/// The name of every bug that can be switched on, and what the client then does wrong.
pub fn bugs() -> Vec<(String, &'static str)> {
    let first = Fault::all()
        .iter()
        .map(|bug| (bug.to_string(), bug.description()));
    let later = Bug::VARIANTS
        .iter()
        .map(|bug| (bug.to_string(), bug.get_documentation().unwrap_or_default()));
    first.chain(later).collect()
}
