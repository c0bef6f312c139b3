//! Requests for tokens that could not work as they were sent.

use authstage_wire::{Effect, Endpoint, Exchange, Party, SecretId, Standing};

use super::cause::Cause;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::checks::received_before;
use crate::traffic::{
    arrived_whole, client_id, is_login, is_refresh, issued_token, refresh_token_in, refusal,
};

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
        let message = format!(
            "‹{token}› was presented again after #{number} had replaced it, and the server {harm}"
        );
        Cause::bug(CauseRule::ReusedToken, refresh, message)
    })
}

/// What happened, if a refresh came second while the first with its token was under way.
pub fn lost_race(refresh: &Exchange, all: &[Exchange]) -> Option<String> {
    let (token, winner) = replaced_by(refresh, all)?;
    let (number, harm) = (winner.request.id.0, harm_of(refresh));
    let overlapped = Some(refresh.seq) < winner.replied_seq && winner.step == refresh.step;
    overlapped.then(|| format!(
        "a second refresh with ‹{token}› went out while the first (#{number}) was under way, and the server {harm}"
    ))
}

/// The token of a refresh, and the other refresh that had replaced it.
fn replaced_by<'a>(refresh: &Exchange, all: &'a [Exchange]) -> Option<(SecretId, &'a Exchange)> {
    let token = refresh_token_in(refresh).filter(|_| was_replaced(refresh))?;
    let mut winners = all
        .iter()
        .filter(|it| issued_token(it) && arrived_whole(it));
    Some((
        token,
        winners.find(|it| refresh_token_in(it) == Some(token))?,
    ))
}

fn harm_of(refresh: &Exchange) -> &'static str {
    if cost_grant(refresh) {
        "revoked the grant"
    } else {
        "refused it"
    }
}

pub(super) fn cost_grant(exchange: &Exchange) -> bool {
    (exchange.effects.iter()).any(|it| matches!(it, Effect::GrantRevoked { .. }))
}

/// Whether the token that a refresh presented had a successor.
pub(super) fn was_replaced(refresh: &Exchange) -> bool {
    refresh.effects.iter().any(|effect| {
        matches!(effect, Effect::Presented { standing, .. } if *standing == Standing::Rotated)
    })
}
