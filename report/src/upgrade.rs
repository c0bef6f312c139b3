//! Brings the results and baselines that earlier releases stored up to date as they are read.
//!
//! Those releases had no fields for some facts, which are therefore taken from the sentences that
//! they wrote. No other code reads such a sentence.

use authstage_scenarios::model::built_in_rule;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::rule_group::{is_client_rule, is_judged_everywhere, is_leak_rule};
use crate::text::{Piece, pieces};
use crate::{
    Finding, Fingerprint, KnownFailure, Note, Redacted, RunResult, ScenarioResult, StepResult,
    link_to_cause, own_text, place_pattern,
};

const SEEN_IN: &str = " (seen in ";
const ECHOED: &str = ", copied from the server's reply";
const SEALED_STORE: &str = "the client reads its login back from ";
/// The words with which a leak's message went on from a file's name to its mode.
const MODES: [&str; 3] = [
    ", whose mode ",
    ", which others could ",
    ", which had mode ",
];

/// The words that began the message of a `client/` rule, if they were a kind of step.
const STEP_KINDS: [&str; 4] = ["login", "call", "logout", "status"];

/// The notes of a stored run or scenario, as sentences.
#[derive(Deserialize)]
pub(crate) struct StoredNotes {
    #[serde(default)]
    notes: Vec<Redacted>,
    /// Only an earlier release left this out.
    typed_notes: Option<IgnoredAny>,
    #[serde(default)]
    scenarios: Vec<StoredNotes>,
}

/// Reads the entries of a baseline.
pub(crate) fn entries<'de, D: Deserializer<'de>>(file: D) -> Result<Vec<KnownFailure>, D::Error> {
    let mut entries = Vec::deserialize(file)?;
    entries.iter_mut().for_each(entry);
    Ok(entries)
}

/// Narrows an entry that was generated for a whole rule to what its reason describes.
fn entry(entry: &mut KnownFailure) {
    let rule = entry.rule.as_deref().unwrap_or_default();
    let is_whole_rule = entry.witness().is_none() && entry.place.is_none();
    let told = (entry.reason.strip_suffix(')')).and_then(|reason| reason.rsplit_once(SEEN_IN));
    let Some((message, scenario)) = told.filter(|_| is_whole_rule) else {
        return;
    };
    let (message, scenario) = (message.to_owned(), Some(scenario.to_owned()));
    match leak_in(&message).filter(|_| is_leak_rule(rule)) {
        Some(leak) => {
            entry.secret = leak.secrets.first().map(Redacted::to_string);
            entry.echoed = entry.secret.as_ref().map(|_| leak.echoed);
            entry.place = leak.place.as_ref().map(Redacted::to_string);
            entry.seen_in = scenario;
        }
        None if is_judged_everywhere(rule) => {
            let first_word = message.split(' ').next().unwrap_or_default();
            let kind = Some(first_word.trim_matches('`'));
            entry.step = (kind.filter(|kind| STEP_KINDS.contains(kind))).map(str::to_owned);
            entry.scenario = scenario;
        }
        // No release generated this one, so it is a person's entry for the whole rule.
        None => entry.seen_in = scenario,
    }
    if !message.trim().is_empty() {
        entry.reason = message;
    }
}

/// Fills in the fields that a stored run lacks.
pub(crate) fn run(run: &mut RunResult, stored: StoredNotes) {
    if stored.typed_notes.is_none() {
        run.notes = stored.notes.iter().map(note_in).collect();
    }
    for (result, stored) in run.scenarios.iter_mut().zip(stored.scenarios) {
        if stored.typed_notes.is_none() {
            scenario(result, &stored.notes);
        }
    }
}

fn scenario(scenario: &mut ScenarioResult, sentences: &[Redacted]) {
    scenario.file = file_in_rerun(scenario);
    for step in &mut scenario.steps {
        if step.kind.is_empty() {
            step.kind = own_text(step.title.split(' ').next().unwrap_or_default());
        }
    }
    for old in &mut scenario.findings {
        finding(old, &scenario.steps);
    }
    for sentence in sentences {
        match link_in(sentence) {
            Some((symptom, step, cause)) => {
                link_to_cause(&mut scenario.findings, symptom, step, &own_text(cause));
            }
            None => scenario.notes.push(note_in(sentence)),
        }
    }
    mark_incidental(scenario);
}

fn finding(finding: &mut Finding, steps: &[StepResult]) {
    let message = finding.message.as_str();
    if is_leak_rule(&finding.rule) {
        let labels = pieces(message).into_iter().filter_map(|piece| match piece {
            Piece::Label(label) => Some(own_text(label.trim_matches(['‹', '›']))),
            Piece::Text(_) => None,
        });
        finding.leaked = labels.collect();
        if finding.fingerprint.is_empty() {
            finding.fingerprint = leak_in(message).unwrap_or_default();
        }
    } else if is_client_rule(&finding.rule) && finding.fingerprint.is_empty() {
        let step = finding.step.and_then(|index| steps.get(index));
        finding.fingerprint.step = step.map(|step| step.kind.clone());
    }
    if let Some(rule) = built_in_rule(&finding.rule.as_str().into()) {
        (finding.harm, finding.is_symptom) = (rule.harm, rule.symptom);
    }
    let is_in_file = |place: &&Redacted| place.contains('/') && !place.contains(' ');
    let file = finding.fingerprint.place.as_ref().filter(is_in_file);
    finding.signature = file.filter(|_| !is_about_mode(finding)).cloned();
}

