//! Brings what earlier releases stored up to date as it is read.
//!
//! They had no fingerprints, so the facts are taken from the sentences that they wrote. No other
//! code needs to know those sentences.

use serde::{Deserialize, Deserializer};

use crate::point::is_judged_everywhere;
use crate::{Fingerprint, KnownFailure, Redacted, RunResult, own_text, place_pattern};

const SEEN_IN: &str = " (seen in ";
const ECHOED: &str = ", copied from the server's reply";
const SEALED_STORE: &str = "the client reads its login back from ";

/// The words that began the message of a `client/` rule, if they were a kind of step.
const STEP_KINDS: [&str; 4] = ["login", "call", "logout", "status"];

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
    match leak_in(&message).filter(|_| rule.starts_with("leak/")) {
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

pub(crate) fn result(run: &mut RunResult) {
    for scenario in &mut run.scenarios {
        for step in scenario
            .steps
            .iter_mut()
            .filter(|step| step.kind.is_empty())
        {
            step.kind = own_text(step.title.split(' ').next().unwrap_or_default());
        }
        let findings = scenario.findings.iter_mut();
        for finding in findings.filter(|finding| finding.fingerprint.is_empty()) {
            if finding.rule.starts_with("leak/") {
                finding.fingerprint = leak_in(&finding.message).unwrap_or_default();
            } else if finding.rule.starts_with("client/") {
                let step = finding.step.and_then(|index| scenario.steps.get(index));
                finding.fingerprint.step = step.map(|step| step.kind.clone());
            }
        }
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
    let without_mode = [
        ", whose mode ",
        ", which others could ",
        ", which had mode ",
    ]
    .into_iter()
    .find_map(|words| place.split_once(words));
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
