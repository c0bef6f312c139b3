//! The ledger, made searchable. It is the only way for text made at run time to become [`Redacted`].

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Read};
use std::ops::Range;

use authstage_leak_scan::{Encoding, Hit, Needle, Redacted, Scanner};
use authstage_scenarios::model::Scenario;
use authstage_wire::{Ledger, Secret, SecretId, SecretKind};

/// One secret, found somewhere.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sighting {
    pub secret: SecretId,
    pub encoding: Encoding,
    pub range: Range<u64>,
}

/// The secrets that a stage knew at one moment.
#[derive(Debug, Clone)]
pub struct Secrets {
    /// One for each needle; none for a needle that is only redacted.
    ids: Vec<Option<SecretId>>,
    known: HashSet<SecretId>,
    /// How many the ledger had taken in at the last [`catch_up`](Self::catch_up).
    entered: u64,
    scanner: Scanner,
}

impl Secrets {
    pub fn of(ledger: &Ledger) -> Self {
        Self::masking(ledger.secrets(), Vec::new())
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
        Self::masking(Vec::new(), stated.into_iter().map(mask).collect())
    }

    /// The secrets of one stage. Those that `self` knows are still redacted, but are no leak there.
    pub fn with_ledger(&self, ledger: &Ledger) -> Self {
        Self::masking(ledger.secrets(), self.scanner.needles().to_vec())
    }

    /// Also redacts `masks`, which never count as sightings.
    pub(crate) fn masking(ledger: Vec<Secret>, masks: Vec<Needle>) -> Self {
        let mut secrets = Self {
            ids: Vec::new(),
            known: HashSet::new(),
            entered: 0,
            scanner: Scanner::default(),
        };
        secrets.add(ledger, masks);
        secrets
    }

    /// Takes in what the ledger has gained, at a cost that depends only on that.
    pub fn catch_up(&mut self, ledger: &Ledger) {
        let (mut gained, entered) = ledger.entered_after(self.entered);
        if entered == self.entered {
            return;
        }
        if ledger.dropped() > 0 {
            // What a full ledger has dropped must not pile up here.
            let each = self.ids.iter().zip(self.scanner.needles());
            let masks = each.filter(|(id, _)| id.is_none());
            *self = Self::masking(ledger.secrets(), masks.map(|(_, it)| it.clone()).collect());
        }
        gained.retain(|secret| !self.known.contains(&secret.id));
        self.add(gained, Vec::new());
        self.entered = entered;
    }

    fn add(&mut self, secrets: Vec<Secret>, masks: Vec<Needle>) {
        self.known.extend(secrets.iter().map(|secret| secret.id));
        self.ids.extend(secrets.iter().map(|it| Some(it.id)));
        self.ids.extend(masks.iter().map(|_| None));
        let needle = |secret: Secret| Needle {
            label: secret.id.to_string(),
            value: secret.value,
            confidential_from: secret.confidential_from,
        };
        (self.scanner).add(secrets.into_iter().map(needle).chain(masks).collect());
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
