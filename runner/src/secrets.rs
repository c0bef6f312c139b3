//! The ledger, made searchable.

use std::io::{self, Read};
use std::ops::Range;

use authstage_leak_scan::{Encoding, Hit, Needle, Redacted, Scanner};
use authstage_wire::{Secret, SecretId};

/// One secret, found somewhere.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sighting {
    pub secret: SecretId,
    pub encoding: Encoding,
    pub range: Range<u64>,
}

/// The secrets that a stage knew at one moment.
#[derive(Default)]
pub struct Secrets {
    ids: Vec<SecretId>,
    scanner: Scanner,
}

impl Secrets {
    pub fn new(ledger: Vec<Secret>) -> Self {
        Self::masking(ledger, Vec::new())
    }

    /// Also redacts `masks`, which never count as sightings.
    pub fn masking(ledger: Vec<Secret>, masks: Vec<Needle>) -> Self {
        let ids = ledger.iter().map(|secret| secret.id).collect();
        let needle = |secret: Secret| Needle {
            label: secret.id.to_string(),
            value: secret.value,
            confidential_from: secret.confidential_from,
        };
        Self {
            ids,
            scanner: Scanner::new(ledger.into_iter().map(needle).chain(masks).collect()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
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

    fn sightings(&self, hits: Vec<Hit>) -> Vec<Sighting> {
        hits.into_iter()
            .filter(|hit| hit.needle < self.ids.len())
            .map(|hit| Sighting {
                secret: self.ids[hit.needle],
                encoding: hit.encoding,
                range: hit.range,
            })
            .collect()
    }
}

/// Makes text printable that was written before any secret existed.
pub fn plain(text: impl AsRef<[u8]>) -> Redacted {
    Scanner::default().redact(text)
}
