//! The pace of the device flow.

use std::time::Duration;

use authstage_wire::{Endpoint, Exchange, SecretKind};

use crate::answer::{Checked, NotHeld, Scope, Violation};
use crate::traffic::reply_json;

/// RFC 8628 §3.5: the interval if none is given, and what each `slow_down` adds to it.
const FIVE_SECONDS: Duration = Duration::from_secs(5);

pub(super) fn polls_slowly(scope: Scope<'_>) -> Checked {
    let device_code = |exchange: &Exchange| {
        let mut presented = exchange.request.presented.iter().copied();
        presented.find(|secret| secret.kind == SecretKind::DeviceCode)
    };
    let (mut interval, mut last, mut was_compared) = (FIVE_SECONDS, None::<&Exchange>, false);
    for exchange in scope.exchanges() {
        if exchange.request.endpoint == Endpoint::Device {
            let given = reply_json(exchange)["interval"].as_u64();
            interval = given.map_or(FIVE_SECONDS, Duration::from_secs);
        }
        let Some(code) = device_code(exchange) else {
            continue;
        };
        if let Some(earlier) = last
            .replace(exchange)
            .filter(|it| device_code(it) == Some(code))
        {
            was_compared = true;
            // A client that polls on a fixed beat seems early after a poll that was slow to arrive.
            let gap = exchange.at.saturating_sub(earlier.at);
            if gap < interval / 2 {
                let message = format!(
                    "polls were {} ms apart, where {} s was due",
                    gap.as_millis(),
                    interval.as_secs()
                );
                return Err(Violation::new(message).at(exchange).into());
            }
        }
        if reply_json(exchange)["error"] == "slow_down" {
            interval = interval.saturating_add(FIVE_SECONDS);
        }
    }
    match was_compared {
        true => Ok(()),
        false => Err(NotHeld::Unmet("the client did not poll twice".into())),
    }
}
