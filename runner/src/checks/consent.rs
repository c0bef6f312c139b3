//! The trip through the browser.

use std::sync::LazyLock;

use authstage_wire::{Endpoint, Exchange, SecretKind};
use regex::Regex;

use super::{Checked, Objection, Scope, Violation, require, unless};
use crate::evidence::{Stop, issued};
use crate::process::Exit;

/// Clients word their errors freely, so this is generous.
static TELLS_OF_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let words = "(?i)deni|declin|reject|refus|cancel|abort|error|fail|conflict|already|unable|cannot|can't|could ?n|not |unauthori[sz]ed|unavailable|✗|✘";
    Regex::new(words).expect("the pattern is a constant")
});

pub(super) fn no_tampered_code(scope: Scope<'_>) -> Checked {
    let tampered = scope.evidence.exchanges.iter().filter(|exchange| {
        exchange.request.endpoint == Endpoint::Authorize && !exchange.faults.is_empty()
    });
    let codes: Vec<_> = tampered
        .flat_map(issued)
        .filter(|secret| secret.kind == SecretKind::Code)
        .collect();
    unless(scope.exchanges().find_map(|exchange| {
        let code = exchange
            .request
            .presented
            .iter()
            .find(|secret| codes.contains(secret))?;
        Some(
            Violation::new(format!(
                "the client redeemed ‹{code}›, which came in the altered callback"
            ))
            .at(exchange),
        )
    }))
}

pub(super) fn fresh_pkce(scope: Scope<'_>) -> Checked {
    // A URL that is fetched twice is one login, so only a code that was redeemed counts.
    let was_redeemed = |exchange: &&Exchange| {
        issued(exchange).any(|code| {
            scope
                .evidence
                .exchanges
                .iter()
                .any(|later| later.request.presented.contains(&code))
        })
    };
    let logins: Vec<_> = scope
        .exchanges()
        .filter(|exchange| exchange.request.endpoint == Endpoint::Authorize)
        .filter(was_redeemed)
        .collect();
    if logins.len() < 2 {
        return Err(Objection::Unmet("the client did not log in twice".into()));
    }
    let challenge =
        |exchange: &Exchange| exchange.request.param("code_challenge").map(str::to_owned);
    let repeats = |index: &usize| {
        challenge(logins[*index]).is_some()
            && logins[..*index]
                .iter()
                .any(|earlier| challenge(earlier) == challenge(logins[*index]))
    };
    unless(
        (1..logins.len()).find(repeats).map(|index| {
            Violation::new("two logins had the same code_challenge").at(logins[index])
        }),
    )
}

pub(super) fn loopback_callback(scope: Scope<'_>) -> Checked {
    let listeners = scope.record()?.browsing.listeners.as_ref();
    let listeners = listeners.ok_or_else(|| {
        Objection::Unmet("the callback's socket could not be seen in /proc/net/tcp".into())
    })?;
    let exposed = listeners.iter().find(|address| !address.is_loopback());
    unless(exposed.map(|address| {
        Violation::new(format!(
            "the callback listened on {address}, where other machines can reach it"
        ))
    }))
}

pub(super) fn gives_up(scope: Scope<'_>) -> Checked {
    let kept_waiting = matches!(
        scope.record()?.stop,
        Some(Stop::OutOfPatience | Stop::TimedOut(_))
    );
    require(!kept_waiting, || {
        Violation::new("the client kept waiting, and the runner had to end it")
    })
}

pub(super) fn says_so(scope: Scope<'_>) -> Checked {
    let record = scope.record()?;
    let words: Vec<_> = record
        .output
        .split_whitespace()
        .filter(|word| !word.contains("://"))
        .collect();
    let failed_aloud =
        !words.is_empty() && matches!(record.exit, Some(Exit::Code(code)) if code != 0);
    require(
        failed_aloud || TELLS_OF_FAILURE.is_match(&words.join(" ")),
        || Violation::new("nothing that the client printed tells of a failure"),
    )
}
