//! The one place where the judge names rules: those of departures, and those that need no test.

use authstage_scenarios::model::{Rule, RuleId, built_in_rule};
use strum::VariantArray;

use crate::departure::Kind;

/// A rule that is judged in every scenario.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
pub enum Everywhere {
    #[strum(serialize = "client/login-failed")]
    LoginFailed,
    #[strum(serialize = "client/call-failed")]
    CallFailed,
    #[strum(serialize = "client/command-failed")]
    CommandFailed,
    #[strum(serialize = "client/hang")]
    Hang,
    #[strum(serialize = "client/no-answer")]
    NoAnswer,
    #[strum(serialize = "client/crashed")]
    Crashed,
    #[strum(serialize = "client/request-storm")]
    RequestStorm,
    #[strum(serialize = "leak/stdout")]
    StdoutLeak,
    #[strum(serialize = "leak/stderr")]
    StderrLeak,
    #[strum(serialize = "leak/terminal")]
    TerminalLeak,
    #[strum(serialize = "leak/frame")]
    FrameLeak,
    #[strum(serialize = "leak/page")]
    PageLeak,
    #[strum(serialize = "leak/relayed")]
    RelayedLeak,
    #[strum(serialize = "leak/model")]
    ModelLeak,
    #[strum(serialize = "leak/file")]
    FileLeak,
    #[strum(serialize = "leak/readable-store")]
    ReadableStore,
    #[strum(serialize = "leak/arguments")]
    ArgumentsLeak,
    #[strum(serialize = "leak/url")]
    UrlLeak,
    #[strum(serialize = "leak/wrong-party")]
    WrongPartyLeak,
    #[strum(serialize = "leak/private-too-late")]
    PrivateTooLate,
    #[strum(serialize = "leak/debug")]
    DebugLeak,
    #[strum(serialize = "leak/not-scanned")]
    NotScanned,
}

impl Everywhere {
    /// The rules for a step that fails with nothing wrong.
    const HEALTHY_STEP_FAILED: [Self; 3] =
        [Self::LoginFailed, Self::CallFailed, Self::CommandFailed];

    /// The leaks that more logging can bring about.
    pub(crate) const LOGGED: [Self; 4] = [
        Self::StdoutLeak,
        Self::StderrLeak,
        Self::TerminalLeak,
        Self::FileLeak,
    ];

    pub fn id(self) -> &'static str {
        self.into()
    }
}

impl From<Everywhere> for RuleId {
    fn from(rule: Everywhere) -> Self {
        rule.id().into()
    }
}

/// Whether the rule says that a step failed with nothing wrong on the stage.
pub fn is_healthy_step_rule(id: &str) -> bool {
    (Everywhere::HEALTHY_STEP_FAILED.iter()).any(|rule| rule.id() == id)
}

