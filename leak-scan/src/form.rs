//! A secret, and the byte strings that give it away.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::Encoding;
use crate::classify::is_token_byte;

/// This many consecutive characters of a random secret are a leak.
const FRAGMENT: usize = 16;
/// Anything shorter turns up in innocent text, so it is not searched for.
const SHORTEST_SECRET: usize = 10;
/// A mask accuses nobody, so it may be shorter: this long as it is,
const SHORTEST_MASK: usize = 4;
/// and this long in an encoding, where no word boundary sets it apart from chance.
const SHORTEST_ENCODED_MASK: usize = 6;
/// Longer secrets are matched whole, which keeps the index small.
const LONGEST_FRAGMENTED: usize = 4096;

/// One secret to look for.
///
/// A random secret is found by any 16 consecutive characters. One made of words or repeats
/// is found only whole, and one shorter than 10 bytes never.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Needle {
    /// What to show in its place, such as `refresh-token#2`.
    pub label: String,
    /// The whole value, as it travels.
    pub value: String,
    /// Only `value[confidential_from..]` is secret. What precedes it is redacted along with it.
    pub confidential_from: usize,
}

impl Needle {
    /// A secret that is confidential from its first byte.
    pub fn new(label: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            value: value.into(),
            confidential_from: 0,
        }
    }
}

impl fmt::Debug for Needle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "‹{}›", self.label)
    }
}

/// What a needle is looked for in order to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Report,
    Hide,
}

/// One spelling of a needle.
#[derive(Clone)]
pub(crate) struct Form {
    pub needle: usize,
    pub encoding: Encoding,
    pub bytes: Vec<u8>,
    /// Where the confidential part starts in `bytes`.
    pub secret_from: usize,
    /// How many consecutive confidential bytes make a hit.
    pub shortest_hit: usize,
    /// The secret is guessable, so a match inside a longer word is chance.
    pub must_stand_alone: bool,
}

impl Form {
    pub fn secret_len(&self) -> usize {
        self.bytes.len().saturating_sub(self.secret_from)
    }
}

/// Every spelling of `needle` that decoding the input does not already undo.
pub(crate) fn forms_of(position: usize, needle: &Needle, purpose: Purpose) -> Vec<Form> {
    let Some((public, secret)) = needle
        .value
        .as_bytes()
        .split_at_checked(needle.confidential_from)
    else {
        return Vec::new();
    };
    let (shortest, random) = match purpose {
        Purpose::Report => (SHORTEST_SECRET, looks_random(secret)),
        Purpose::Hide => (
            SHORTEST_MASK,
            looks_random(secret) && !has_public_parts(secret),
        ),
    };
    if secret.len() < shortest {
        return Vec::new();
    }
    let mut forms = Forms {
        needle: position,
        purpose,
        random,
        list: Vec::new(),
    };
    forms.add_spellings(Encoding::Plain, public, secret);
    if !needle.value.bytes().all(is_token_byte) {
        // HTTP Basic credentials are form-encoded before they are base64-encoded.
        forms.add_spellings(
            Encoding::Percent,
            &form_encode(public),
            &form_encode(secret),
        );
        let spaces_as_plus = |byte: &u8| if *byte == b' ' { b'+' } else { *byte };
        let plussed: Vec<u8> = secret.iter().map(spaces_as_plus).collect();
        for secret in [secret, &plussed] {
            let public = token_bytes(public);
            let bytes = [&public[..], &token_bytes(secret)].concat();
            let lower_case = bytes.to_ascii_lowercase();
            forms.add(Encoding::Plain, bytes, public.len(), FRAGMENT);
            if purpose == Purpose::Hide {
                forms.add(Encoding::LowerCase, lower_case, public.len(), FRAGMENT);
            }
        }
    }
    if purpose == Purpose::Hide && !needle.value.is_ascii() {
        forms.add(
            Encoding::JsonEscaped,
            json_escape(&needle.value),
            0,
            FRAGMENT,
        );
    }
    forms.list
}

struct Forms {
    needle: usize,
    purpose: Purpose,
    random: bool,
    list: Vec<Form>,
}

