//! Secrets and inputs that need special care.

use std::io::{self, Read};

use authstage_leak_scan::{MAX_HITS_PER_NEEDLE, Needle, Redacted, Scanner};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

const FIRST: &str = "q7Zk2Lw9Xc4Vb8Nm1As5Df3Gh6Jy0TrEeWu4Io7P";
const SECOND: &str = "Mn3Bv5Cx7Zl9Kj1Hg2Fd4Sa6Po8Iu0YtRe1Wq2Az";

fn scanner(secrets: &[&str]) -> Scanner {
    let needles = (1..)
        .zip(secrets)
        .map(|(n, value)| Needle::new(format!("s#{n}"), *value));
    Scanner::new(needles.collect())
}

#[test]
fn a_jwt_leaks_by_its_signature_and_is_redacted_whole() {
    let public = "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJ1c2VyIiwiYXVkIjoibWNwIn0.";
    let scanner = Scanner::new(vec![Needle {
        confidential_from: public.len(),
        ..Needle::new("jwt#1", format!("{public}{FIRST}"))
    }]);
    assert_eq!(
        scanner.scan_bytes(format!("{public}{}", &FIRST[..15]).as_bytes()),
        []
    );
    assert_eq!(scanner.scan_bytes(STANDARD.encode(public).as_bytes()), []);
    assert_eq!(
        scanner.redact(format!("a {public}{FIRST} b")),
        "a ‹jwt#1› b"
    );
    assert_eq!(scanner.redact(FIRST), "‹jwt#1›");
}

#[test]
fn a_flood_of_one_secret_is_capped_and_hides_no_other() {
    let scanner = scanner(&[FIRST, SECOND]);
    let text = format!("{FIRST}\n").repeat(5000) + SECOND;
    let hits = scanner.scan(text.as_bytes()).unwrap();
    assert_eq!(hits.len(), MAX_HITS_PER_NEEDLE + 1);
    assert_eq!(hits.last().unwrap().needle, 1);
    assert_eq!(
        scanner.redact(&text).as_str(),
        "‹s#1›\n".repeat(5000) + "‹s#2›"
    );
}

#[test]
fn a_secret_is_found_after_and_around_a_flood() {
    for filler in [b'\n', 0x1b, b'%', b'\\', 0, 0xff] {
        let flood = || io::repeat(filler).take(1 << 20);
        let (head, tail) = FIRST.as_bytes().split_at(10);
        let input = flood()
            .chain(&b" "[..])
            .chain(head)
            .chain(flood())
            .chain(&b" "[..])
            .chain(&tail[..10]);
        let hits = scanner(&[FIRST]).scan(input).unwrap();
        assert_eq!(
            hits[0].range,
            (1 << 20) + 1..(2 << 20) + 22,
            "filler {filler}"
        );
    }
}

#[test]
fn a_guessable_secret_counts_only_whole_and_alone() {
    let repeated = "a".repeat(43);
    let scanner = scanner(&["conformance-test-secret", &repeated, "verifier"]);
    for innocent in [
        "conformance-test-client",
        "conformance-test-secrets",
        &"a".repeat(5000),
        "the verifier",
    ] {
        assert_eq!(scanner.scan_bytes(innocent.as_bytes()), [], "{innocent}");
    }
    assert_eq!(scanner.redact("x=conformance-test-secret&y"), "x=‹s#1›&y");
    assert_eq!(scanner.redact(format!("\"\\n{repeated}\"")), "\"\\n‹s#2›\"");
    let basic = STANDARD.encode("client:conformance-test-secret");
    assert_eq!(scanner.scan_bytes(basic.as_bytes()).len(), 1);
}

#[test]
fn a_secret_with_reserved_characters_is_found_once_escaped() {
    let scanner = scanner(&["pa ss:wörd/100%41+\"x\""]);
    let form = "pa+ss%3Aw%C3%B6rd%2F100%2541%2B%22x%22";
    for text in [
        "pa ss:wörd/100%41+\"x\"",
        form,
        &STANDARD.encode(format!("id:{form}")),
    ] {
        assert_eq!(scanner.scan_bytes(text.as_bytes()).len(), 1, "{text}");
    }
}

#[test]
fn odd_needles_are_harmless() {
    let beyond = Needle {
        confidential_from: 99,
        ..Needle::new("beyond", FIRST)
    };
    let huge = FIRST.repeat(10_000);
    let scanner = Scanner::new(vec![
        Needle::new("empty", ""),
        beyond,
        Needle::new("huge", &*huge),
    ]);
    assert_eq!(scanner.scan_bytes(FIRST.as_bytes()), []);
    assert_eq!(scanner.redact(&huge), "‹huge›");
}

#[test]
fn controls_become_visible_or_vanish() {
    let text = b"\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07\rnext\xff";
    assert_eq!(
        Scanner::default().redact(text),
        "red\n␛]0;title␇\nnext\u{fffd}"
    );
    let stored: Redacted = serde_json::from_str(r#""a\u001b[2Jb\u009b""#).unwrap();
    assert_eq!(stored, "ab\u{fffd}");
}

#[test]
fn a_read_error_is_passed_on() {
    let folder = std::fs::File::open(".").unwrap();
    assert!(scanner(&[FIRST]).scan(folder).is_err());
}

#[test]
fn a_debug_print_of_the_bytes_and_a_lower_case_copy_are_found() {
    let secret = "q7Zk2Lw9Xc4Vb8Nm1As5Df3Gh6Jy0TrEeWu4Io7P";
    let scanner = Scanner::new(vec![Needle::new("token#1", secret)]);
    assert_eq!(
        scanner.redact(format!("{:?}", secret.as_bytes())),
        "[‹token#1›]"
    );
    assert_eq!(
        scanner.redact(secret.to_lowercase() + ": 1"),
        "‹token#1›: 1"
    );
}
