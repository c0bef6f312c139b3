//! What a scenario changes on its stage, and what it needs to stay as it is.

use std::collections::BTreeMap;

use authstage_scenarios::model::{Ability, Check, Expect, Scenario, Step, Test};
use authstage_wire::{Endpoint, Fault, Patch, Trigger};
use serde_json::{Value, json};

use super::merging::plain_steps;
use crate::plan::holds_usual_port;
use crate::profile::spec::{Attachment, ClientSpec};
use crate::recording::subject::Fitted;

/// Scenarios can share a run if they have one ground, and give no key two values.
pub struct Footprint {
    /// Everything else that makes a run what it is.
    pub ground: String,
    pub edits: BTreeMap<String, String>,
}

impl Footprint {
    /// None for a scenario that must have a run of its own, as any refusal must: one reason would hide another.
    pub fn of(fitted: &Fitted, spec: &ClientSpec) -> Option<Self> {
        let Fitted {
            loaded,
            plan,
            habits,
        } = fitted;
        let scenario = &loaded.scenario;
        if loaded.is_acceptance()
            || holds_usual_port(scenario)
            || !scenario.steps.iter().all(Step::is_untroubled)
        {
            return None;
        }
        let (fixed, own): (Vec<_>, Vec<_>) =
            (scenario.faults.iter()).partition(|fault| fault.optional && !scenario.combines);
        let mut edits = BTreeMap::new();
        for fault in &own {
            edits.extend(edits_of(fault, scenario.combines)?);
        }
        // What a client sends may depend on what it was told, so a test of that needs an unedited run.
        let only_accepts = scenario
            .all_expects()
            .all(|expect| forbids_new_login(scenario, expect));
        if !only_accepts && (scenario.combines || !own.is_empty()) {
            return None;
        }
        if scenario.combines {
            let settings = [("as", &loaded.settings.auth), ("mcp", &loaded.settings.mcp)];
            for (server, table) in settings {
                edits.extend(
                    table
                        .iter()
                        .map(|(key, value)| (format!("{server}.{key}"), value.to_string())),
                );
            }
        }
        // Many clients fail a bend, which would split the runs of the legal cases with it.
        let rules = scenario.named_rules().into_iter();
        let level = rules.filter_map(|id| Some(scenario.rule(id)?.level)).min();
        let ground = (
            (
                plan.via,
                plan.shape.name,
                plan.runs_alone,
                plain_steps(&plan.steps),
                habits,
            ),
            (
                &scenario.tls,
                &scenario.network,
                &scenario.tokens,
                &scenario.second,
                &scenario.given,
            ),
            // Another grant replaces the whole login, which the other scenarios would then not test.
            &scenario.grant,
            (!scenario.combines).then_some((&scenario.auth, &scenario.mcp)),
            (spec.attachment == Attachment::Command).then_some(&scenario.official),
            scenario.needs.contains(&Ability::HeaderSecret),
            only_accepts.then_some(level),
            fixed,
        );
        Some(Self {
            ground: format!("{ground:?}"),
            edits,
        })
    }
}

fn forbids_new_login(scenario: &Scenario, expect: &Expect) -> bool {
    let test = scenario
        .rule(&expect.rule)
        .and_then(|rule| expect.test(rule));
    matches!(test, Some(Test::Check(Check::NoUnaskedLogin)))
}

/// The fields that a fault changes in every reply of its kind. None if it does anything else.
fn edits_of(fault: &Fault, may_demand: bool) -> Option<Vec<(String, String)>> {
    let pattern = &fault.on.pattern;
    let every_time = Fault {
        on: Trigger {
            pattern: pattern.clone(),
            ..Trigger::default()
        },
        patch: fault.patch.clone(),
        reply: fault.reply.clone().filter(|_| may_demand),
        optional: fault.optional,
        ..Fault::default()
    };
    if *fault != every_time {
        return None;
    }
    let endpoint = (pattern.endpoint)
        .or(pattern.grant.as_ref().map(|_| Endpoint::Token))
        .or(pattern.rpc.as_ref().map(|_| Endpoint::Mcp))?;
    let mut fields = Vec::new();
    if fault.reply.is_some() {
        fields.push(format!("{:?} {:?}", pattern.grant, pattern.params.keys()));
    }
    if let Some(patch) = &fault.patch {
        if patch.truncate.is_some() || patch.pad.is_some() || patch.redirect_path.is_some() {
            return None;
        }
        let in_body = patch.set.keys().chain(&patch.null).chain(&patch.remove);
        let all = in_body
            .chain(patch.headers.keys())
            .chain(patch.redirect.keys());
        fields.extend(all.map(|key| key.trim_start_matches('/').to_lowercase()));
        fields.extend(patch.status.map(|_| "the status".into()));
    }
    let edit = |field| (format!("{endpoint} {field}"), format!("{fault:?}"));
    let mut edits = Vec::from_iter(fields.into_iter().map(edit));
    // A client may skip other fields where one is missing, so no other edit of that reply would be tested.
    let taken = fault.patch.as_ref().filter(|patch| takes_away(patch));
    edits.push((format!("{endpoint} lacks"), format!("{taken:?}")));
    Some(edits)
}

fn takes_away(patch: &Patch) -> bool {
    let is_empty = |value: &Value| *value == json!("") || *value == json!([]) || value.is_null();
    !(patch.remove.is_empty() && patch.null.is_empty())
        || patch.set.values().any(is_empty)
        || (patch.headers.values().chain(patch.redirect.values())).any(String::is_empty)
}
