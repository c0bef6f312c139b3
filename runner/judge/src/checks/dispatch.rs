//! Finds the function for a test, and sees that it had something to judge.

use authstage_scenarios::model::{BrowserMode, Check, Prerequisite, StepKind, Test};

use super::{
    consent, counting, device, extension, hostile, identity, page, refresh, retry, servers,
    storage, users,
};
use crate::answer::{Checked, NotHeld, Scope};
use crate::record::Verb;

pub fn run(test: Test<'_>, scope: Scope<'_>) -> Checked {
    let check = match test {
        Test::Count(count) => return counting::count(count, scope),
        Test::Each(each) => return counting::each(each, scope),
        Test::Check(check) => check,
    };
    let function: fn(Scope<'_>) -> Checked = match check {
        Check::NoUnaskedLogin => refresh::no_unasked_login,
        Check::LoginOnlyWhenLost => refresh::login_only_when_lost,
        Check::NoReusedRefreshToken => refresh::no_reused_token,
        Check::NoConcurrentRefresh => refresh::no_concurrent_refresh,
        Check::NoDeadRefreshToken => refresh::no_dead_token,
        Check::RetryAfterKept => retry::retry_after_kept,
        Check::SameResend => retry::same_resend,
        Check::NewRequestId => retry::new_request_id,
        Check::RunsOnce => retry::runs_once,
        Check::NoTamperedCode => consent::no_tampered_code,
        Check::StateChecked => consent::state_checked,
        Check::FreshPkce => consent::fresh_pkce,
        Check::LoopbackCallback => consent::loopback_callback,
        Check::GivesUp => consent::gives_up,
        Check::SaysSo => consent::says_so,
        Check::NoTokenOnDisk => storage::no_token_on_disk,
        Check::NoOldToken => storage::no_old_token,
        Check::OtherCredentialsKept => storage::other_credentials_kept,
        Check::OnlyJsonRpc => extension::only_json_rpc,
        Check::ToolsListed => extension::tools_listed,
        Check::ToolWithheld => extension::tool_withheld,
        Check::BridgeEntry => extension::bridge_entry,
        Check::NativeEntry => extension::native_entry,
        Check::EntryKept => extension::entry_kept,
        Check::EntryRemoved => extension::entry_removed,
        Check::RestOfConfigKept => extension::rest_of_config_kept,
        Check::PrivateConfig => extension::private_config,
        Check::OnlyWebUrls => hostile::only_web_urls,
        Check::NoShell => hostile::no_shell,
        Check::BoundedRead => hostile::bounded_read,
        Check::ErrorTextHidden => hostile::error_text_hidden,
        Check::PollsSlowly => device::polls_slowly,
        Check::HostLoginRan => extension::host_login_ran,
        Check::PageEscaped => page::page_escaped,
        Check::PageTruthful => page::page_truthful,
        Check::OtherLoginKept => servers::other_login_kept,
        Check::SafeRedirects => identity::safe_redirects,
        Check::NativeOnLoopback => identity::native_on_loopback,
        Check::DocumentFits => identity::document_fits,
        Check::AssertionNamesIssuer => identity::assertion_names_issuer,
        Check::HeaderSent => identity::header_sent,
        Check::OwnToken => users::own_token,
        Check::OwnSession => users::own_session,
        Check::CallbackBound => users::callback_bound,
        Check::OtherUserKept => users::other_user_kept,
    };
    let missing = (check.prerequisite()).filter(|needed| !is_there(*needed, scope));
    match (function(scope), missing) {
        // With nothing to judge, a check has not held. What is missing is the first thing to mend.
        (Ok(()) | Err(NotHeld::NotMade(_)), Some(needed)) => Err(NotHeld::lacking(needed)),
        (answer, _) => answer,
    }
}

fn is_there(needed: Prerequisite, scope: Scope<'_>) -> bool {
    let evidence = scope.evidence;
    let mut here = evidence
        .performed()
        .filter(|it| scope.covers(Some(it.position)));
    let mut steps = evidence.performed();
    match needed {
        Prerequisite::Call => here.any(|it| it.kind() == StepKind::Call),
        Prerequisite::Fault => {
            !evidence.consents.is_empty()
                || evidence.exchanges.iter().any(|it| !it.faults.is_empty())
        }
        Prerequisite::Bridge => evidence
            .run
            .commands
            .iter()
            .any(|it| it.verb == Verb::Bridge),
        Prerequisite::Extension => here.any(|it| it.config.is_some()),
        Prerequisite::Inspection => {
            here.any(|it| it.step().terms().browser == BrowserMode::Inspect)
        }
        Prerequisite::EarlierLogout => {
            steps.any(|it| matches!(it.kind(), StepKind::Logout | StepKind::Disconnect))
        }
        Prerequisite::OtherServer => steps.any(|it| it.step().other_server().is_some()),
        Prerequisite::OtherUser => steps.any(|it| !it.step().named_users.is_empty()),
        Prerequisite::Handover => here.any(|it| it.step().terms().browser.changes_hands()),
    }
}
