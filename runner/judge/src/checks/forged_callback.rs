//! What became of a code that came in a callback which the client had no reason to trust.

use authstage_wire::{Effect, Exchange, SecretId, Standing};

use crate::answer::{Checked, Scope, Violation, made_if, unless};
use crate::traffic::{issued_token, refusal};

/// Each request that presents one of `codes`, with that code.
pub(super) fn redemptions<'a>(
    scope: Scope<'a>,
    codes: &[SecretId],
) -> impl Iterator<Item = (&'a Exchange, SecretId)> {
    scope.exchanges().filter_map(|exchange| {
        let mut presented = exchange.request.presented.iter();
        Some((exchange, *presented.find(|secret| codes.contains(secret))?))
    })
}

/// Holds unless one of `codes` brought the client a token.
///
/// RFC 9700 §2.1 lets a client rely on PKCE against a forged callback. Such a client sends the code
/// with the verifier of the browser's own login, and the server's refusal is its defence.
pub(super) fn brought_no_token(
    scope: Scope<'_>,
    codes: &[SecretId],
    message: impl Fn(SecretId) -> String,
) -> Checked {
    let granted = redemptions(scope, codes).find(|(exchange, _)| issued_token(exchange));
    unless(granted.map(|(exchange, code)| Violation::new(message(code)).at(exchange)))?;
    made_if(
        redemptions(scope, codes).all(|(exchange, _)| was_of_another_login(exchange)),
        "the client tried to redeem the code, and failed for a reason that would stop any code",
    )
}

/// Whether the server refused a live code because the request did not fit the login that it came from.
fn was_of_another_login(redemption: &Exchange) -> bool {
    let is_dead = |effect: &Effect| matches!(effect, Effect::Presented { standing, .. } if *standing != Standing::Valid);
    matches!(refusal(redemption), Some(("invalid_grant", _)))
        && !redemption.effects.iter().any(is_dead)
}
