//! Masks known secrets in text: whole, encoded or cut short.

use std::collections::HashSet;

use base64::prelude::*;

use crate::encoding::{form_encode, hex};

pub const MASK: &str = "[redacted]";
/// A run of this many bytes of a secret is masked, so that a truncated echo is caught too.
const WINDOW: usize = 12;
/// Masking anything shorter would garble ordinary text.
const SHORTEST: usize = 6;

pub struct Redactor {
    secrets: HashSet<String>,
    windows: HashSet<[u8; WINDOW]>,
    /// Whether any window starts with a given two bytes. With it, most text needs no hashing.
    openings: Vec<bool>,
}

impl Default for Redactor {
    fn default() -> Self {
        Self {
            secrets: HashSet::new(),
            windows: HashSet::new(),
            openings: vec![false; 1 << 16],
        }
    }
}

fn opening(bytes: &[u8]) -> usize {
    (bytes[0] as usize) << 8 | bytes[1] as usize
}

impl Redactor {
    pub fn learn(&mut self, secret: &str) {
        if secret.len() < SHORTEST || !self.secrets.insert(secret.to_owned()) {
            return;
        }
        let bytes = secret.as_bytes();
        let mut forms = vec![secret.to_owned(), form_encode(secret), hex(bytes)];
        for offset in 0..3 {
            forms.push(BASE64_STANDARD_NO_PAD.encode(&bytes[offset..]));
            forms.push(BASE64_URL_SAFE_NO_PAD.encode(&bytes[offset..]));
        }
        forms.dedup();
        for window in forms
            .iter()
            .flat_map(|form| form.as_bytes().array_windows())
        {
            self.openings[opening(window)] = true;
            self.windows.insert(*window);
        }
    }

    pub fn redact(&self, text: &str) -> String {
        let mut clean = Vec::with_capacity(text.len());
        let bytes = text.as_bytes();
        let mut copied = 0;
        for (at, window) in bytes.array_windows::<WINDOW>().enumerate() {
            if self.openings[opening(window)] && self.windows.contains(window) {
                if at >= copied {
                    clean.extend_from_slice(&bytes[copied..at]);
                    clean.extend_from_slice(MASK.as_bytes());
                }
                copied = at + WINDOW;
            }
        }
        clean.extend_from_slice(&bytes[copied..]);
        let short = self.secrets.iter().filter(|secret| secret.len() < WINDOW);
        short.fold(String::from_utf8_lossy(&clean).into(), |text, secret| {
            text.replace(secret, MASK)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TOKEN: &str = "Zq3+vN8/kT1xW5yB7mC9dF2gH4jL6pR0sU3aE8iO";

    fn redacted(text: &str) -> String {
        let mut redactor = Redactor::default();
        redactor.learn(TOKEN);
        redactor.learn("hunter2");
        redactor.redact(text)
    }

    #[test]
    fn masks_whole_encoded_and_truncated_secrets() {
        let hex = hex(TOKEN.as_bytes());
        for form in [TOKEN, &form_encode(TOKEN), &hex, &TOKEN[3..19], "hunter2"] {
            assert_eq!(redacted(&format!("é {form} é")), "é [redacted] é");
        }
        let header = BASE64_STANDARD.encode(format!("Bearer {TOKEN}"));
        assert!(!redacted(&header).contains(&header[16..32]));
    }

    #[test]
    fn leaves_other_text_alone() {
        let text = "a token that starts with Zq3+vN8 was refused – twice";
        assert_eq!(redacted(text), text);
    }

    proptest! {
        #[test]
        fn any_long_piece_is_masked_and_its_surroundings_are_kept(
            before in "[ é\n!]*",
            after in "[ é\n!]*",
            start in 0..TOKEN.len() - WINDOW,
            len in WINDOW..TOKEN.len(),
        ) {
            let piece = &TOKEN[start..TOKEN.len().min(start + len)];
            let text = format!("{before}{piece}{after}");
            prop_assert_eq!(redacted(&text), format!("{before}{MASK}{after}"));
        }
    }
}
