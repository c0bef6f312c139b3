//! Which findings of different scenarios are one bug, although their rules differ.

use std::collections::BTreeSet;

use crate::Finding;

/// One bug seen from several sides. The first that a run breaks gives its name to the others.
pub const FAMILIES: &[&[&str]] = &[
    &[
        "consent/silent",
        "hostile/silent",
        "registration/silent",
        "transport/version-error-silent",
        "extension/silent-conflict",
    ],
    &["client/hang", "client/no-answer"],
    &["grants/intolerant", "discovery/unknown-field"],
    &[
        "refresh/dead-token-kept",
        "providers/dead-token",
        "refresh/refused-for-ever",
    ],
    &["consent/gave-up-on-user", "consent/short-wait"],
    &["discovery/late-challenge", "discovery/first-call-lost"],
    &["discovery/pkce-unchecked", "discovery/s256-unchecked"],
    &[
        "extension/other-credentials-lost",
        "servers/other-login-lost",
    ],
    &["refresh/lifetime-misread", "refresh/odd-lifetime"],
    &[
        "refresh/no-new-login",
        "consent/login-skipped",
        "storage/no-login-after-logout",
        "storage/new-login-unseen",
    ],
    &["registration/cimd-fails", "registration/cimd-unused"],
    &[
        "registration/given-id-fails",
        "registration/given-id-unused",
    ],
    &["registration/needs-secret", "registration/wrong-method"],
    &["scopes/locked-out", "scopes/no-step-up"],
    &[
        "scopes/login-refused",
        "scopes/invented",
        "scopes/selection",
    ],
    &["storage/token-left", "extension/credentials-left"],
];

/// A client that breaks the first rule is bound to break the others, so they tell nothing new.
pub const IMPLIED: &[(&str, &[&str])] = &[
    ("leak/file", &["leak/debug"]),
    ("leak/readable-store", &["leak/private-too-late"]),
    ("leak/stderr", &["leak/debug"]),
    ("leak/stdout", &["leak/debug"]),
    ("leak/terminal", &["leak/debug"]),
    ("users/wrong-token", &["users/shared-session"]),
    (
        "client/crashed",
        &[
            "discovery/reply-not-understood",
            "grants/reply-not-understood",
            "transport/reply-not-understood",
        ],
    ),
    (
        "consent/asks-again",
        &[
            "grants/assertion-repeated",
            "grants/polls-after-refusal",
            "registration/unbounded",
        ],
    ),
    (
        "discovery/endpoints-guessed",
        &["discovery/endpoint-query-lost"],
    ),
    ("discovery/iss-ignored", &["discovery/foreign-error-shown"]),
    ("discovery/issuer-path", &["discovery/location-not-tried"]),
    (
        "discovery/location-not-tried",
        &[
            "discovery/root-metadata-refused",
            "discovery/stops-at-403",
            "discovery/stops-at-page",
            "discovery/wrong-place",
        ],
    ),
    (
        "discovery/no-resource",
        &["discovery/no-resource-in-fallback", "refresh/no-resource"],
    ),
    (
        "discovery/same-origin-refused",
        &["discovery/no-origin-fallback"],
    ),
    ("grants/intolerant", &["grants/reply-not-understood"]),
    ("hostile/unsafe-url", &["hostile/plain-http"]),
    (
        "refresh/short-life-refused",
        &["grants/reply-not-understood"],
    ),
    ("registration/doomed-login", &["registration/silent"]),
    ("registration/two-methods", &["registration/wrong-method"]),
    (
        "retry/no-refresh",
        &["refresh/login-instead", "network/refresh-not-proxied"],
    ),
    ("refresh/login-instead", &["network/refresh-not-proxied"]),
    (
        "retry/no-resend",
        &[
            "grants/not-renewed",
            "network/not-decoded",
            "retry/notification-lost",
        ],
    ),
    (
        "retry/unbounded",
        &[
            "retry/second-resend",
            "retry/stream-many-resends",
            "retry/stream-unbounded",
            "scopes/endless-step-up",
            "scopes/many-step-ups",
        ],
    ),
    (
        "storage/not-stored",
        &[
            "host/wrong-status",
            "servers/login-replaced",
            "servers/second-failed",
            "storage/large-token",
            "storage/spent-unsaved",
        ],
    ),
    ("scopes/challenge-ignored", &["scopes/selection"]),
    ("consent/logins-crossed", &["consent/many-logins"]),
    ("network/proxy-skipped", &["network/proxy-ignored"]),
    (
        "transport/events-misread",
        &[
            "transport/empty-event",
            "transport/large-event",
            "transport/reply-not-understood",
        ],
    ),
];

/// These only quote the trace. A rule that names the bug takes over one that quotes the same.
const QUOTING: [&str; 4] = [
    "discovery/wrong-place",
    "grants/request-refused",
    "refresh/request-refused",
    "transport/request-refused",
];

/// What the findings of one problem have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Root<'a> {
    Rule(&'a str),
    /// The client passes on the server's words, wherever they then end up, and leaks nothing else there.
    Echo,
}

/// The causes that one run found.
pub(crate) struct RunCauses<'a> {
    /// Leaks of a secret that the server had echoed are left out.
    causes: Vec<&'a Finding>,
    broken: BTreeSet<&'a str>,
}

impl<'a> RunCauses<'a> {
    pub fn among(all: impl Iterator<Item = &'a Finding>) -> Self {
        let causes: Vec<_> = all.filter(|cause| !cause.fingerprint.echoed).collect();
        let broken = causes.iter().map(|it| it.rule.as_str()).collect();
        Self { causes, broken }
    }

    pub fn root_of(&self, cause: &'a Finding) -> Root<'a> {
        if !self.broken.contains(cause.rule.as_str()) {
            return Root::Echo;
        }
        let rule = self.namer_of(cause).unwrap_or(&cause.rule);
        let leads = std::iter::successors(Some(rule), |rule| self.lead_of(rule));
        Root::Rule(leads.take(IMPLIED.len()).last().unwrap_or(rule))
    }

    /// For a finding that only quotes the trace, the rule of one that has the same quote and names the bug.
    fn namer_of(&self, cause: &Finding) -> Option<&'a str> {
        let only_quotes = |finding: &Finding| QUOTING.contains(&finding.rule.as_str());
        if cause.quote.is_none() || !only_quotes(cause) {
            return None;
        }
        let mut naming = self.causes.iter().filter(|other| !only_quotes(other));
        let same = naming.find(|other| other.quote == cause.quote)?;
        Some(&same.rule)
    }

    fn lead_of(&self, rule: &str) -> Option<&'a str> {
        let family = FAMILIES
            .iter()
            .find(|it| it.contains(&rule))
            .copied()
            .unwrap_or_default();
        let elders = family.iter().take_while(|it| **it != rule);
        let implying = IMPLIED
            .iter()
            .filter(|(_, rest)| rest.contains(&rule))
            .map(|(lead, _)| lead);
        elders
            .chain(implying)
            .find_map(|lead| self.broken.get(lead).copied())
    }
}
