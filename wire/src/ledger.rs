//! Every secret that a stage has handed out or been shown.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use authstage_leak_scan::Masks;
use parking_lot::Mutex;
use rand::distr::{Alphanumeric, SampleString};

use crate::{Secret, SecretId, SecretKind, Table};

/// How many secrets of one kind are kept. A flood of one kind cannot push out another.
pub const SECRETS_PER_KIND: usize = 10_000;

const RANDOM_CHARACTERS: usize = 43;

/// A shorter verifier would be found in innocent text, and a longer one is not a verifier.
const VERIFIER_LENGTHS: std::ops::RangeInclusive<usize> = 16..=512;

/// How many credentials from elsewhere are remembered. A client may make one up for each request.
const MAX_FOREIGN: usize = 64;

/// Letters and digits from a generator that the operating system seeds, never the run's seed.
pub fn random_text(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length)
}

/// The secrets of one stage. Clones share one ledger.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<Book>>);

struct Book {
    ids: HashMap<Arc<str>, SecretId>,
    kinds: BTreeMap<SecretKind, Column>,
    plain_challenges: Table<String, ()>,
    /// The credentials that requests held and the stage never issued, the last seen at the back.
    foreign: VecDeque<Arc<str>>,
    user_secrets: Masks,
}

impl Default for Book {
    fn default() -> Self {
        Self {
            ids: HashMap::new(),
            kinds: BTreeMap::new(),
            plain_challenges: Table::new(1000),
            foreign: VecDeque::new(),
            user_secrets: Masks::default(),
        }
    }
}

/// The secrets of one kind, in the order of their numbers.
#[derive(Default)]
struct Column {
    values: VecDeque<(Arc<str>, usize)>,
    dropped: u32,
}

impl Ledger {
    /// Makes and enters a new secret.
    pub fn mint(&self, kind: SecretKind) -> Secret {
        self.mint_after(kind, "")
    }

    /// Makes and enters a new secret that starts with a prefix, which is not confidential.
    pub fn mint_after(&self, kind: SecretKind, prefix: &str) -> Secret {
        let mut value = random_text(RANDOM_CHARACTERS);
        value.insert_str(0, prefix);
        self.add(kind, value, prefix.len())
    }

    /// The stage's one [`SecretKind::HeaderSecret`], which is made when it is first asked for.
    pub fn header_secret(&self) -> Secret {
        let (kind, book) = (SecretKind::HeaderSecret, &mut *self.0.lock());
        let made = (book.kinds.get(&kind)).and_then(|column| column.secret(kind, 0));
        made.unwrap_or_else(|| {
            let value = random_text(RANDOM_CHARACTERS);
            Secret {
                id: book.enter(kind, &value, 0),
                value,
                confidential_from: 0,
            }
        })
    }

    /// Enters a JWT, of which only the signature is confidential.
    pub fn add_jwt(&self, kind: SecretKind, jwt: String) -> Secret {
        let signature = jwt.rfind('.').map_or(0, |dot| dot + 1);
        self.add(kind, jwt, signature)
    }

    /// Enters a secret that was made elsewhere. One that is already there keeps its id.
    pub fn add(&self, kind: SecretKind, value: String, confidential_from: usize) -> Secret {
        let id = self.0.lock().enter(kind, &value, confidential_from);
        Secret {
            id,
            value,
            confidential_from,
        }
    }

    /// Notes a `plain` PKCE challenge: it is public, so the verifier that equals it cannot leak.
    pub(crate) fn saw_plain_challenge(&self, challenge: &str) {
        if VERIFIER_LENGTHS.contains(&challenge.len()) {
            self.0.lock().plain_challenges.insert(challenge.into(), ());
        }
    }

    pub(crate) fn saw_verifier(&self, verifier: &str) {
        let mut book = self.0.lock();
        if VERIFIER_LENGTHS.contains(&verifier.len())
            && book.plain_challenges.get(verifier).is_none()
        {
            book.enter(SecretKind::Verifier, verifier, 0);
        }
    }

