//! Finds what a scenario says in vain. Such a file still loads, as stored files must.

use authstage_fake_mcp::{Replies, Transport};
use authstage_wire::{Endpoint, Fault, Patch, Pattern};
use toml::Value;

use crate::text::{FileError, Source, did_you_mean};
use crate::{Loaded, Test};

/// Where a pattern stands by itself, and so takes any key. `*` is every item or key.
const BARE_PATTERNS: [&str; 10] = [
    "meets.*",
    "applies_if.*",
    "expect.*.each.of",
    "expect.*.each.must",
    "step.*.expect.*.each.of",
    "step.*.expect.*.each.must",
    "rules.*.each.of",
    "rules.*.each.must",
    "fault.*.hold.until",
    "step.*.fault.*.hold.until",
];

/// Finding a line means reading the file again.
const MAX_WARNINGS: usize = 10;

impl Loaded {
    /// The first parts of the file that do not do what they seem to, each at its line.
    pub fn warnings(&self) -> Vec<FileError> {
        let mut warnings = unknown_keys(&self.source);
        let mut warn = |path: String, problem| {
            if warnings.len() < MAX_WARNINGS {
                warnings.push(self.source.error(&path, problem, None));
            }
        };
        for (id, rule) in &self.scenario.rules {
            if rule.since.as_deref().is_some_and(|since| !is_date(since)) {
                let problem = "`since` is compared with a revision's date, such as \"2025-06-18\"";
                warn(format!("rules.{id}.since"), problem);
            }
            if Test::among(rule.check, &rule.count, &rule.each).len() > 1 {
                let problem = "only one of `check`, `count` and `each` is used";
                warn(format!("rules.{id}"), problem);
            }
        }
        let steps = self.scenario.steps.iter().enumerate();
        let in_steps = steps.map(|(index, step)| (format!("step.{index}.fault"), &step.faults));
        for (path, faults) in in_steps.chain([("fault".into(), &self.scenario.faults)]) {
            for (index, fault) in faults.iter().enumerate() {
                if let Some(problem) = self.idle_patch(fault) {
                    warn(format!("{path}.{index}.patch"), problem);
                }
            }
        }
        warnings
    }

    fn idle_patch(&self, fault: &Fault) -> Option<&'static str> {
        let patch = fault.patch.as_ref()?;
        let only_a_condition = Fault {
            on: fault.on.clone(),
            optional: fault.optional,
            patch: Some(Patch {
                if_status: patch.if_status,
                ..Patch::default()
            }),
            ..Fault::default()
        };
        if *fault == only_a_condition {
            return Some("with only `if_status`, the fault does nothing");
        }
        let (mcp, on) = (&self.scenario.mcp, &fault.on.pattern);
        let may_be_call = on.rpc.as_deref().is_none_or(|rpc| rpc == "tools/call");
        let is_deferred =
            mcp.replies == Replies::Sse && (mcp.sse.ping || mcp.sse.resume_after.is_some());
        let comes_later = mcp.transport == Transport::HttpSse || (is_deferred && may_be_call);
        let is_on_mcp = on.endpoint == Some(Endpoint::Mcp) || on.rpc.is_some() || on.tool.is_some();
        (patch.edits_json() && fault.reply.is_none() && is_on_mcp && comes_later)
            .then_some("the patch cannot reach a message that follows on an open stream")
    }
}

/// The keys of bare patterns that mean nothing.
pub(crate) fn unknown_keys(source: &Source) -> Vec<FileError> {
    let Ok(root) = source.parse::<toml::Table>().map(Value::Table) else {
        return Vec::new();
    };
    let schema = schemars::schema_for!(Pattern);
    let known = schema.get("properties").and_then(|keys| keys.as_object());
    let known = || known.into_iter().flatten().map(|(key, _)| key.as_str());
    let mut warnings = Vec::new();
    for (path, pattern) in BARE_PATTERNS.iter().flat_map(|place| select(&root, place)) {
        for (key, _) in children(pattern) {
            if warnings.len() < MAX_WARNINGS && !known().any(|known| known == key) {
                let problem = format!("unknown key `{}` is ignored", key.escape_debug());
                let hint = did_you_mean(&key, known());
                warnings.push(source.error(&format!("{path}.{key}"), problem, hint));
            }
        }
    }
    warnings
}

/// The values at a place, each with its dotted path.
fn select<'a>(root: &'a Value, place: &str) -> Vec<(String, &'a Value)> {
    let mut found = vec![(Vec::new(), root)];
    for wanted in place.split('.') {
        let descend = |(path, value): (Vec<String>, &'a Value)| {
            let chosen = children(value).into_iter();
            chosen
                .filter(move |(key, _)| wanted == "*" || key == wanted)
                .map(move |(key, child)| ([&path[..], &[key]].concat(), child))
        };
        found = found.into_iter().flat_map(descend).collect();
    }
    let dotted = found.into_iter();
    dotted
        .map(|(path, value)| (path.join("."), value))
        .collect()
}

fn children(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Table(table) => table.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => (0..)
            .map(|index: u32| index.to_string())
            .zip(items)
            .collect(),
        _ => Vec::new(),
    }
}

fn is_date(text: &str) -> bool {
    let date = text.parse::<toml::value::Datetime>();
    date.is_ok_and(|date| date.time.is_none())
}

#[cfg(test)]
mod tests {
    use crate::Catalogue;

    #[test]
    fn no_built_in_scenario_says_anything_in_vain() {
        for entry in Catalogue::built_in().entries() {
            assert_eq!(entry.load().unwrap().warnings(), []);
        }
    }
}
