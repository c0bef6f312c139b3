//! A client that cannot log in or call at a server which breaks no spec gets an error.

use std::collections::BTreeSet;

use authstage_scenarios::model::{
    Basis, Catalogue, Goal, Level, Loaded, RuleId, Scenario, Step, StepKind,
};
use authstage_scenarios::text::Source;

/// The rules that only warn of a failed login or call, though their basis does not blame the
/// server and no later step sees the client recover. Each has its reason.
const EXCUSED: [(&str, &str); 12] = [
    (
        "consent/login-skipped",
        "A call shows the client that the login is dead, and `refresh/no-new-login` judges what follows.",
    ),
    (
        "consent/needs-opener",
        "The machine lacks a browser, and the login works on one that has it.",
    ),
    (
        "consent/port-busy",
        "The login works once the other program has let the port go.",
    ),
    ("consent/short-wait", "A quicker try works."),
    (
        "consent/stray-callback",
        "No browser sends such a request in a login, so the next login works.",
    ),
    (
        "discovery/root-metadata-refused",
        "RFC 9728 §3.3 can be read as telling the client to refuse.",
    ),
    (
        "servers/login-replaced",
        "A new login works, and a client may be made for one server at a time.",
    ),
    (
        "storage/new-login-unseen",
        "The call works after a restart.",
    ),
    (
        "storage/spent-unsaved",
        "The disk was at fault, and a new login works.",
    ),
    (
        "transport/needs-result-type",
        "A server of 2026-07-28 must send the field.",
    ),
    (
        "transport/no-fallback",
        "A client need not speak any revision before 2026-07-28.",
    ),
    (
        "transport/no-version-retry",
        "The client may speak none of the revisions that the server lists.",
    ),
];

/// The rule that a login or call breaks by failing. The inner `None` is the runner's own error.
fn rule_of_failure(step: &Step) -> Option<Option<&RuleId>> {
    let is_use = matches!(step.kind(), StepKind::Login | StepKind::Call);
    match &step.terms().goal {
        Goal::Success { rule, .. } if is_use => Some(rule.as_ref()),
        _ => None,
    }
}

/// The rules under which a client can stay locked out with no error, at a server that is not
/// said to bend a spec.
fn lenient_rules(scenario: &Scenario) -> BTreeSet<String> {
    let rule = |id: &RuleId| scenario.rule(id).unwrap();
    let is_error = |id: Option<&RuleId>| id.is_none_or(|id| rule(id).level == Level::Error);
    let mut lenient = BTreeSet::new();
    for (index, step) in scenario.steps.iter().enumerate() {
        let Some(Some(id)) = rule_of_failure(step) else {
            continue;
        };
        // A failed login ends the scenario, so only a call has a next try.
        let mut later = scenario.steps[index + 1..].iter();
        let is_tried_again = step.kind() == StepKind::Call
            && later.any(|step| rule_of_failure(step).is_some_and(is_error));
        if !is_error(Some(id)) && rule(id).basis != Basis::Interop && !is_tried_again {
            lenient.insert(id.to_string());
        }
    }
    lenient
}

#[test]
fn a_login_or_call_that_fails_for_good_at_a_legal_server_is_an_error() {
    let excused = BTreeSet::from(EXCUSED.map(|(rule, _)| rule.to_owned()));
    let (mut met, mut wrong) = (BTreeSet::new(), Vec::new());
    for entry in Catalogue::built_in().entries() {
        let lenient = lenient_rules(&entry.load().unwrap().scenario);
        let unexcused = lenient.difference(&excused);
        wrong.extend(unexcused.map(|rule| format!("{} only warns, by {rule}", entry.name)));
        met.extend(lenient);
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert_eq!(met, excused, "an excuse is no longer needed");
}

#[test]
fn only_a_later_step_under_an_error_makes_up_for_a_warning() {
    let is_lenient = |first: &str, then: &str| {
        let text = format!(
            "summary = 's'\nstep = [{{ do = '{first}', rule = 'refresh/slow-recovery' }}, {then}]"
        );
        let loaded = Loaded::parse("test", Source::new("test.toml", text)).unwrap();
        !lenient_rules(&loaded.scenario).is_empty()
    };
    let strict = "{ do = 'call', rule = 'refresh/login-lost' }";
    assert!(!is_lenient("call", strict));
    assert!(!is_lenient("call", "{ do = 'call' }"));
    assert!(is_lenient("login", strict));
    assert!(is_lenient("call", "{ do = 'call', outcome = 'any' }"));
    assert!(is_lenient("call", "{ do = 'logout' }"));
}