    /// Notes a credential of a request. One that could be an ordinary word is left out, since it
    /// would be redacted wherever that word occurs.
    pub(crate) fn saw_credential(&self, value: &str) {
        let is_in_word = |next: char| next.is_ascii_lowercase() || "-_ ".contains(next);
        let is_ordinary = match value.len() {
            ..6 => true,
            6..16 => value.chars().skip(1).all(is_in_word),
            _ => false,
        };
        let mut book = self.0.lock();
        if is_ordinary || book.ids.contains_key(value) {
            return;
        }
        book.foreign.retain(|known| **known != *value);
        if book.foreign.len() == MAX_FOREIGN {
            book.foreign.pop_front();
        }
        book.foreign.push_back(value.into());
    }

    /// The latest credentials in requests that the stage did not issue. They may be real ones, so
    /// reports hide them, but they are no leak.
    pub fn foreign_credentials(&self) -> BTreeSet<Arc<str>> {
        self.0.lock().foreign.iter().cloned().collect()
    }

    /// Has every report of the stage hide the user's own secrets.
    pub fn set_user_secrets(&self, masks: Masks) {
        self.0.lock().user_secrets = masks;
    }

    /// What [`set_user_secrets`](Self::set_user_secrets) was given.
    pub fn user_secrets(&self) -> Masks {
        self.0.lock().user_secrets.clone()
    }

    /// The secret that has exactly this value.
    pub fn find(&self, value: &str) -> Option<SecretId> {
        self.0.lock().ids.get(value).copied()
    }

    /// The value of a secret, unless it has been dropped.
    pub fn value(&self, id: SecretId) -> Option<String> {
        self.get(id).map(|secret| secret.value)
    }

    /// A secret, unless it has been dropped.
    pub fn get(&self, id: SecretId) -> Option<Secret> {
        let book = self.0.lock();
        let column = book.kinds.get(&id.kind)?;
        let index = id.number.checked_sub(column.dropped)?.checked_sub(1)?;
        column.secret(id.kind, index as usize)
    }

    /// Every secret that is still kept, by kind and then by number.
    pub fn secrets(&self) -> Vec<Secret> {
        self.newest(SECRETS_PER_KIND)
    }

    /// The last `per_kind` secrets of each kind, in the same order.
    pub fn newest(&self, per_kind: usize) -> Vec<Secret> {
        self.0.lock().newest(per_kind)
    }

    /// At least those that came after [`entered`](Self::entered) was `count`, and what it is now.
    pub fn entered_after(&self, count: u64) -> (Vec<Secret>, u64) {
        let book = self.0.lock();
        let entered = book.entered();
        (book.newest(entered.saturating_sub(count) as usize), entered)
    }

    /// How many secrets were ever entered. It changes whenever [`secrets`](Self::secrets) does.
    pub fn entered(&self) -> u64 {
        self.0.lock().entered()
    }

    /// How many old secrets were dropped to stay within [`SECRETS_PER_KIND`].
    pub fn dropped(&self) -> u64 {
        self.0.lock().dropped()
    }
}

impl Column {
    fn secret(&self, kind: SecretKind, index: usize) -> Option<Secret> {
        let (value, confidential_from) = self.values.get(index)?;
        let number = self.dropped + index as u32 + 1;
        Some(Secret {
            id: SecretId { kind, number },
            value: value.to_string(),
            confidential_from: *confidential_from,
        })
    }
}

impl Book {
    fn enter(&mut self, kind: SecretKind, value: &str, confidential_from: usize) -> SecretId {
        if let Some(&known) = self.ids.get(value) {
            return known;
        }
        let value = Arc::<str>::from(value);
        let column = self.kinds.entry(kind).or_default();
        if column.values.len() == SECRETS_PER_KIND
            && let Some((oldest, _)) = column.values.pop_front()
        {
            self.ids.remove(&oldest);
            column.dropped += 1;
        }
        column.values.push_back((value.clone(), confidential_from));
        let number = column.dropped + column.values.len() as u32;
        let id = SecretId { kind, number };
        self.ids.insert(value, id);
        id
    }

    fn newest(&self, per_kind: usize) -> Vec<Secret> {
        let mut secrets = Vec::new();
        for (&kind, column) in &self.kinds {
            let kept = column.values.len();
            let indices = kept.saturating_sub(per_kind)..kept;
            secrets.extend(indices.filter_map(|index| column.secret(kind, index)));
        }
        secrets
    }

    fn entered(&self) -> u64 {
        self.ids.len() as u64 + self.dropped()
    }

    fn dropped(&self) -> u64 {
        let columns = self.kinds.values();
        columns.map(|column| u64::from(column.dropped)).sum()
    }
}
