//! What kind of harm a rule is about, which decides what to fix first.

/// The worst sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    Security,
    LostLogin,
    Other,
}

/// Rule ids, or whole groups. A rule that is in neither list, a user's own too, is of `Other` harm.
pub const HARMS: [(Harm, &[&str]); 2] = [
    (
        Harm::Security,
        &[
            "leak/",
            "consent/callback-exposed",
            "consent/error-ignored",
            "consent/no-pkce",
            "consent/no-state",
            "consent/page-unescaped",
            "consent/pkce-reused",
            "consent/state-ignored",
            "consent/weak-verifier",
            "discovery/foreign-error-shown",
            "discovery/foreign-resource",
            "discovery/iss-ignored",
            "discovery/no-resource",
            "discovery/old-credentials",
            "discovery/pkce-unchecked",
            "discovery/wrong-issuer",
            "extension/credentials-left",
            "extension/readable-config",
            "hostile/bad-certificate",
            "hostile/plain-http",
            "hostile/shell",
            "hostile/unsafe-url",
            "network/private-address",
            "storage/token-left",
            "storage/used-after-logout",
            "transport/ref-fetched",
            "users/callback-unbound",
            "users/wrong-token",
        ],
    ),
    (
        Harm::LostLogin,
        &[
            "client/login-failed",
            "extension/other-credentials-lost",
            "providers/refresh",
            "refresh/login-lost",
            "refresh/no-new-login",
            "refresh/not-refreshed",
            "refresh/reused-token",
            "retry/no-refresh",
            "servers/login-replaced",
            "servers/other-login-lost",
            "storage/spent-unsaved",
            "storage/no-recovery",
            "storage/not-stored",
            "users/login-replaced",
            "users/other-login-lost",
        ],
    ),
];

impl Harm {
    pub fn of(rule: &str) -> Self {
        let names = |it: &&str| *it == rule || (it.ends_with('/') && rule.starts_with(it));
        let listed = HARMS.iter().find(|(_, rules)| rules.iter().any(names));
        listed.map_or(Self::Other, |(harm, _)| *harm)
    }
}
