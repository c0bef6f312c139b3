//! The ledger, made searchable. It is the only way for text made at run time to become [`Redacted`].

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use authstage_leak_scan::{Encoding, Hit, Masks, Needle, Redacted, Scanner};
use authstage_scenarios::model::Scenario;
use authstage_wire::{Ledger, Secret, SecretId, SecretKind};
use serde::{Deserialize, Serialize};

/// One secret, found somewhere.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    pub secret: SecretId,
    pub encoding: Encoding,
    pub range: Range<u64>,
}

/// The secrets that a stage knew at one moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "SecretList", into = "SecretList")]
pub struct Secrets {
    /// One for each needle; none for a needle that is only redacted.
    ids: Vec<Option<SecretId>>,
    known: HashSet<SecretId>,
    /// How many the ledger had taken in at the last [`catch_up`](Self::catch_up).
    entered: u64,
    scanner: Scanner,
    /// The user's own secrets, which are redacted and are never a sighting.
    of_user: Masks,
    /// The credentials from elsewhere that the scanner hides.
    foreign: BTreeSet<Arc<str>>,
}

/// [`Secrets`] as a record stores them. The user's own secrets are left out.
#[derive(Serialize, Deserialize)]
struct SecretList {
    of_stage: Vec<Secret>,
    only_redacted: Vec<Needle>,
    foreign: BTreeSet<Arc<str>>,
}

impl From<Secrets> for SecretList {
    fn from(secrets: Secrets) -> Self {
        let (mut of_stage, mut only_redacted) = (Vec::new(), Vec::new());
        for (id, needle) in secrets.ids.iter().zip(secrets.scanner.needles().to_vec()) {
            match *id {
                Some(id) => of_stage.push(Secret {
                    id,
                    value: needle.value,
                    confidential_from: needle.confidential_from,
                }),
                None => only_redacted.push(needle),
            }
        }
        Self {
            of_stage,
            only_redacted,
            foreign: secrets.foreign,
        }
    }
}

impl From<SecretList> for Secrets {
    fn from(list: SecretList) -> Self {
        let mut secrets = Self::new(list.of_stage, list.only_redacted);
        let foreign = secrets.scanner.unknown_credentials(&list.foreign);
        secrets.scanner.set_masks(vec![foreign]);
        secrets.foreign = list.foreign;
        secrets
    }
}

impl Secrets {
    pub fn of(ledger: &Ledger) -> Self {
        Self::among(ledger, ledger.secrets(), Vec::new())
    }

