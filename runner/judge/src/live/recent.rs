//! Finds the secrets that some traffic or text may hold, without indexing a full ledger.
//!
//! An index of every secret that a busy stage keeps takes a hundred megabytes. The newest of each
//! kind are enough to find in any encoding; older ones are looked up as whole words.

use std::collections::{BTreeMap, BTreeSet};

use authstage_leak_scan::{Needle, Redacted};
use authstage_wire::{Event, EventKind, Ledger, SecretId};

use crate::secrets::Secrets;

const NEWEST_PER_KIND: usize = 200;
/// No minted secret is shorter.
const SHORTEST_WORD: usize = 40;
const MAX_MASKS: usize = 2000;

/// The secrets to redact `text` with.
pub fn for_text(ledger: &Ledger, text: &[u8]) -> Secrets {
    gather(ledger, &[], &[], &[text])
}

/// Redacts one text.
pub fn redact(ledger: &Ledger, text: impl AsRef<[u8]>) -> Redacted {
    for_text(ledger, text.as_ref()).redact(text)
}

/// The secrets to redact and judge `events` with. Call it after reading them.
pub fn for_events(ledger: &Ledger, events: &[Event]) -> Secrets {
    let (mut named, mut received, mut sent) = (Vec::new(), Vec::new(), Vec::new());
    for event in events {
        match &event.kind {
            EventKind::Arrived(request) => {
                named.extend(&request.presented);
                received.extend([request.url.as_str().as_bytes(), &request.body[..]]);
                received.extend(request.headers.values().map(|value| value.as_bytes()));
            }
            EventKind::Replied { reply, .. } => {
                sent.push(&reply.body[..]);
                sent.extend(reply.headers.values().map(|value| value.as_bytes()));
            }
            EventKind::Streamed { chunk, .. } => sent.push(&chunk[..]),
            EventKind::BrowserOpened { url, .. } | EventKind::Callback { url, .. } => {
                sent.push(url.as_bytes());
            }
            _ => {}
        }
    }
    gather(ledger, &named, &received, &sent)
}

/// A long word of `sent` is masked if it may be a secret that the ledger has dropped. A trace masks
/// unknown credentials in what was `received` by itself.
fn gather(ledger: &Ledger, named: &[SecretId], received: &[&[u8]], sent: &[&[u8]]) -> Secrets {
    let newest = ledger.newest(NEWEST_PER_KIND);
    if ledger.entered() <= newest.len() as u64 {
        return Secrets::among(ledger, newest, Vec::new());
    }
    let mut secrets: BTreeMap<_, _> = newest.into_iter().map(|it| (it.id, it)).collect();
    let mut keep = |id: Option<SecretId>| {
        let found = id.and_then(|id| ledger.get(id));
        found
            .map(|secret| secrets.insert(secret.id, secret))
            .is_some()
    };
    let looked_up = words(received).map(|word| ledger.find(word));
    for id in named.iter().copied().map(Some).chain(looked_up) {
        keep(id);
    }
    let unknown: BTreeSet<_> = words(sent).filter(|it| !keep(ledger.find(it))).collect();
    let room = if ledger.dropped() > 0 { MAX_MASKS } else { 0 };
    let mask = |word| Needle::new("dropped-secret", word);
    let masks = unknown.into_iter().take(room).map(mask).collect();
    Secrets::among(ledger, secrets.into_values().collect(), masks)
}

fn words<'a>(texts: &[&'a [u8]]) -> impl Iterator<Item = &'a str> {
    let ends_word = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"-_.".contains(byte);
    (texts.iter().flat_map(move |text| text.split(ends_word)))
        .filter(|word| word.len() >= SHORTEST_WORD)
        .filter_map(|word| Some(str::from_utf8(word).ok()?.trim_end_matches('.')))
}

#[cfg(test)]
mod tests {
    use authstage_wire::{SECRETS_PER_KIND, SecretKind};

    use super::*;

    #[test]
    fn old_and_dropped_secrets_are_still_redacted() {
        let ledger = Ledger::default();
        let first = ledger.mint(SecretKind::AccessToken).value;
        let mint = |count| (0..count).for_each(|_| drop(ledger.mint(SecretKind::AccessToken)));
        mint(NEWEST_PER_KIND);
        assert_eq!(
            redact(&ledger, format!("is {first}.")),
            "is ‹access-token#1›."
        );
        mint(SECRETS_PER_KIND);
        assert_eq!(
            redact(&ledger, format!("is {first}")),
            "is ‹dropped-secret›"
        );
        assert!(for_text(&ledger, first.as_bytes()).find(&first).is_empty());
    }
}
