//! Refreshes that presented a token which another had replaced.

use std::time::Duration;

use authstage_wire::{Effect, Exchange, SecretId, Standing};

use crate::traffic::{arrived_whole, issued, issued_token, refresh_token_in};

/// A request may be this long on its way, if it needs a new connection.
const IN_FLIGHT: Duration = Duration::from_millis(250);

/// What happened, if a refresh came second while the first with its token was under way.
pub(crate) fn lost_race(refresh: &Exchange, all: &[Exchange]) -> Option<String> {
    let (token, winner) = replaced_by(refresh, all)?;
    let (number, harm) = (winner.request.id.0, harm_of(refresh));
    let overlapped = Some(refresh.seq) < winner.replied_seq && winner.step == refresh.step;
    overlapped.then(|| format!(
        "a second refresh with ‹{token}› went out while the first (#{number}) was under way, and the server {harm}"
    ))
}

/// What happened, if a refresh that came after the first was answered may have left the client before.
pub(crate) fn possible_race(
    token: SecretId,
    first: &Exchange,
    second: &Exchange,
    all: &[Exchange],
) -> Option<String> {
    let refused = (all.iter().filter(|it| it.status() == Some(401)))
        .filter(|it| it.step >= first.step && it.seq < second.seq)
        .filter_map(|it| it.request.bearer);
    let (new, old): (Vec<_>, Vec<_>) =
        refused.partition(|token| issued(first).any(|it| it == *token));
    let is_close = second.at.saturating_sub(first.at) < IN_FLIGHT;
    let number = first.request.id.0;
    (is_close && new.is_empty() && old.len() > 1).then(|| format!(
        "two calls that were refused together each refreshed with ‹{token}›, the second just after \
         #{number} had replaced it: they raced, or the second did not read the store again"
    ))
}

/// The token of a refresh, and the other refresh that had replaced it.
pub(crate) fn replaced_by<'a>(
    refresh: &Exchange,
    all: &'a [Exchange],
) -> Option<(SecretId, &'a Exchange)> {
    let token = refresh_token_in(refresh).filter(|_| was_replaced(refresh))?;
    let mut winners = all
        .iter()
        .filter(|it| issued_token(it) && arrived_whole(it));
    Some((
        token,
        winners.find(|it| refresh_token_in(it) == Some(token))?,
    ))
}

pub(crate) fn harm_of(refresh: &Exchange) -> &'static str {
    if cost_grant(refresh) {
        "revoked the grant"
    } else {
        "refused it"
    }
}

pub(crate) fn cost_grant(exchange: &Exchange) -> bool {
    (exchange.effects.iter()).any(|it| matches!(it, Effect::GrantRevoked { .. }))
}

/// Whether the token that a refresh presented had a successor.
pub(crate) fn was_replaced(refresh: &Exchange) -> bool {
    refresh.effects.iter().any(|effect| {
        matches!(effect, Effect::Presented { standing, .. } if *standing == Standing::Rotated)
    })
}
