//! Requests for tokens that could not work as they were sent.

use authstage_wire::{Endpoint, Exchange, Party};

use super::cause::Cause;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::checks::received_before;
use crate::rotation::{cost_grant, harm_of, lost_race, possible_race, replaced_by};
use crate::traffic::{client_id, is_login, is_refresh, issued_token, refusal};

/// The first one since the login that the step was to use.
pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    let before = symptom.before();
    let is_relied_on =
        |it: &Exchange| is_login(it) && (symptom.login.is_some() || !symptom.is_in_step(it));
    let (login, since) = before[before.iter().rposition(is_relied_on)?..].split_first()?;
    if let Some(again) = since
        .iter()
        .find(|it| cost_grant(it) && !is_refresh(it) && it.request.endpoint == Endpoint::Token)
    {
        let message = "the code was redeemed a second time, and the server revoked the grant";
        return Some(Cause::bug(CauseRule::CodeReused, again, message.into()));
    }
    let mut failed = since
        .iter()
        .filter(|it| is_refresh(it) && !issued_token(it));
    failed.find_map(|refresh| {
        let was_mended = since
            .iter()
            .any(|it| it.seq > refresh.seq && is_refresh(it) && issued_token(it));
        let astray = || guessed_url(refresh, login).or_else(|| other_client(refresh, login));
        // One that was refused in an earlier step, and left the grant alive, has done no harm yet.
        let did_harm = cost_grant(refresh) || symptom.is_in_step(refresh);
        stale_token(symptom, refresh, since)
            .filter(|_| did_harm)
            .or_else(|| astray().filter(|_| !was_mended))
    })
}

/// Why a refresh token went to the resource, if it was meant for a token endpoint there.
pub fn misdirected(refresh: &Exchange, all: &[Exchange]) -> Option<Cause> {
    let login = all
        .iter()
        .rfind(|it| it.seq < refresh.seq && is_login(it))?;
    let is_guess = is_refresh(refresh) && refresh.request.party == Party::Resource;
    guessed_url(refresh, login).filter(|_| is_guess)
}

fn guessed_url(refresh: &Exchange, login: &Exchange) -> Option<Cause> {
    (refresh.request.endpoint != Endpoint::Token).then(|| {
        let (sent, right) = (&refresh.request.url, &login.request.url);
        let message = match sent.origin() == right.origin() {
            true => format!(
                "to {}, but the token endpoint is {}",
                sent.path(),
                right.path()
            ),
            false => format!("to {sent}, but the token endpoint is {right}"),
        };
        Cause::bug(
            CauseRule::GuessedUrl,
            refresh,
            format!("the refresh went {message}"),
        )
    })
}

fn other_client(refresh: &Exchange, login: &Exchange) -> Option<Cause> {
    let (now, then) = (client_id(refresh)?, client_id(login)?);
    let is_same_server = refresh.request.party == login.request.party;
    (now != then && is_same_server && refusal(refresh).is_some()).then(|| {
        let message = "the refresh named another client id than the login had".into();
        let mut cause = Cause::bug(CauseRule::OtherClient, refresh, message);
        cause.violation.actual = Some(format!("{now}, in place of {then}"));
        cause
    })
}

/// Why a refresh presented a token that had been replaced.
pub(super) fn stale_token(
    symptom: Symptom<'_>,
    refresh: &Exchange,
    since: &[Exchange],
) -> Option<Cause> {
    if let Some(message) = lost_race(refresh, since) {
        return Some(Cause::bug(CauseRule::ConcurrentRefresh, refresh, message));
    }
    let (token, winner) = replaced_by(refresh, since)?;
    let (number, harm) = (winner.request.id.0, harm_of(refresh));
    received_before(symptom.evidence, winner, refresh).then(|| {
        let message = match possible_race(token, winner, refresh, &symptom.evidence.exchanges) {
            Some(race) => format!("{race}. The server {harm}"),
            None => format!(
                "‹{token}› was presented again after #{number} had replaced it, and the server {harm}"
            ),
        };
        Cause::bug(CauseRule::ReusedToken, refresh, message)
    })
}
