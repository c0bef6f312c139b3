//! How a client sends a request again.

use serde_json::Value;

use authstage_wire::{Effect, Exchange};

use crate::answer::{Checked, Scope, Violation, made_if, require, unless};
use crate::departure::Kind;
use crate::record::CALL_TEXT;

pub(super) fn retry_after_kept(scope: Scope<'_>) -> Checked {
    scope.is_free_of(Kind::RetryAfterIgnored)?;
    let waits: Vec<_> = scope.exchanges().filter_map(retry_after).collect();
    made_if(!waits.is_empty(), "no reply had a Retry-After")?;
    // The journal's times count from the start of the run, so a date cannot be set against them.
    made_if(
        waits.iter().all(|wait| wait.parse::<u64>().is_ok()),
        "a Retry-After was not a number of seconds",
    )
}

fn retry_after(exchange: &Exchange) -> Option<&str> {
    let headers = &exchange.reply.as_ref()?.headers;
    headers.get("retry-after")?.to_str().ok()
}

pub(super) fn same_resend(scope: Scope<'_>) -> Checked {
    let calls = || {
        scope
            .exchanges()
            .filter(|exchange| exchange.request.rpc() == Some("tools/call"))
    };
    unless(
        calls()
            .filter(|call| call.status() == Some(401))
            .find_map(|refused| {
                let mut later = calls().filter(|call| call.seq > refused.seq).peekable();
                let first = *later.peek()?;
                // The id and `_meta` may change; what the tool is asked may not.
                later
                    .all(|call| asked(call) != asked(refused))
                    .then(|| Violation {
                        expected: Some(asked(refused).to_string()),
                        ..Violation::new("the call that followed the 401 was not the one refused")
                            .actual(asked(first).to_string())
                            .at(first)
                    })
            }),
    )?;
    let mut from_refusal = calls().skip_while(|call| call.status() != Some(401));
    made_if(from_refusal.next().is_some(), "no tool call got a 401")?;
    made_if(
        from_refusal.next().is_some(),
        "no tool call followed the 401",
    )
}

pub(super) fn new_request_id(scope: Scope<'_>) -> Checked {
    let id = |call: &Exchange| Some(call.request.json.as_ref()?["id"].clone());
    let mut calls = (scope.exchanges())
        .filter(|exchange| exchange.request.rpc() == Some("tools/call"))
        .skip_while(|call| call.faults.is_empty());
    let (Some(lost), Some(again)) = (calls.next(), calls.next()) else {
        return made_if(false, "no tool call was sent again");
    };
    require(id(lost) != id(again), || {
        Violation::new("the call was sent again under the id that it had before").at(again)
    })
}

pub(super) fn runs_once(scope: Scope<'_>) -> Checked {
    let runs = || {
        scope.exchanges().filter(|exchange| {
            exchange
                .effects
                .iter()
                .any(|effect| matches!(effect, Effect::ToolRan { .. }))
        })
    };
    unless(runs().find_map(|again| {
        // A call whose reply was lost, or spoilt by a fault, may be made again.
        let was_answered = |first: &Exchange| first.delivered && first.faults.is_empty();
        // So may one that the runner asked for again, under `retry_for`.
        let record = scope.evidence.step(again.step);
        let asked_at = record.map_or(0, |record| record.first_seq);
        // A client that does not send the runner's text asks the same for each of its callers.
        let alike = match record {
            Some(record) if !asked(again).to_string().contains(CALL_TEXT) => {
                record.planned.step.callers()
            }
            _ => 1,
        };
        let mut earlier = runs().filter(|first| {
            (asked_at..again.seq).contains(&first.seq)
                && first.step == again.step
                && was_answered(first)
                && asked(first) == asked(again)
        });
        earlier.nth(alike as usize - 1)?;
        Some(
            Violation::new("the tool ran twice for one call")
                .actual(asked(again).to_string())
                .at(again),
        )
    }))?;
    made_if(runs().next().is_some(), "the tool never ran")
}

fn asked(call: &Exchange) -> Value {
    let params = call
        .request
        .json
        .as_ref()
        .map_or(&Value::Null, |json| &json["params"]);
    serde_json::json!({ "name": params["name"], "arguments": params["arguments"] })
}
