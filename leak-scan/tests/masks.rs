//! What is redacted though no scan reports it, and how such values are told from others.

use authstage_leak_scan::{Masks, Needle, Scanner, is_secret_name, secrets_in};

fn hiding(value: &str) -> Scanner {
    let public = "refresh/token-reused: A token is used once.";
    Scanner::masking(Masks::sparing(vec![Needle::new("x", value)], public))
}

#[test]
fn a_mask_is_redacted_however_short_or_wordy_and_never_reported() {
    for (value, text, redacted) in [
        ("hunter2", "a_hunter2b", "a_‹x›b"),
        (
            "plum",
            "plumber, plum-pie, \\nplum",
            "plumber, ‹x›-pie, \\n‹x›",
        ),
        ("plum", "p\x1b[1mlum p\0l\0u\0m\0", "‹x› ‹x›"),
        (
            "open sesame now",
            "open+sesame+now, open%20sesame%20now",
            "‹x›, ‹x›",
        ),
        (
            "пароль",
            "\\u043f\\u0430\\u0440\\u043e\\u043b\\u044c",
            "‹x›",
        ),
        ("q7Zk2Lw9Xc4Vb8Nm1As5Df3G", "q7Zk2Lw9Xc4Vb8Nm1…", "‹x›…"),
    ] {
        assert_eq!(hiding(value).redact(text), redacted);
        assert_eq!(hiding(value).scan_bytes(text.as_bytes()), []);
    }
}

#[test]
fn a_mask_leaves_public_words_alone() {
    for value in ["refresh", "token-reused", "Token", "token!!", "abc"] {
        let text = "refresh/token-reused abc";
        assert_eq!(hiding(value).redact(text), text, "{value}");
    }
    let url = hiding("https://localhost:8443/q7Zk2Lw9Xc4Vb8Nm1As5Df3G");
    assert_eq!(
        url.redact("https://localhost:8443/mcp"),
        "https://localhost:8443/mcp"
    );
}

#[test]
fn the_password_of_any_url_is_redacted() {
    let redact = |text| Scanner::default().redact(text);
    assert_eq!(
        redact("see ftp://me:p@w@a.test/x"),
        "see ftp://me:‹url-password›@a.test/x"
    );
    for text in [
        "http://a.test:80/@b",
        "http://127.0.0.1:7@b.test",
        "x://a:{{b}}@c",
        "://",
        "://:@",
    ] {
        assert_eq!(redact(text), text);
    }
}

#[test]
fn a_name_tells_a_secret_from_a_setting_about_one() {
    for name in
        "PGPASSWORD x-api-key apiKey npm_config__authToken GH_PAT DB_PWD AUTH_HEADER".split(' ')
    {
        assert!(is_secret_name(name), "{name}");
    }
    for name in
        "PWD MAX_TOKENS TOKEN_URL AUTHSTAGE_FAULT OAUTH_FLOW KEYRING --no-auth token_type_hint"
            .split(' ')
    {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn the_secrets_of_a_text_are_found_by_place_name_and_look() {
    let uuid = "3f2b8c1e-7a4d-4e9b-b6c2-5d1f0a8e7c93";
    for (text, secrets) in [
        ("https://me:p%40ss@a.test", &["p%40ss", "p@ss"][..]),
        ("https://me:a/b#c@a.test", &["a/b#c"]),
        ("https://lonetoken@a.test ssh://git@a.test", &["lonetoken"]),
        ("https://a.test/?page=two&sig=plum&n=1", &["plum"]),
        (
            "run --password 'plum pie' --token=fig --no-auth serve",
            &["plum pie", "fig"],
        ),
        ("--header 'Authorization: Bearer plum'", &["plum"]),
        (
            r#"{"apiKey": "plum", "args": ["--secret", "fig"], "auth": {"a": 1}}"#,
            &["plum", "fig"],
        ),
        (&format!("https://a.test/{uuid}/mcp"), &[uuid]),
        (
            "http://localhost:4873/@scope/name https://auth.test:443/x",
            &[],
        ),
        (
            "git+https://a.test/b@0a1b2c3d4e5f60718293a4b5c6d7e8f901234567",
            &[],
        ),
        (
            "/store/0a1b2c3d4e5f60718293a4b5/bin/x x86_64-unknown-linux-gnu MyClientApplicationName",
            &[],
        ),
    ] {
        assert_eq!(secrets_in(text), secrets, "{text}");
    }
}
