//! The texts of a scenario in which `{{placeholders}}` are filled.

use authstage_wire::placeholder::names;
use authstage_wire::{Fault, Pattern, Wanted};
use serde_json::Value;

use super::check::Test;
use super::scenario::Scenario;
use super::step::Action;

impl Scenario {
    /// Whether a pattern, a fault or an edit of the config has `{{name}}` in it.
    pub fn uses_placeholder(&self, name: &str) -> bool {
        let templates = self.templates();
        templates
            .into_iter()
            .flat_map(names)
            .any(|used| used == name)
    }

    /// The texts of every request pattern, scripted reply, patch and edit of the config.
    pub fn templates(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        for pattern in self.patterns() {
            add_pattern(&mut texts, pattern);
        }
        for fault in self.all_faults() {
            add_fault(&mut texts, fault);
        }
        for step in &self.steps {
            if let Action::EditConfig { set, .. } = &step.action {
                add_members(&mut texts, set);
            }
        }
        texts
    }

    /// Every request pattern that the scenario uses, with those of the rules that it expects.
    fn patterns(&self) -> Vec<&Pattern> {
        let mut patterns = Vec::from_iter(self.applies_if.iter().chain(&self.meets));
        for fault in self.all_faults() {
            patterns.push(&fault.on.pattern);
            patterns.extend(fault.hold.iter().flat_map(|hold| &hold.until));
        }
        for expect in self.all_expects() {
            match self.rule(&expect.rule).and_then(|rule| expect.test(rule)) {
                Some(Test::Count(count)) => patterns.push(&count.pattern),
                Some(Test::Each(each)) => patterns.extend([&each.of, &each.must]),
                Some(Test::Check(_)) | None => {}
            }
        }
        patterns
    }
}

/// The texts of one fault in which placeholders are filled.
pub fn templates_of(fault: &Fault) -> Vec<&str> {
    let mut texts = Vec::new();
    add_pattern(&mut texts, &fault.on.pattern);
    add_fault(&mut texts, fault);
    texts
}

fn add_pattern<'a>(texts: &mut Vec<&'a str>, pattern: &'a Pattern) {
    let plain = [
        &pattern.method,
        &pattern.path,
        &pattern.grant,
        &pattern.rpc,
        &pattern.tool,
        &pattern.refused,
    ];
    texts.extend(plain.into_iter().flatten().map(String::as_str));
    for (key, wanted) in [&pattern.params, &pattern.headers, &pattern.json]
        .into_iter()
        .flatten()
    {
        texts.push(key);
        match wanted {
            Wanted::Present(_) => {}
            Wanted::Equal(text) => texts.push(text),
            Wanted::Items { has, lacks } => {
                texts.extend(has.iter().chain(lacks).map(String::as_str))
            }
        }
    }
}

fn add_fault<'a>(texts: &mut Vec<&'a str>, fault: &'a Fault) {
    if let Some(reply) = &fault.reply {
        texts.extend(
            reply
                .headers
                .values()
                .chain(&reply.body)
                .map(String::as_str),
        );
        if let Some(json) = &reply.json {
            add_json(texts, json);
        }
    }
    if let Some(patch) = &fault.patch {
        let values = patch.headers.values().chain(patch.redirect.values());
        texts.extend(values.map(String::as_str));
        add_members(texts, &patch.set);
    }
}

fn add_json<'a>(texts: &mut Vec<&'a str>, value: &'a Value) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| add_json(texts, item)),
        Value::Object(members) => add_members(texts, members),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn add_members<'a>(
    texts: &mut Vec<&'a str>,
    members: impl IntoIterator<Item = (&'a String, &'a Value)>,
) {
    for (key, value) in members {
        texts.push(key);
        add_json(texts, value);
    }
}
