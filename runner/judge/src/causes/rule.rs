//! The rules that a cause can be named by.

use authstage_scenarios::model::RuleId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
pub enum CauseRule {
    #[strum(serialize = "client/command-failed")]
    CommandFailed,
    #[strum(serialize = "client/crashed")]
    Crashed,
    #[strum(serialize = "client/request-storm")]
    Storm,
    #[strum(serialize = "discovery/endpoints-guessed")]
    EndpointsGuessed,
    #[strum(serialize = "discovery/no-resource")]
    NoResource,
    #[strum(serialize = "discovery/reply-not-understood")]
    MetadataMisread,
    #[strum(serialize = "discovery/resource-altered")]
    ResourceAltered,
    #[strum(serialize = "discovery/wrong-place")]
    WrongPlace,
    #[strum(serialize = "grants/code-reused")]
    CodeReused,
    #[strum(serialize = "grants/intolerant")]
    Intolerant,
    #[strum(serialize = "grants/reply-not-understood")]
    TokenReplyMisread,
    #[strum(serialize = "grants/request-refused")]
    LoginRefused,
    #[strum(serialize = "providers/null-field")]
    NullField,
    #[strum(serialize = "refresh/concurrent")]
    ConcurrentRefresh,
    #[strum(serialize = "refresh/guessed-url")]
    GuessedUrl,

    #[strum(serialize = "refresh/login-after-failure")]
    LoginAfterFailure,
    #[strum(serialize = "refresh/login-instead")]
    LoginInstead,
    #[strum(serialize = "refresh/no-resource")]
    RefreshWithoutResource,
    #[strum(serialize = "refresh/not-asked-for")]
    NotAskedFor,
    #[strum(serialize = "refresh/odd-lifetime")]
    OddLifetime,
    #[strum(serialize = "refresh/other-client")]
    OtherClient,
    #[strum(serialize = "refresh/request-refused")]
    RefreshRefused,
    #[strum(serialize = "refresh/reused-token")]
    ReusedToken,
    #[strum(serialize = "refresh/stale-lock")]
    StaleLock,
    #[strum(serialize = "refresh/token-not-kept")]
    TokenNotKept,
    #[strum(serialize = "refresh/tokens-dropped")]
    TokensDropped,
    #[strum(serialize = "refresh/winner-erased")]
    WinnerErased,
    #[strum(serialize = "registration/bad-redirect")]
    BadRedirect,
    #[strum(serialize = "registration/given-id-unused")]
    GivenIdUnused,
    #[strum(serialize = "registration/port-differs")]
    PortDiffers,
    #[strum(serialize = "registration/reply-not-understood")]
    RegistrationMisread,
    #[strum(serialize = "registration/secret-unused")]
    SecretUnused,
    #[strum(serialize = "retry/no-bearer")]
    NoBearer,
    #[strum(serialize = "retry/no-refresh")]
    NoRefresh,
    #[strum(serialize = "retry/no-resend")]
    NoResend,
    #[strum(serialize = "scopes/invented")]
    ScopeInvented,
    #[strum(serialize = "scopes/refresh-too-wide")]
    RefreshTooWide,
    #[strum(serialize = "scopes/selection")]
    ScopeSelection,
    #[strum(serialize = "transport/url-altered")]
    UrlAltered,
    #[strum(serialize = "storage/not-stored")]
    NotStored,
    #[strum(serialize = "storage/spent-unsaved")]
    SpentUnsaved,
    #[strum(serialize = "transport/reply-not-understood")]
    ReplyMisread,
    #[strum(serialize = "transport/request-refused")]
    CallRefused,
    #[strum(serialize = "users/login-replaced")]
    LoginReplaced,
}

/// As the rule of a step, these say only that something did not work, so any cause names the bug better.
const SYMPTOMS: [&str; 12] = [
    "client/call-failed",
    "client/command-failed",
    "client/hang",
    "client/login-failed",
    "providers/legal-login",
    "providers/login",
    "providers/refresh",
    "refresh/login-lost",
    "refresh/not-refreshed",
    "refresh/slow-recovery",
    "retry/no-refresh",
    "retry/no-resend",
];

/// Where a scenario breaks the first rule, breaking the others there is a result of that.
pub const CONSEQUENCES: &[(&str, &[&str])] = &[
    (
        "client/crashed",
        &["consent/silent", "hostile/silent", "registration/silent"],
    ),
    ("consent/keeps-waiting", &["consent/silent"]),
    ("discovery/issuer-path", &["discovery/out-of-order"]),
    (
        "discovery/old-credentials",
        &["discovery/move-not-followed", "leak/wrong-party"],
    ),
    (
        "extension/config-damaged",
        &[
            "extension/no-bridge-entry",
            "extension/setup-not-repeatable",
        ],
    ),
    ("extension/entry-left", &["client/command-failed"]),
    (
        "extension/entry-overwritten",
        &["extension/silent-conflict"],
    ),
    (
        "extension/no-native-entry",
        &["client/command-failed", "extension/no-host-login"],
    ),
    (
        "extension/setup-not-repeatable",
        &["extension/no-bridge-entry"],
    ),
    ("extension/no-bridge-entry", &["client/command-failed"]),
    ("leak/stdout", &["bridge/not-json-rpc"]),
    (
        "leak/wrong-party",
        &["servers/login-replaced", "servers/second-failed"],
    ),
    (
        "servers/registration-mixed",
        &["leak/wrong-party", "servers/second-failed"],
    ),
    ("refresh/reused-token", &["users/other-login-lost"]),
    ("retry/stream-unbounded", &["retry/stream-many-resends"]),
    (
        "retry/unbounded",
        &["retry/extra-refresh", "retry/second-resend"],
    ),
    ("scopes/endless-step-up", &["scopes/many-step-ups"]),
    (
        "users/wrong-token",
        &[
            "client/call-failed",
            "host/wrong-status",
            "refresh/login-lost",
            "refresh/slow-recovery",
            "users/other-login-lost",
            "users/login-replaced",
            "users/shared-session",
            "users/logins-crossed",
            "refresh/concurrent",
            "refresh/reused-token",
        ],
    ),
    (
        "storage/token-left",
        &["host/wrong-status", "storage/used-after-logout"],
    ),
];

pub fn is_only_symptom(rule: &RuleId) -> bool {
    SYMPTOMS.contains(&rule.as_str())
}

impl From<CauseRule> for RuleId {
    fn from(rule: CauseRule) -> Self {
        <&str>::from(rule).into()
    }
}

#[cfg(test)]
mod tests {
    use authstage_scenarios::model::rule_book;
    use strum::VariantArray;

    use super::*;

    #[test]
    fn each_is_in_the_book() {
        let causes = CauseRule::VARIANTS.iter().map(|rule| RuleId::from(*rule));
        let related = CONSEQUENCES
            .iter()
            .flat_map(|(cause, rest)| rest.iter().chain([cause]));
        for id in causes.chain(SYMPTOMS.iter().chain(related).map(|id| RuleId::from(*id))) {
            assert!(rule_book().contains_key(&id), "{id}");
        }
    }
}
