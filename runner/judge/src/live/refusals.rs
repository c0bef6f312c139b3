//! What an authorization server told a client not to use, whether it meant it or a fault did.

use authstage_wire::{Effect, Exchange, Reply};
use serde_json::Value;

use crate::traffic::{callback_of, is_refresh, issued};

const INVALID_GRANT: &str = "invalid_grant";

/// Whether an authorization came back with an error, or a fault took its code out.
pub(super) fn was_denied(exchange: &Exchange) -> bool {
    callback_of(exchange).is_some_and(|query| {
        let is_altered = !exchange.faults.is_empty() && issued(exchange).next().is_some();
        let lost_code = is_altered && !query.contains_key("code");
        query.contains_key("error") || lost_code
    })
}

/// Whether a refresh was told that its token is dead.
pub fn ended_grant(exchange: &Exchange) -> bool {
    let is_refusal =
        |it: &Effect| matches!(it, Effect::Refused { error, .. } if error == INVALID_GRANT);
    let is_said = exchange.reply.as_deref().is_some_and(says_invalid_grant);
    is_refresh(exchange) && (is_said || exchange.effects.iter().any(is_refusal))
}

fn says_invalid_grant(reply: &Reply) -> bool {
    (400..500).contains(&reply.status)
        && serde_json::from_slice::<Value>(&reply.body).is_ok_and(|it| it["error"] == INVALID_GRANT)
}
