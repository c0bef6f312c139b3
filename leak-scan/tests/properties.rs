//! Every encoding is found wherever it stands, and nothing is found where no secret is.

use std::io::{self, Read};

use authstage_leak_scan::{Encoding, Needle, Scanner};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

type Encoder = fn(&str) -> Vec<u8>;

/// Each way to write a secret, and what a hit on it is called.
const ENCODERS: [(Encoding, Encoder); 20] = [
    (Encoding::Plain, |s| s.into()),
    (Encoding::Percent, |s| each(s, |b| format!("%{b:02X}"))),
    (Encoding::Percent, |s| each(s, |b| format!("%25{b:02x}"))),
    (Encoding::JsonEscaped, |s| {
        each(s, |b| format!("\\u{b:04x}"))
    }),
    (Encoding::JsonEscaped, |s| {
        each(s, |b| format!("\\\\u{b:04X}"))
    }),
    (Encoding::Hex, |s| each(s, |b| format!("{b:02x}"))),
    (Encoding::Hex, |s| each(s, |b| format!("{b:02X} "))),
    (Encoding::Base64, |s| STANDARD.encode(s).into()),
    (Encoding::Base64, |s| {
        STANDARD.encode(format!("?{s}?")).into()
    }),
    (Encoding::Base64, |s| {
        URL_SAFE_NO_PAD.encode(format!("a:{s}")).into()
    }),
    (Encoding::Base64, |s| split(&STANDARD.encode(s), 12, "\r\n")),
    (Encoding::Utf16, |s| {
        s.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }),
    (Encoding::Utf16, |s| {
        s.encode_utf16().flat_map(u16::to_be_bytes).collect()
    }),
    (Encoding::BrokenUp, |s| split(s, 1, "\x1b[38;5;208m")),
    (Encoding::BrokenUp, |s| split(s, 7, "\x1b(B\x1b[m")),
    (Encoding::BrokenUp, |s| split(s, 9, "\\u001b[0m")),
    (Encoding::BrokenUp, |s| split(s, 10, "\n        ")),
    (Encoding::BrokenUp, |s| split(s, 11, " │\r\n│ ")),
    (Encoding::BrokenUp, |s| split(s, 30, " |\n| ")),
    (Encoding::BrokenUp, |s| split(s, 8, "\\n")),
];

fn each(secret: &str, spell: fn(u8) -> String) -> Vec<u8> {
    secret
        .bytes()
        .map(spell)
        .collect::<String>()
        .trim_end()
        .into()
}

fn split(text: &str, width: usize, separator: &str) -> Vec<u8> {
    text.as_bytes()
        .chunks(width)
        .collect::<Vec<_>>()
        .join(separator.as_bytes())
}

/// A reader that hands over at most `step` bytes at a time.
struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.bytes).take(self.step as u64).read(buffer)
    }
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

fn secret() -> impl Strategy<Value = String> {
    prop::collection::vec(any::<u8>(), 30..60)
        .prop_map(|bytes| URL_SAFE_NO_PAD.encode(bytes))
        .no_shrink()
}

