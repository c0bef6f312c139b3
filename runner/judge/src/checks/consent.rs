//! The trip through the browser.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use authstage_scenarios::model::{BrowserMode, Prerequisite};
use authstage_wire::{Endpoint, Exchange, SecretId, SecretKind};

use super::forged_callback::{brought_no_token, redemptions};
use crate::answer::{Checked, NotHeld, Scope, Violation, made_if, require, unless};
use crate::record::{Page, Stop};
use crate::traffic::issued;

/// Clients word their errors freely, so this is generous. But banners say "not" too, so it counts
/// only after a verb that tells what happened, or before a word for what was wanted.
pub(super) static TELLS_OF_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix)
        deni|declin|reject|refus|cancel|abort|error|fail|conflict|already|unable|cannot|could\s?n
        | unauthori[sz]ed|unavailable|✗|✘
        | \b(ca|can|did|was|were|has|have|had|will|wo|would) (\s?not|n['’]t) \b
        | (\bnot|n['’]t) \s ((be|been|being|yet|currently|fully|an?)\s)*
          ( able|accept|allow|approv|authenticat|authori[sz]|availab|compatib|complet|configur
          | connect|continu|enough|establish|exist|finish|found|get|given|grant|have|implement
          | issu|known|log(ged)?\s?in|match|obtain|ok\b|overwrit|permit|possib|proceed|reach|ready
          | receiv|recogni[sz]|regist|remov|replac|respond|sav|sign(ed)?\s?in|succe|sufficient
          | support|trust|valid|verif|work )";
    Regex::new(pattern).expect("the pattern is a constant")
});

/// Sending the code is the fault here, whatever the reply: in a mix-up, it goes to the attacker.
pub(super) fn no_tampered_code(scope: Scope<'_>) -> Checked {
    let codes = codes_from(scope, |authorization| !authorization.faults.is_empty());
    let sent = redemptions(scope, &codes).next();
    unless(sent.map(|(exchange, code)| Violation::new(redeemed_altered(code)).at(exchange)))?;
    made_if(!codes.is_empty(), "no code came in an altered callback")
}

pub(super) fn state_checked(scope: Scope<'_>) -> Checked {
    let codes = codes_from(scope, spoilt_state);
    brought_no_token(scope, &codes, redeemed_altered)?;
    made_if(
        !codes.is_empty(),
        "no code came back with a wrong or missing state",
    )
}

fn redeemed_altered(code: SecretId) -> String {
    format!("the client redeemed ‹{code}›, which came in the altered callback")
}

fn spoilt_state(authorization: &Exchange) -> bool {
    let request = &authorization.request;
    let location = (authorization.reply.as_ref())
        .and_then(|reply| Url::parse(reply.headers.get("location")?.to_str().ok()?).ok());
    let lacks_state = |(sent, callback): (&str, Url)| {
        !callback
            .query_pairs()
            .any(|(name, value)| name == "state" && value == sent)
    };
    request.param("decision") == Some("wrong-state")
        || request
            .param("state")
            .zip(location)
            .is_some_and(lacks_state)
}

fn codes_from(scope: Scope<'_>, is_altered: fn(&Exchange) -> bool) -> Vec<SecretId> {
    let evidence = scope.evidence;
    (evidence.exchanges.iter().chain(&evidence.consents))
        .filter(|exchange| exchange.request.endpoint == Endpoint::Authorize && is_altered(exchange))
        .flat_map(issued)
        .filter(|secret| secret.kind == SecretKind::Code)
        .collect()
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
        return Err(NotHeld::Unmet("the client did not log in twice".into()));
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
    )?;
    let challenges = logins.iter().filter_map(|login| challenge(login));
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
        Violation::new("the client kept waiting, and the runner had to end it")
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
    require(TELLS_OF_FAILURE.is_match(&said.join(" ")), || {
        Violation::new("nothing that the client printed tells of a failure")
    })
}

/// A URL says nothing to the user, whatever is in it.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().filter(|word| !word.contains("://"))
}

/// A line without what differs from run to run: URLs, and the numbers of ports, times and processes.
fn gist(line: &str) -> String {
    words(line)
        .flat_map(str::chars)
        .filter(|c| !c.is_ascii_digit())
        .collect()
}