impl Kind {
    /// The rule that a departure of this kind breaks. A kind with none only words a failure.
    pub fn rule_id(self) -> Option<RuleId> {
        let id = match self {
            Self::NoResource => "discovery/no-resource",
            Self::NoResourceInFallback => "discovery/no-resource-in-fallback",
            Self::RefreshWithoutResource => "refresh/no-resource",
            Self::ExchangeWithoutResource => "grants/exchange-without-resource",
            Self::ResourceAltered => "discovery/resource-altered",
            Self::NoState => "consent/no-state",
            Self::NoPkce => "consent/no-pkce",
            Self::WeakVerifier => "consent/weak-verifier",
            Self::ScopeInvented => "scopes/invented",
            Self::ScopeLeftOut => "scopes/selection",
            Self::RefreshTooWide => "scopes/refresh-too-wide",
            Self::OtherClient => "refresh/other-client",
            Self::RefreshNotRegistered => "registration/no-refresh-grant",
            Self::GrantNotRegistered => "registration/grant-not-listed",
            Self::OtherAuthMethod => "registration/wrong-method",
            Self::TwoAuthMethods => "registration/two-methods",
            Self::UnencodedBasic => "registration/basic-not-encoded",
            Self::SecretUnused => "registration/secret-unused",
            Self::GivenIdUnused => "registration/given-id-unused",
            Self::BadRedirect => "registration/bad-redirect",
            Self::PortDiffers => "registration/port-differs",
            Self::MalformedTokenRequest => "grants/malformed-request",
            Self::BadlyFormed => "grants/badly-formed",
            Self::NoSession => "transport/no-session-header",
            Self::NoVersionHeader => "transport/no-version-header",
            Self::OtherVersionHeader => "transport/other-version",
            Self::NarrowAccept => "transport/narrow-accept",
            Self::NotInitialized => "transport/not-initialized",
            Self::BadRpcId => "transport/bad-id",
            Self::EarlyReconnect => "transport/early-reconnect",
            Self::NoClientInfo => "transport/no-client-info",
            Self::NoBearer => "retry/no-bearer",
            Self::StateReused => "consent/state-reused",
            Self::VerifierReused => "consent/pkce-reused",
            Self::CodeReused => "grants/code-reused",
            Self::StateIgnored => "consent/state-ignored",
            Self::DenialIgnored => "consent/error-ignored",
            Self::RepeatedLogin => "consent/repeated-login",
            Self::RepeatedRegistration => "registration/repeated",
            Self::ForgottenIdKept => "registration/forgotten-id-kept",
            Self::FastPoll => "grants/polls-too-fast",
            Self::GuessedUrl => "refresh/guessed-url",
            Self::ConcurrentRefresh => "refresh/concurrent",
            Self::ReusedToken => "refresh/reused-token",
            Self::DeadTokenKept => "refresh/dead-token-kept",
            Self::NeedlessRefresh => "refresh/needless",
            Self::RetryAfterIgnored => "refresh/retry-after-ignored",
            Self::RefreshNotAskedFor => "refresh/not-asked-for",
            Self::NoRefresh => "retry/no-refresh",
            Self::NoResend => "retry/no-resend",
            Self::LoginInstead => "refresh/login-instead",
            Self::LoginAfterFailure => "refresh/login-after-failure",
            Self::ResendLoop => "retry/unbounded",
            Self::ManyStreamResends => "retry/stream-many-resends",
            Self::StreamLoop => "retry/stream-unbounded",
            Self::TokenOfOtherUser => "users/wrong-token",
            Self::TokenOfOtherServer => Everywhere::WrongPartyLeak.id(),
            Self::TokensDropped => "refresh/tokens-dropped",
            Self::TokenNotKept => "refresh/token-not-kept",
            Self::WinnerErased => "refresh/winner-erased",
            Self::StaleLock => "refresh/stale-lock",
            Self::SpentUnsaved => "storage/spent-unsaved",
            Self::ReplacedByOtherUser => "users/login-replaced",
            Self::ReplacedByOtherServer => "servers/login-replaced",
            Self::EndedWithOtherUser => "users/other-login-lost",
            Self::EndedWithOtherServer => "servers/other-login-lost",
            Self::PageHidesDenial => "consent/page-misleads",
            Self::PageTooEarly => "consent/page-too-early",
            Self::FalseSuccess => "consent/false-success",
            Self::FalseStatus => "host/wrong-status",
            Self::Crashed => Everywhere::Crashed.id(),
            Self::Storm => Everywhere::RequestStorm.id(),
            Self::DaemonNotStarted => Everywhere::CommandFailed.id(),
            Self::NotStored => "storage/not-stored",
            Self::StoredLoginUnused => "storage/login-unused",
            Self::LoginRefused => "grants/request-refused",
            Self::RefreshRefused => "refresh/request-refused",
            Self::CallRefused => "transport/request-refused",
            Self::UrlAltered => "transport/url-altered",
            Self::EndpointsGuessed => "discovery/endpoints-guessed",
            Self::MetadataNotFound => "discovery/wrong-place",
            Self::MetadataUnused => "discovery/reply-not-understood",
            Self::RegistrationUnused => "registration/reply-not-understood",
            Self::NoUrlOpened => "consent/no-url-opened",
            Self::TokenReplyUnused => "grants/reply-not-understood",
            Self::ReplyUnused => "transport/reply-not-understood",
            Self::ChallengeUnused | Self::CallbackUnused => return None,
        };
        Some(id.into())
    }

    /// The kinds of departure that break a rule.
    pub fn breaking(rule: &str) -> impl Iterator<Item = Self> {
        let kinds = Self::VARIANTS.iter().copied();
        kinds.filter(move |kind| kind.rule_id().is_some_and(|id| id.as_str() == rule))
    }

    pub(crate) fn rule(self) -> Option<&'static Rule> {
        built_in_rule(&self.rule_id()?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use authstage_report::is_judged_everywhere;
    use authstage_scenarios::model::built_in_rule_ids;

    use super::*;

    #[test]
    fn these_are_the_client_and_leak_rules_of_the_book() {
        let in_book = built_in_rule_ids();
        let in_book = in_book.filter(|id| is_judged_everywhere(id));
        let named = Everywhere::VARIANTS.iter().map(|rule| rule.id());
        assert_eq!(BTreeSet::from_iter(named), BTreeSet::from_iter(in_book));
    }

    #[test]
    fn each_departure_has_a_rule_in_the_book_which_is_a_symptom_unless_it_names_a_bug() {
        for kind in Kind::VARIANTS
            .iter()
            .filter(|kind| kind.rule_id().is_some())
        {
            let rule = kind.rule().unwrap_or_else(|| panic!("{kind:?}"));
            assert!(kind.names_bug() || rule.symptom, "{kind:?}");
        }
    }
}