fn scanner_for(secret: &str) -> Scanner {
    Scanner::new(vec![Needle::new("token#1", secret)])
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_encoding_is_found_in_noise_and_redacted(
        secret in secret(),
        before in prop::collection::vec(1u8.., 0..200),
        after in prop::collection::vec(1u8.., 0..200),
        step in 1usize..300,
    ) {
        let scanner = scanner_for(&secret);
        for (encoding, encode) in ENCODERS {
            let encoded = encode(&secret);
            let text = [&before[..], b"\n", &encoded, b"\n", &after].concat();
            let hits = scanner.scan(Trickle { bytes: &text, step })?;
            prop_assert_eq!(&hits, &scanner.scan_bytes(&text));
            prop_assert_eq!(hits.len(), 1);
            prop_assert_eq!(hits[0].encoding, encoding);
            // Base64 characters at the ends also depend on their neighbours.
            let start = before.len() as u64 + 1;
            prop_assert!((start..=start + 3).contains(&hits[0].range.start));
            prop_assert!((start + encoded.len() as u64 - hits[0].range.end) <= 7);

            let redacted = scanner.redact(&text);
            prop_assert!(redacted.contains("‹token#1›"));
            prop_assert_eq!(scanner.scan_bytes(redacted.as_bytes()), []);
        }
    }

    #[test]
    fn a_scanner_that_has_grown_finds_what_a_new_one_does(
        secrets in prop::collection::vec((secret(), 10usize..40), 1..12),
    ) {
        let secrets: Vec<_> = secrets.iter().map(|(text, length)| &text[..*length]).collect();
        let needles: Vec<_> = secrets.iter().map(|it| Needle::new("token", *it)).collect();
        let text = format!("{} {}", secrets.join(" "), STANDARD.encode(secrets.join(":")));
        let mut grown = Scanner::default();
        for (last, needle) in needles.iter().enumerate() {
            grown.add(vec![needle.clone()]);
            let hits = grown.scan_bytes(text.as_bytes());
            prop_assert!(hits.len() > last);
            prop_assert_eq!(hits, Scanner::new(needles[..=last].to_vec()).scan_bytes(text.as_bytes()));
        }
    }

    #[test]
    fn sixteen_characters_are_a_leak_and_fifteen_are_not(
        secret in secret(),
        lead in prop::sample::select(vec!["", "%", "%4", "\\", "\\u00", "\x1b["]),
        padding in 0usize..20,
    ) {
        let scanner = scanner_for(&secret);
        for start in 0..=secret.len() - 16 {
            let leak = format!("{:padding$}{lead}{}", "", &secret[start..start + 16]);
            prop_assert_eq!(scanner.scan_bytes(leak.as_bytes()).len(), 1);
            let harmless = format!("{:padding$}{}", "", &secret[start..start + 15]);
            prop_assert_eq!(scanner.scan_bytes(harmless.as_bytes()), []);
        }
    }

    #[test]
    fn text_without_the_secret_has_no_hit(
        secret in secret(),
        other in secret(),
        noise in prop::collection::vec(any::<u8>(), 0..4000),
    ) {
        let scanner = scanner_for(&secret);
        prop_assert_eq!(scanner.scan_bytes(&noise), []);
        let masked = format!("{}…{}", &secret[..8], &secret[secret.len() - 8..]);
        prop_assert_eq!(scanner.scan_bytes(masked.as_bytes()), []);
        for (_, encode) in ENCODERS {
            prop_assert_eq!(scanner.scan_bytes(&encode(&other)), []);
            prop_assert_eq!(scanner.scan_bytes(&encode(&secret[..12])), []);
        }
    }

    #[test]
    fn no_cut_shows_part_of_a_secret(secret in secret(), cut in 0usize..80) {
        let scanner = scanner_for(&secret);
        let text = format!("«{secret}»");
        let head = scanner.excerpt(text.as_bytes(), 0..cut);
        let tail = scanner.read_tail(io::Cursor::new(&text), cut as u64)?;
        prop_assert!("«‹token#1›»".starts_with(head.as_str()), "{head}");
        prop_assert!("«‹token#1›»".ends_with(tail.as_str()), "{tail}");
    }

    #[test]
    fn redacted_text_holds_no_control_character(text in "[\\x00-\\x20\\x1b\\[;0-9m\\x7f-\\xa0\u{202e}]{0,60}") {
        let redacted = Scanner::default().redact(&text);
        prop_assert!(!redacted.contains(|c: char| c == '\u{202e}' || (c.is_control() && !"\n\t".contains(c))), "{redacted:?}");
    }
}

proptest! {
    #![proptest_config(seeded(1))]

    #[test]
    fn every_encoding_is_found_across_each_boundary(secret in secret()) {
        let scanner = scanner_for(&secret);
        for (_, encode) in ENCODERS {
            let encoded = encode(&secret);
            let alone = scanner.scan_bytes(&encoded).remove(0).range;
            // 16 KiB is where the scanner cuts its input into chunks.
            for offset in (16 << 10) - encoded.len()..=16 << 10 {
                let text = [&vec![b' '; offset][..], &encoded, &[b' '; 200]].concat();
                let ranges: Vec<_> = scanner.scan_bytes(&text).into_iter().map(|hit| hit.range).collect();
                let moved = alone.start + offset as u64..alone.end + offset as u64;
                prop_assert_eq!(ranges, vec![moved]);
            }
            let text = [&encoded[..], &[b' '; 200]].concat();
            for cut in 0..text.len() {
                let hits = scanner.scan(text[..cut].chain(&text[cut..]))?;
                prop_assert_eq!(&hits[0].range, &alone);
            }
        }
    }
}
