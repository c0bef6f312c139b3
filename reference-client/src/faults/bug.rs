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
    /// Accepts resource metadata that describes any resource on the same origin.
    ChecksOriginOnly,
    /// Refuses resource metadata that lists more than one authorization server.
    NeedsOneIssuer,
    /// Stops looking for metadata when a location answers with a web page.
    StopsAtPage,
    /// Refuses metadata that does not list the ways to authenticate.
    NeedsMethodList,
    /// Refuses a registration that is not in the usual shape.
    NeedsUsualFields,
    /// Drops the query and the final slash of the server's URL, lowers its case, and adds `/mcp` to an origin.
    TidiesUrl,
    /// Sends the user to consent with a made-up id when its registration is refused.
    AuthorizesUnregistered,
    /// Ignores the redirect URI that it was given.
    IgnoresGivenRedirect,
    /// Ignores the scopes that it was given.
    IgnoresGivenScope,
    /// Refuses metadata whose token endpoint is on another origin than its issuer.
    NeedsOneOrigin,
    /// Refuses an authorization server that is on the resource's own origin.
    NeedsTwoOrigins,
    /// Looks for the challenge with a GET alone, and gives up if that gets none.
    ProbesWithGet,
    /// Refuses metadata that lacks what only an OpenID provider has.
    NeedsOpenidFields,
    /// Asks for the `resource` that is in the authorization endpoint's own query.
    TakesEndpointResource,
    /// Asks for every scope of the authorization server when the resource names none.
    AsksForServerScopes,
    /// Leaves out the configured header where it uses OAuth.
    TokenReplacesHeaders,
    /// Compares a reply's whole Content-Type, parameters and all.
    NeedsBareType,
    /// Sends the server's origin as `resource`, whatever was published.
    OriginAsResource,
    /// Loses the query that an endpoint has in the metadata.
    ReplacesEndpointQuery,
    /// Falls back to `plain` PKCE where S256 is not listed.
    DowngradesPkce,
    /// Leaves out a scope of the challenge that the resource's metadata does not list.
    FiltersChallengeScopes,
    /// Registers as a web application, with a redirect URI on loopback.
    RegistersAsWeb,
    /// Has the browser sent back to a scheme of its own.
    OwnRedirectScheme,
    /// Listens for the callback at a path that its metadata document does not list.
    RedirectsOffDocument,
    /// Sends a configured secret in the form, though the server takes only Basic.
    SecretInBody,
    /// Names no resource when it exchanges an ID token.
    ExchangesWithoutResource,
    /// Addresses its client assertion to the token endpoint.
    AssertionForEndpoint,
    /// Keeps the first DPoP nonce that it is given.
    KeepsFirstNonce,

    // The user and the callback
    /// Waits only three seconds for the user.
    Impatient,
    /// Fails, and shows no URL, if it cannot open the browser.
    NeedsOpener,
    /// Puts what is wrong with a callback into its page as HTML.
    PageEchoesError,
    /// Tells the user of a success on the callback's page, whatever the callback says.
    PageAlwaysSucceeds,
    /// Leaves the PKCE verifier in a comment of the callback's page.
    VerifierInPage,
    /// Refuses a callback that has a parameter which it does not know.
    RejectsExtraParameters,
    /// Takes the code from the callback without decoding it.
    CodeNotDecoded,
    /// Takes a `state` that only starts like its own.
    StatePrefixOnly,
    /// Starts a login for each call that gets a first 401.
    ParallelLogins,
    /// The same, and all of them keep their verifier in one file.
    SharedVerifier,

    // Several servers
    /// Keeps using a server's login when its URL has been edited.
    TokenFollowsName,
    /// Takes another server's login if that has the same issuer.
    TokenByIssuer,
    /// Takes another server's login if that is on the same host.
    TokenByHost,
    /// Has room for one login, so that each replaces the last.
    OneLoginSlot,
    /// Deletes every server's login when one grant is dead.
    DeadGrantWipesStore,
    /// Sends its refresh token to whichever issuer the resource names now.
    RefreshesAtNewIssuer,
    /// Presents its configured client id and secret to any issuer.
    SecretForAnyIssuer,

    // The network
    /// Never goes through a proxy.
    IgnoresProxy,
    /// Fetches metadata without the proxy.
    DiscoverySkipsProxy,
    /// Refreshes without the proxy.
    RefreshSkipsProxy,
    /// Fetches a loopback URL that a remote server names.
    FetchesPrivateUrls,
    /// Sends no User-Agent.
    NoUserAgent,
    /// Offers gzip, and does not decode it.
    GzipUndecoded,
    /// Knows a 401 by its status text, which HTTP/2 does not have.
    NeedsStatusText,
    /// Follows no redirect at all.
    RefusesRedirects,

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
    /// Leaves `client_id` out of a refresh, which is legal but which some providers refuse.
    RefreshesWithoutId,
    /// Authenticates when it redeems a code, but not when it refreshes.
    RefreshesWithoutSecret,
    /// Takes an expired login in its store as a reason to skip a new one.
    LoginTrustsStore,
    /// Takes a token with under five minutes to live for an expired one.
    MarginExceedsLife,
    /// Refreshes only on a 401 whose challenge says `invalid_token`.
    NeedsInvalidToken,
    /// As a bridge, starts no login for a tool call.
    LogsInOnlyToConnect,
    /// Leaves `redirect_uri` out of the code exchange, which is legal but which some providers refuse.
    ExchangesWithoutRedirect,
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
    /// Refreshes without first seeing that it can store the result.
    RefreshesUnsaved,
    /// Cannot store a token of over 2,560 bytes.
    StoreHasLimit,
    /// Keeps presenting a refresh token that is refused in other words than `invalid_grant`.
    KeepsRefusedToken,

    // MCP
    /// Sends `initialize` with no `capabilities` and no `clientInfo`.
    BareInitialize,
    /// Accepts only `application/json` during the handshake.
    NarrowAcceptInHandshake,
    /// Goes on with no session after a 404 for its own.
    GoesOnWithoutSession,
    /// Sends `initialize` with the id of the session that has ended.
    InitializesWithDeadId,
    /// Takes a result of any `resultType` for a complete one.
    AcceptsAnyResultType,
    /// Gives up when its revision is refused with a list of others.
    NoVersionRetry,

    // Leaks
    /// Prints a token reply that has no Bearer token at its top.
    PrintsOddTokenReply,
    /// Puts the token to revoke into the query as well as the form.
    RevokesInQuery,
    /// Sends the header that is configured for the MCP server with every request.
    HeaderEverywhere,
    /// Sends the access token along with a refresh.
    BearerOnRefresh,
    /// Writes its store for all to read, and then makes it private.
    ReadableAtFirst,
    /// Makes a file for all to read, then makes it private, and then puts a token into it.
    PrivateTooLate,
    /// Passes a token through a file that all can read, and deletes that at once.
    TokenInPassingFile,
    /// Gives a token to a helper that is gone at once, as an argument.
    TokenToQuickHelper,
    /// Logs a token, and compresses the log.
    TokenInGzip,
    /// Logs a token if `DEBUG` is set.
    TokenInDebugLog,

    // The extension
    /// Moves its entry to a new name when setup finds it already there.
    SetupRenamesEntry,
    /// Removes every server's entry at disconnect.
    DisconnectEmptiesConfig,

    // The web application
    /// Keeps one login for each server, whoever made it.
    OneLoginForAll,
    /// Calls with any user's login for a user who has none.
    BorrowsAnotherLogin,
    /// Keeps the user of a call in one variable, which the next call overwrites.
    CurrentUserIsGlobal,
    /// Sends every user's requests in the first MCP session that it opened.
    OneSessionForAll,
    /// Deletes every other user's login when one logs in.
    LoginEvictsOthers,
    /// Finds a login by the callback's `state`, whichever browser brings it.
    CallbackByStateAlone,
    /// Has room for one login under way, among all its users.
    OnePendingLogin,
    /// Deletes every user's login when one logs out.
    LogoutIsForAll,
    /// Deletes every user's login when one's grant is dead.
    DeadGrantIsForAll,
    /// Puts the access token into a cookie.
    TokenInCookie,
    /// Puts the access token into the URL of a redirect.
    TokenInRedirect,
    /// Shows the access token on its status page.
    TokenInStatusPage,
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