    /// The secrets that scenarios state, and that a user may therefore have put anywhere.
    pub fn stated_in<'a>(scenarios: impl IntoIterator<Item = &'a Scenario>) -> Self {
        let settings = scenarios.into_iter().flat_map(|scenario| {
            let of_control = scenario.control.iter().map(|control| &control.auth);
            of_control.chain([&scenario.auth])
        });
        let stated: BTreeSet<_> =
            (settings.filter_map(|it| it.pre_registered.as_ref()?.secret.as_ref())).collect();
        let mask = |secret: &String| Needle::new(SecretKind::ClientSecret.to_string(), secret);
        Self::new(Vec::new(), stated.into_iter().map(mask).collect())
    }

    /// Also redacts the user's own secrets.
    #[must_use]
    pub fn hiding(mut self, of_user: Masks) -> Self {
        self.scanner.set_masks(vec![of_user.clone()]);
        Self { of_user, ..self }
    }

    /// The secrets of one stage. Those that `self` knows are still redacted, but are no leak there.
    pub fn with_ledger(&self, ledger: &Ledger) -> Self {
        let mut secrets = Self::new(ledger.secrets(), self.scanner.needles().to_vec());
        secrets.of_user = self.of_user.clone();
        secrets.renew_masks(ledger);
        secrets
    }

    /// Some `chosen` secrets of a ledger. Also redacts `others`, which never count as sightings.
    pub(crate) fn among(ledger: &Ledger, chosen: Vec<Secret>, others: Vec<Needle>) -> Self {
        let mut secrets = Self::new(chosen, others);
        secrets.renew_masks(ledger);
        secrets
    }

    fn new(of_stage: Vec<Secret>, others: Vec<Needle>) -> Self {
        let mut secrets = Self {
            ids: Vec::new(),
            known: HashSet::new(),
            entered: 0,
            scanner: Scanner::default(),
            of_user: Masks::default(),
            foreign: BTreeSet::new(),
        };
        secrets.add(of_stage, others);
        secrets
    }

    /// Takes in what the ledger has gained, at a cost that depends only on that.
    pub fn catch_up(&mut self, ledger: &Ledger) {
        let (mut gained, entered) = ledger.entered_after(self.entered);
        if entered == self.entered && ledger.foreign_credentials() == self.foreign {
            return;
        }
        if entered != self.entered && ledger.dropped() > 0 {
            // What a full ledger has dropped must not pile up here.
            let each = self.ids.iter().zip(self.scanner.needles());
            let others = each.filter(|(id, _)| id.is_none());
            let others = others.map(|(_, needle)| needle.clone()).collect();
            *self = Self::new(ledger.secrets(), others).hiding(self.of_user.clone());
        }
        gained.retain(|secret| !self.known.contains(&secret.id));
        self.add(gained, Vec::new());
        self.entered = entered;
        self.renew_masks(ledger);
    }

    fn renew_masks(&mut self, ledger: &Ledger) {
        self.foreign = ledger.foreign_credentials();
        let foreign = self.scanner.unknown_credentials(&self.foreign);
        let masks = vec![self.of_user.clone(), ledger.user_secrets(), foreign];
        self.scanner.set_masks(masks);
    }

    fn add(&mut self, secrets: Vec<Secret>, others: Vec<Needle>) {
        self.known.extend(secrets.iter().map(|secret| secret.id));
        self.ids.extend(secrets.iter().map(|it| Some(it.id)));
        self.ids.extend(others.iter().map(|_| None));
        let needle = |secret: Secret| Needle {
            label: secret.id.to_string(),
            value: secret.value,
            confidential_from: secret.confidential_from,
        };
        (self.scanner).add(secrets.into_iter().map(needle).chain(others).collect());
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn scanner(&self) -> &Scanner {
        &self.scanner
    }

    pub fn find(&self, bytes: impl AsRef<[u8]>) -> Vec<Sighting> {
        self.sightings(self.scanner.scan_bytes(bytes.as_ref()))
    }

    pub fn scan(&self, input: impl Read) -> io::Result<Vec<Sighting>> {
        Ok(self.sightings(self.scanner.scan(input)?))
    }

    pub fn redact(&self, text: impl AsRef<[u8]>) -> Redacted {
        self.scanner.redact(text)
    }

    /// Redacts the first `bytes` of a text.
    pub fn start_of(&self, text: &str, bytes: usize) -> Redacted {
        self.scanner.excerpt(text.as_bytes(), 0..bytes)
    }

    /// The hits of [`scanner`](Self::scanner) that are secrets of the stage.
    pub fn sightings(&self, hits: Vec<Hit>) -> Vec<Sighting> {
        hits.into_iter()
            .filter_map(|hit| {
                Some(Sighting {
                    secret: (*self.ids.get(hit.needle)?)?,
                    encoding: hit.encoding,
                    range: hit.range,
                })
            })
            .collect()
    }
}

/// Whether redacted text has a label such as `‹code#1›`, and not only those of the user's secrets.
pub(crate) fn names_secret_of_stage(text: &str) -> bool {
    let mut labels = (text.split('‹').skip(1)).filter_map(|rest| Some(rest.split_once('›')?.0));
    labels.any(|label| label.contains('#') || label == SecretKind::HeaderSecret.to_string())
}