impl Forms {
    fn add_spellings(&mut self, encoding: Encoding, public: &[u8], secret: &[u8]) {
        let value = [public, secret].concat();
        let from = public.len();
        for digits in [b"0123456789abcdef", b"0123456789ABCDEF"] {
            let pair = |byte: &u8| [byte >> 4, byte & 15].map(|half| digits[usize::from(half)]);
            let hex = value.iter().flat_map(pair).collect();
            self.add(Encoding::Hex, hex, from * 2, FRAGMENT * 2);
        }
        let decimal = |bytes: &[u8]| {
            bytes
                .iter()
                .flat_map(|byte| byte.to_string().into_bytes())
                .collect::<Vec<u8>>()
        };
        self.add(
            Encoding::Decimal,
            decimal(&value),
            decimal(public).len(),
            FRAGMENT * 3,
        );
        for shift in 0..3 {
            // The characters at either end also depend on the neighbouring bytes.
            let first = (shift * 8usize).div_ceil(6);
            let last = (shift + value.len()) * 8 / 6;
            let secret_from = ((shift + from) * 8).div_ceil(6) - first;
            let shortest_hit = FRAGMENT * 8 / 6 - 1;
            let encoded = STANDARD_NO_PAD.encode([&[0; 2][..shift], &value].concat());
            let standard = &encoded[first..last];
            let url_safe = standard.replace('+', "-").replace('/', "_");
            self.add(Encoding::Base64, standard.into(), secret_from, shortest_hit);
            self.add(Encoding::Base64, url_safe.into(), secret_from, shortest_hit);
        }
        let lower_case = value.to_ascii_lowercase();
        self.add(encoding, value, from, FRAGMENT);
        if self.random || self.purpose == Purpose::Hide {
            self.add(Encoding::LowerCase, lower_case, from, FRAGMENT);
        }
    }

    fn add(&mut self, encoding: Encoding, bytes: Vec<u8>, secret_from: usize, fragment: usize) {
        let secret_len = bytes.len().saturating_sub(secret_from);
        let is_text = matches!(encoding, Encoding::Plain | Encoding::LowerCase);
        let (shortest, must_stand_alone) = match self.purpose {
            Purpose::Report => (SHORTEST_SECRET, !self.random && encoding == Encoding::Plain),
            Purpose::Hide if is_text => (SHORTEST_MASK, could_be_in_a_word(&bytes)),
            Purpose::Hide => (SHORTEST_ENCODED_MASK, false),
        };
        if secret_len < shortest || self.list.iter().any(|form| form.bytes == bytes) {
            return;
        }
        self.list.push(Form {
            needle: self.needle,
            encoding,
            bytes,
            secret_from,
            shortest_hit: if self.random {
                fragment.min(secret_len)
            } else {
                secret_len
            },
            must_stand_alone,
        });
    }
}

/// Random text keeps switching between digits and the two cases, and never repeats itself.
fn looks_random(secret: &[u8]) -> bool {
    if !(FRAGMENT..=LONGEST_FRAGMENTED).contains(&secret.len()) {
        return false;
    }
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let switches = secret
        .windows(2)
        .filter(|pair| class(pair[0]) != class(pair[1]));
    let mut runs: Vec<&[u8]> = secret.windows(FRAGMENT / 2).collect();
    runs.sort_unstable();
    switches.count() * 8 >= secret.len() && runs.windows(2).all(|pair| pair[0] != pair[1])
}

/// A URL, a header with its scheme or a JSON document has stretches that innocent text has too.
fn has_public_parts(value: &[u8]) -> bool {
    value
        .iter()
        .any(|byte| byte.is_ascii_whitespace() || b"\":".contains(byte))
}

/// Whether chance could make these bytes a part of a longer word or number.
fn could_be_in_a_word(bytes: &[u8]) -> bool {
    let is_of_one_kind =
        bytes.iter().all(u8::is_ascii_alphabetic) || bytes.iter().all(u8::is_ascii_digit);
    bytes.len() < SHORTEST_ENCODED_MASK || (bytes.len() < SHORTEST_SECRET && is_of_one_kind)
}

/// As JSON in ASCII spells it. Decoding the input drops all but the characters of a token.
fn json_escape(text: &str) -> Vec<u8> {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => vec![byte],
        _ => format!("\\u{unit:04x}").into_bytes(),
    };
    text.encode_utf16().flat_map(escape).collect()
}

fn token_bytes(bytes: &[u8]) -> Vec<u8> {
    bytes
        .iter()
        .copied()
        .filter(|byte| is_token_byte(*byte))
        .collect()
}

fn form_encode(bytes: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    for &byte in bytes {
        match byte {
            b' ' => encoded.push(b'+'),
            b'-' | b'.' | b'_' | b'*' => encoded.push(byte),
            _ if byte.is_ascii_alphanumeric() => encoded.push(byte),
            _ => encoded.extend(format!("%{byte:02X}").bytes()),
        }
    }
    encoded
}
