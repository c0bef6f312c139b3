//! The tests that are data: bounds on matching requests, and what each must look like.

use authstage_scenarios::{Count, Each, Since};
use authstage_wire::Pattern;

use super::{Checked, Objection, Scope, Violation, unless};
use crate::template::Values;

pub(super) fn count(count: &Count, scope: Scope<'_>) -> Checked {
    let pattern = filled(&count.pattern, &scope.evidence.values);
    let (after, when) = match count.since {
        Since::Start => (None, ""),
        Since::Fault => {
            let first = scope
                .exchanges()
                .find(|exchange| !exchange.faults.is_empty());
            (
                Some(
                    first
                        .ok_or_else(|| Objection::Unmet("no fault fired".into()))?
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
    let violation = |bound: &str, limit: usize| Violation {
        expected: Some(format!("{bound} {limit}")),
        ..Violation::new(format!(
            "{}{when}: {} seen",
            pattern.describe(),
            matching.len()
        ))
        .actual(matching.len().to_string())
    };
    let too_many = count
        .max
        .and_then(|max| Some(violation("at most", max).at(matching.get(max)?)));
    let too_few = count
        .min
        .filter(|min| matching.len() < *min)
        .map(|min| Violation {
            by_absence: true,
            ..violation("at least", min)
        });
    unless(too_many.or(too_few))
}

pub(super) fn each(each: &Each, scope: Scope<'_>) -> Checked {
    let (of, must) = (
        filled(&each.of, &scope.evidence.values),
        filled(&each.must, &scope.evidence.values),
    );
    let mut matching = scope
        .exchanges()
        .filter(|exchange| of.matches(exchange))
        .peekable();
    matching.peek().ok_or_else(|| {
        Objection::Unmet(format!("the client sent no request like {}", of.describe()))
    })?;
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
                Violation {
                    expected: Some(must.describe()),
                    actual: (!found.is_empty()).then(|| found.join(", ")),
                    ..Violation::new(format!(
                        "a request like {} did not have {}",
                        of.describe(),
                        must.describe()
                    ))
                    .at(exchange)
                }
            }),
    )
}

/// A pattern with the stage's placeholders filled in.
pub fn filled(pattern: &Pattern, values: &Values) -> Pattern {
    let filled = serde_json::to_value(pattern)
        .and_then(|json| serde_json::from_value(values.fill_json(&json)));
    filled.unwrap_or_else(|_| pattern.clone())
}
