//! Refreshes that presented a token which another had replaced.

use authstage_wire::{Effect, Exchange, SecretId, Standing};

use crate::traffic::{arrived_whole, issued_token, refresh_token_in};

/// What happened, if a refresh came second while the first with its token was under way.
pub(crate) fn lost_race(refresh: &Exchange, all: &[Exchange]) -> Option<String> {
    let (token, winner) = replaced_by(refresh, all)?;
    let (number, harm) = (winner.request.id.0, harm_of(refresh));
    let overlapped = Some(refresh.seq) < winner.replied_seq && winner.step == refresh.step;
    overlapped.then(|| format!(
        "a second refresh with ‹{token}› went out while the first (#{number}) was under way, and the server {harm}"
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
