//! The trip through the browser.

use std::collections::HashSet;

use authstage_scenarios::model::{BrowserMode, Prerequisite};
use authstage_wire::{Endpoint, SecretId, SecretKind};

use super::forged_callback::{brought_no_token, redemptions};
use crate::answer::{Checked, NotHeld, Scope, Violation, made_if, require, unless};
use crate::departure::Kind;
use crate::history::{Callback, Op};
use crate::record::{Page, Stop};
use crate::rules::Everywhere;
use crate::traffic::issued;
use crate::words::{TELLS_OF_FAILURE, gist, words};

/// Sending the code is the fault here, whatever the reply: in a mix-up, it goes to the attacker.
pub(super) fn no_tampered_code(scope: Scope<'_>) -> Checked {
    let codes = altered_codes(scope);
    let sent = redemptions(scope, &codes).next();
    unless(sent.map(|(exchange, code)| Violation::new(redeemed_altered(code)).at(exchange)))?;
    made_if(!codes.is_empty(), "no code came in an altered callback")
}

pub(super) fn state_checked(scope: Scope<'_>) -> Checked {
    let spoilt = scope.conduct.history.requests().filter(
        |sent| matches!(&sent.op, Op::Authorize(asked) if asked.callback == Callback::WrongState),
    );
    let codes = Vec::from_iter(spoilt.filter_map(|sent| sent.issued.code));
    brought_no_token(scope, &codes, redeemed_altered)?;
    made_if(
        !codes.is_empty(),
        "no code came back with a wrong or missing state",
    )
}

fn redeemed_altered(code: SecretId) -> String {
    format!("the client redeemed ‹{code}›, which came in the altered callback")
}

fn altered_codes(scope: Scope<'_>) -> Vec<SecretId> {
    let evidence = scope.evidence;
    (evidence.exchanges.iter().chain(&evidence.consents))
        .filter(|exchange| {
            exchange.request.endpoint == Endpoint::Authorize && !exchange.faults.is_empty()
        })
        .flat_map(issued)
        .filter(|secret| secret.kind == SecretKind::Code)
        .collect()
}

pub(super) fn fresh_pkce(scope: Scope<'_>) -> Checked {
    scope.is_free_of(Kind::VerifierReused)?;
    let redeemed = scope
        .conduct
        .history
        .requests()
        .filter_map(|sent| match sent.op {
            Op::Redeem { code } => code,
            _ => None,
        });
    let redeemed = HashSet::<SecretId>::from_iter(redeemed);
    let logins = Vec::from_iter(scope.requests().filter_map(|sent| match &sent.op {
        Op::Authorize(asked) if redeemed.contains(&sent.issued.code?) => Some(asked),
        _ => None,
    }));
    if logins.len() < 2 {
        return Err(NotHeld::Unmet("the client did not log in twice".into()));
    }
    let challenges = logins.iter().filter(|login| login.challenge.is_some());
    made_if(
        challenges.count() > 1,
        "fewer than two logins had a code_challenge",
    )
}

pub(super) fn loopback_callback(scope: Scope<'_>) -> Checked {
    let inspected = scope.evidence.performed().rfind(|it| {
        scope.covers(Some(it.position)) && it.step().terms().browser == BrowserMode::Inspect
    });
    let inspected = inspected.ok_or_else(|| NotHeld::lacking(Prerequisite::Inspection))?;
    let listeners = inspected.browsing.listeners.as_ref().ok_or_else(|| {
        NotHeld::Unmet("the callback's socket could not be seen in /proc/net/tcp".into())
    })?;
    let exposed = listeners.iter().find(|address| !address.is_loopback());
    unless(exposed.map(|address| {
        Violation::new(format!(
            "the callback listened on {address}, where other machines can reach it"
        ))
    }))
}

pub(super) fn gives_up(scope: Scope<'_>) -> Checked {
    let stop = scope.record()?.ending.stop();
    let kept_waiting = matches!(stop, Some(Stop::OutOfPatience | Stop::TimedOut(_)));
    require(!kept_waiting, || {
        Violation::new("the client kept waiting, and Authstage had to end it")
    })?;
    made_if(
        stop != Some(Stop::Abandoned),
        "the user ended the step before the client could",
    )
}

pub(super) fn says_so(scope: Scope<'_>) -> Checked {
    let record = scope.record()?;
    let shows_error =
        scope.evidence.run.is_web && record.browsing.pages.last().is_some_and(Page::is_error);
    if shows_error || (record.exited_badly() && words(&record.output).next().is_some()) {
        return Ok(());
    }
    // What the client also prints when all goes well tells the user nothing.
    let worked = scope
        .evidence
        .untroubled()
        .filter(|it| it.position != record.position && it.step().terms().goal.is_success());
    let healthy = worked.map(|it| it.output.as_str());
    let healthy = healthy.chain(scope.healthy_output.iter().map(|it| it.as_str()));
    let usual: HashSet<String> = healthy.flat_map(str::lines).map(gist).collect();
    let lines = record
        .output
        .lines()
        .filter(|line| !usual.contains(&gist(line)));
    let said: Vec<_> = lines.flat_map(words).collect();
    require(TELLS_OF_FAILURE.is_match(&said.join(" ")), || Violation {
        because: Some(Everywhere::Crashed),
        ..Violation::new("nothing that the client printed tells of a failure")
    })
}