fn is_about_mode(finding: &Finding) -> bool {
    (finding.message.contains(SEALED_STORE))
        || MODES.iter().any(|words| finding.message.contains(words))
}

/// Earlier releases worked this out from the rule and the links each time that they needed it.
fn mark_incidental(scenario: &mut ScenarioResult) {
    let causes = Vec::from_iter(scenario.findings.iter().filter_map(|old| old.cause.clone()));
    for old in &mut scenario.findings {
        let is_provoked =
            scenario.suite == "leaks" && is_leak_rule(&old.rule) && !is_about_mode(old);
        old.is_incidental =
            causes.contains(&old.rule) || (is_judged_everywhere(&old.rule) && !is_provoked);
    }
}

/// Reads `scenario run SELECTOR …`. A selector that is not the scenario's name is its file.
fn file_in_rerun(scenario: &ScenarioResult) -> Option<Redacted> {
    let words = shlex::split(scenario.rerun.as_deref()?)?;
    let selector = own_text(words.get(2)?);
    (selector != scenario.name).then_some(selector)
}

fn note_in(sentence: &Redacted) -> Note {
    if let Some(how) = sentence.strip_prefix("adapted: ") {
        Note::Adapted { how: own_text(how) }
    } else if let Some(why) = sentence.strip_prefix("its point was not reached: ") {
        Note::NotReached { why: own_text(why) }
    } else if let Some((what, why)) = sentence.split_once(" was not checked: ") {
        let (what, why) = (own_text(what), own_text(why));
        Note::NotChecked { what, why }
    } else {
        sentence.clone().into()
    }
}

/// Reads `SYMPTOM in step N follows from CAUSE`, with or without the step.
fn link_in(sentence: &str) -> Option<(&str, Option<usize>, &str)> {
    match Vec::from_iter(sentence.split(' '))[..] {
        [symptom, "follows", "from", cause] => Some((symptom, None, cause)),
        [symptom, "in", "step", number, "follows", "from", cause] => {
            let index = number.parse::<usize>().ok()?.checked_sub(1)?;
            Some((symptom, Some(index), cause))
        }
        _ => None,
    }
}

/// Reads `‹access-token#1› appears in plain text in PLACE`, and the two other messages of a leak.
fn leak_in(message: &str) -> Option<Fingerprint> {
    let (message, echoed) = match message.strip_suffix(ECHOED) {
        Some(rest) => (rest, true),
        None => (message, false),
    };
    let (secret, place) = if let Some(place) = message.strip_prefix(SEALED_STORE) {
        (None, place)
    } else if message.starts_with("not scanned: ") {
        (None, message)
    } else {
        let (label, rest) = message.strip_prefix('‹')?.split_once("› appears ")?;
        // The encoding may itself begin with "in".
        let (_, place) = rest.split_once(" in ")?;
        (label.split('#').next(), place)
    };
    let without_mode = MODES.into_iter().find_map(|words| place.split_once(words));
    let place = without_mode.map_or(place, |(place, _)| place);
    Some(Fingerprint {
        secrets: secret.map(own_text).into_iter().collect(),
        place: Some(place_pattern(&own_text(place))),
        echoed,
        ..Fingerprint::default()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_leak_is_read_back_from_its_message(
            encoding in "in plain text|hex-encoded|in part",
            place in "~/[g-z]{1,3}( in [g-z]{1,3})?\\.log",
            mode in "(, whose mode is 0644)?",
            echoed in any::<bool>(),
        ) {
            prop_assume!(!place.contains("tmp"));
            let echo = if echoed { ECHOED } else { "" };
            let message = format!("‹code#12› appears {encoding} in {place}{mode}{echo}");
            let leak = leak_in(&message).unwrap();
            prop_assert_eq!(leak.secrets, [own_text("code")]);
            prop_assert_eq!((leak.place, leak.echoed), (Some(own_text(place)), echoed));
        }

        #[test]
        fn no_reason_widens_an_entry(reason in "(‹|›| appears | in |#|`|call| |x){0,8}") {
            let mut old = KnownFailure {
                rule: Some("leak/file".into()),
                reason: format!("{reason}{SEEN_IN}a/b)"),
                ..KnownFailure::default()
            };
            entry(&mut old);
            prop_assert!(old.scenario.is_some() || old.place.is_some());
            prop_assert_eq!(old.flaw(), None);
        }
    }
}
