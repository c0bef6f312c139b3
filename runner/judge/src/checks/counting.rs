//! The tests that are data: bounds on matching requests, and what each must look like.

use authstage_scenarios::model::{Count, Each, Since};
use authstage_wire::placeholder::Fill;
use authstage_wire::{Effect, Exchange, Pattern, Wanted};

use crate::answer::{Checked, NotHeld, Scope, Violation, unless};
use crate::traffic::{refusal, titled};

pub(super) fn count(count: &Count, scope: Scope<'_>) -> Checked {
    let pattern = scope.evidence.run.values.fill_pattern(&count.pattern);
    let (after, when) = match count.since {
        Since::Start => (None, ""),
        Since::Fault => {
            let first = scope
                .exchanges()
                .find(|exchange| !exchange.faults.is_empty());
            (
                Some(
                    first
                        .ok_or_else(|| NotHeld::Unmet("no fault fired".into()))?
                        .seq,
                ),
                " after the fault",
            )
        }
    };
    let matching: Vec<_> = scope
        .exchanges()
        .filter(|exchange| Some(exchange.seq) > after && pattern.matches(exchange))
        .collect();
    let (what, seen) = (pattern.describe(), matching.len());
    let too_many = count.max.and_then(|max| {
        let first_too_many = matching.get(max)?;
        let violation = match (max, deviation_of(first_too_many, &pattern)) {
            (0, Some(detail)) => Violation::new(format!("in {}, {detail}", titled(first_too_many))),
            (0, None) => unwanted(first_too_many, &pattern, scope).actual(&what),
            _ => Violation::new(format!(
                "the client sent {} {seen} times{when}",
                titled(first_too_many)
            ))
            .actual(format!("{what}: {seen}")),
        };
        Some(Violation {
            is_excess: max > 0,
            expected: (max > 0).then(|| format!("at most {max}")),
            ..violation.at(first_too_many)
        })
    });
    let too_few = count.min.filter(|min| seen < *min).map(|min| {
        let how_many = if seen == 0 { "no" } else { "too few of" };
        let spelt_out = || format!("the client sent {how_many} {what}{when}");
        let message = count.if_missing.clone().unwrap_or_else(spelt_out);
        Violation {
            expected: Some(format!("at least {min}")),
            by_absence: true,
            ..Violation::new(message).actual(seen.to_string())
        }
    });
    unless(too_many.or(too_few))
}

pub(super) fn each(each: &Each, scope: Scope<'_>) -> Checked {
    let (of, must) = (
        scope.evidence.run.values.fill_pattern(&each.of),
        scope.evidence.run.values.fill_pattern(&each.must),
    );
    let mut matching = scope
        .exchanges()
        .filter(|exchange| of.matches(exchange))
        .peekable();
    matching
        .peek()
        .ok_or_else(|| NotHeld::Unmet(format!("the client sent no {}", of.describe())))?;
    unless(
        matching
            .find(|exchange| !must.matches(exchange))
            .map(|exchange| {
                let request = &exchange.request;
                let named = |name: &String, found: Option<&str>| {
                    found.map_or_else(|| format!("no {name}"), |value| format!("{name} = {value}"))
                };
                let params = must
                    .params
                    .keys()
                    .map(|name| named(name, request.param(name)));
                let headers = must
                    .headers
                    .keys()
                    .map(|name| named(name, request.header(name)));
                let json = must.json.keys().map(|pointer| {
                    named(
                        pointer,
                        request
                            .json
                            .as_ref()
                            .and_then(|json| json.pointer(pointer))
                            .map(ToString::to_string)
                            .as_deref(),
                    )
                });
                let found: Vec<_> = params.chain(headers).chain(json).collect();
                let flaw = if must.authenticated == Some(true) && request.bearer.is_none() {
                    "carried no token".into()
                } else if found.is_empty() {
                    format!("was no {}", must.describe())
                } else {
                    format!("had {}", found.join(", "))
                };
                Violation {
                    expected: Some(must.describe()),
                    ..Violation::new(format!("{} {flaw}", titled(exchange))).at(exchange)
                }
            }),
    )
}

/// Says what is wrong with a request, unless that is that it was sent at all.
fn unwanted(exchange: &Exchange, pattern: &Pattern, scope: Scope<'_>) -> Violation {
    let title = titled(exchange);
    let wanted = pattern
        .params
        .iter()
        .chain(&pattern.headers)
        .chain(&pattern.json);
    let missing = wanted.filter(|(_, wanted)| **wanted == Wanted::Present(false));
    let missing: Vec<_> = missing.map(|(name, _)| format!("`{name}`")).collect();
    match refusal(exchange).filter(|_| pattern.refused.is_some()) {
        Some((error, detail)) => {
            Violation::new(format!("the server refused {title} with {error}: {detail}"))
        }
        None if !missing.is_empty() => {
            Violation::new(format!("{title} had no {}", missing.join(" or ")))
        }
        None if pattern.authenticated == Some(false) => {
            Violation::new(format!("{title} carried no token"))
        }
        None => Violation::new(match scope.evidence.last_alteration(exchange.seq) {
            Some(altered) => format!("the client went on to send {title} after {altered}"),
            None => format!("the client should not have sent {title}"),
        }),
    }
}

/// What the server said of the deviation that a pattern names.
fn deviation_of<'a>(exchange: &'a Exchange, pattern: &Pattern) -> Option<&'a String> {
    exchange.effects.iter().find_map(|effect| match effect {
        Effect::Tolerated { deviation, detail } if pattern.deviation == Some(*deviation) => {
            Some(detail)
        }
        _ => None,
    })
}
