//! Makes a finding of a draft, with every word of it redacted.

use authstage_report::{Finding, Fingerprint, is_client_rule, is_judged_everywhere};
use authstage_scenarios::model::{Harm, Level, Rule};

use crate::draft::Draft;
use crate::evidence::Evidence;
use crate::races::had_race;
use crate::rules::Everywhere;

/// A finding's text may quote a client at any length.
pub const MAX_TEXT_BYTES: usize = 600;

pub fn finding(draft: &Draft, rule: &Rule, level: Level, evidence: &Evidence<'_>) -> Finding {
    let (violation, secrets) = (&draft.violation, &evidence.run.secrets);
    let shorten = |text: &str| secrets.start_of(text, MAX_TEXT_BYTES);
    let expected = violation.expected.as_ref().map_or_else(
        || rule.summary.clone(),
        |exactly| format!("{} ({exactly})", rule.summary.trim_end_matches('.')),
    );
    let hint = Some(draft.advice.unwrap_or(&rule.hint)).filter(|hint| !hint.is_empty());
    let labels = violation.leak.iter().flat_map(|leak| &leak.labels);
    let id = secrets.redact(draft.rule.as_str());
    let mut finding = Finding::new(id, level, rule.basis, shorten(&violation.message));
    finding.clause = rule.clause.as_ref().map(|clause| secrets.redact(clause));
    finding.expected = Some(shorten(&expected));
    finding.actual = violation.actual.as_deref().map(shorten);
    finding.hint = hint.map(|hint| secrets.redact(hint));
    finding.step = violation.step;
    finding.request = violation.request.map(|id| id.0);
    finding.leaked = labels.map(|label| secrets.redact(label)).collect();
    finding.fingerprint = fingerprint(draft, rule, evidence);
    finding.harm = harm(draft, rule);
    finding.is_symptom = rule.symptom && !draft.names_bug;
    finding.is_incidental = draft.is_added() || is_judged_everywhere(draft.rule.as_str());
    finding.signature = match draft.rule == Everywhere::FileLeak.into() {
        // Each file is written by code of its own.
        true => finding.fingerprint.place.clone(),
        false => draft.signature.as_deref().map(shorten),
    };
    finding.rests_on_timing = draft.rests_on_timing;
    finding.may_be_load = draft.may_be_load;
    finding
}

/// A secret that the server echoed, and that the client shows to its own user, harms that user little.
fn harm(draft: &Draft, rule: &Rule) -> Harm {
    let on_screen = [
        Everywhere::StdoutLeak,
        Everywhere::StderrLeak,
        Everywhere::TerminalLeak,
    ];
    let is_echo = draft
        .violation
        .leak
        .as_ref()
        .is_some_and(|leak| leak.echoed);
    match is_echo && on_screen.map(Everywhere::id).contains(&draft.rule.as_str()) {
        true => Harm::Other,
        false => rule.harm,
    }
}

fn fingerprint(draft: &Draft, rule: &Rule, evidence: &Evidence<'_>) -> Fingerprint {
    let redact = |text: String| evidence.run.secrets.redact(text);
    let leak = draft.violation.leak.as_ref();
    let kinds = leak.into_iter().flat_map(|leak| &leak.kinds);
    let kinds = kinds.chain(&draft.violation.tokens_left);
    let step = evidence.step(draft.violation.step);
    let step = step.filter(|_| is_client_rule(draft.rule.as_str()));
    let race = rule.race.clone().filter(|_| had_race(evidence));
    let mut fingerprint = Fingerprint::default();
    fingerprint.secrets = kinds.map(|kind| redact(kind.to_string())).collect();
    fingerprint.place = leak.map(|leak| leak.place.clone());
    fingerprint.echoed = leak.is_some_and(|leak| leak.echoed);
    fingerprint.step = step.map(|step| redact(step.kind().to_string()));
    let shorten = |text: &str| evidence.run.secrets.start_of(text, MAX_TEXT_BYTES);
    fingerprint.mistake = draft.mistake.as_deref().map(shorten);
    fingerprint.race = race.map(redact);
    fingerprint
}
