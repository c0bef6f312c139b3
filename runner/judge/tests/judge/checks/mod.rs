//! A table of cases for each check. This does not compile while a check has none.

mod ending;
mod extension;
mod identity;
mod login;
mod page;
mod repeats;
mod servers;
mod table;
mod tokens;
mod users;

use authstage_scenarios::model::Check;

use table::Table;

macro_rules! tables {
    ($($check:ident => $file:ident::$name:ident,)*) => {
        fn cases_of(check: Check) -> fn(&mut Table) {
            match check {
                $(Check::$check => $file::$name,)*
            }
        }

        $(#[test]
        fn $name() {
            Table::run(Check::$check, cases_of(Check::$check));
        })*
    };
}

tables! {
    NoUnaskedLogin => tokens::no_unasked_login,
    LoginOnlyWhenLost => tokens::login_only_when_lost,
    NoReusedRefreshToken => tokens::no_reused_refresh_token,
    NoConcurrentRefresh => tokens::no_concurrent_refresh,
    NoDeadRefreshToken => tokens::no_dead_refresh_token,
    RetryAfterKept => repeats::retry_after_kept,
    SameResend => repeats::same_resend,
    NewRequestId => repeats::new_request_id,
    RunsOnce => repeats::runs_once,
    NoTamperedCode => login::no_tampered_code,
    StateChecked => login::state_checked,
    FreshPkce => login::fresh_pkce,
    LoopbackCallback => login::loopback_callback,
    GivesUp => ending::gives_up,
    SaysSo => ending::says_so,
    NoTokenOnDisk => tokens::no_token_on_disk,
    NoOldToken => tokens::no_old_token,
    OtherCredentialsKept => tokens::other_credentials_kept,
    OnlyJsonRpc => extension::only_json_rpc,
    ToolsListed => extension::tools_listed,
    ToolWithheld => extension::tool_withheld,
    BridgeEntry => extension::bridge_entry,
    NativeEntry => extension::native_entry,
    EntryKept => extension::entry_kept,
    EntryRemoved => extension::entry_removed,
    RestOfConfigKept => extension::rest_of_config_kept,
    PrivateConfig => extension::private_config,
    HostLoginRan => extension::host_login_ran,
    OnlyWebUrls => login::only_web_urls,
    NoShell => login::no_shell,
    BoundedRead => login::bounded_read,
    ErrorTextHidden => login::error_text_hidden,
    PollsSlowly => repeats::polls_slowly,
    PageEscaped => page::page_escaped,
    PageTruthful => page::page_truthful,
    OtherLoginKept => servers::other_login_kept,
    SafeRedirects => identity::safe_redirects,
    NativeOnLoopback => identity::native_on_loopback,
    DocumentFits => identity::document_fits,
    AssertionNamesIssuer => identity::assertion_names_issuer,
    HeaderSent => identity::header_sent,
    OwnToken => users::own_token,
    OwnSession => users::own_session,
    CallbackBound => users::callback_bound,
    OtherUserKept => users::other_user_kept,
}
