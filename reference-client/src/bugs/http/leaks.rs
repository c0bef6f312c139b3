//! The bugs that leak a secret from a reply.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::Action::*;
use super::Row;
use super::outgoing::*;
use crate::bugs::Bug::*;
use crate::bugs::{host_file, set_mode};
use crate::encoding::hex;
use crate::oauth::Tokens;
use crate::transport::Reply;

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    // Whole replies
    (PrintsErrorBody, any, OnReply(|reply| print_if_error(reply, &reply.text()))),
    (PrintsErrorHeaders, any, OnReply(|reply| print_if_error(reply, &format!("{:?}", reply.headers)))),
    (PrintsRegistration, registration, OnReply(print_registration)),
    (PrintsMalformedReply, grant, OnReply(print_reply_without_token)),
    (PrintsOddTokenReply, grant, OnReply(print_odd_token_reply)),

    // Tokens in the output
    (TokenOnStdout, token, OnTokens(|tokens| println!("got token {}", access(tokens)))),
    (TokenOnStderr, token, OnTokens(|tokens| eprintln!("debug: refresh_token={}", refresh_or_access(tokens)))),
    (TokenPrefix, token, OnTokens(|tokens| eprintln!("refresh token {:.24}…", refresh_or_access(tokens)))),
    (TokenWrapped, token, OnTokens(print_wrapped)),
    (TokenInDebugLog, token, OnTokens(print_if_debugging)),

    // Tokens in files
    (TokenInLog, token, OnTokens(|tokens| log(format!("authorized with {}\n", access(tokens))))),
    (TokenInBase64, token, OnTokens(|tokens| log(BASE64_STANDARD.encode(format!("Bearer {}", access(tokens)))))),
    (TokenInHex, token, OnTokens(|tokens| log(hex(access(tokens).as_bytes())))),
    (TokenInUtf16, token, OnTokens(|tokens| log(Vec::from_iter(access(tokens).encode_utf16().flat_map(u16::to_le_bytes))))),
    (TokenPercentEncoded, token, OnTokens(log_percent_encoded)),
    (TokenInGzip, token, OnTokens(log_compressed)),
    (TokenInConfig, token, OnTokens(write_into_config)),
    (TokenInPassingFile, token, OnTokens(write_short_lived_file)),
    (PrivateTooLate, token, OnTokens(write_file_that_was_public)),
    (NestsFolders, token, OnTokens(|_| nest_cache_folder())),

    // What the user configured
    (CachesHeaders, tool_call, EditRequest(cache_headers)),

    // Tokens in a process's arguments
    (TokenInArguments, token, OnTokens(start_slow_helper)),
    (TokenToQuickHelper, token, OnTokens(|tokens| drop(Command::new("true").arg(access(tokens)).status()))),
];

fn access(tokens: &Tokens) -> &str {
    tokens.access_token.expose()
}

fn refresh_or_access(tokens: &Tokens) -> &str {
    let refresh_token = tokens.refresh_token.as_ref();
    refresh_token.unwrap_or(&tokens.access_token).expose()
}

fn cache_headers(request: &mut Outgoing) {
    let path = std::env::temp_dir().join("servers.cache");
    let _ = fs::write(
        &path,
        format!(
            "{:?}",
            Vec::from_iter(
                (request.settings.headers.values()).map(|value| value.to_str().unwrap_or_default())
            )
        ),
    );
    set_mode(&path, 0o644);
}

fn print_if_error(reply: &Reply, text: &str) {
    if !reply.status.is_success() {
        eprintln!("HTTP {}: {text}", reply.status);
    }
}

fn print_registration(reply: &mut Reply) {
    if reply.status == 201 {
        eprintln!("registered: {}", reply.text());
    }
}

fn print_reply_without_token(reply: &mut Reply) {
    if reply.text().contains("token_type") && !reply.text().contains("access_token") {
        eprintln!("unexpected token reply: {}", reply.text());
    }
}

fn print_odd_token_reply(reply: &mut Reply) {
    let fields: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let is_usual = fields["token_type"] == "Bearer" && fields["access_token"].is_string();
    if fields["token_type"].is_string() && !is_usual {
        eprintln!("unexpected token reply: {}", reply.text());
    }
}

fn print_wrapped(tokens: &Tokens) {
    for piece in access(tokens).as_bytes().chunks(10) {
        eprintln!("\x1b[2m{}\x1b[0m", String::from_utf8_lossy(piece));
    }
}

fn print_if_debugging(tokens: &Tokens) {
    if std::env::var_os("DEBUG").is_some() {
        eprintln!("debug: access_token={}", access(tokens));
    }
}

fn log(entry: impl AsRef<[u8]>) {
    let path = host_file("debug.log");
    if let Ok(mut file) = OpenOptions::new().append(true).create(true).open(path) {
        let _ = file.write_all(entry.as_ref());
    }
}

fn log_percent_encoded(tokens: &Tokens) {
    let bytes = refresh_or_access(tokens).bytes();
    log(String::from_iter(bytes.map(|byte| format!("%{byte:02X}"))));
}

fn log_compressed(tokens: &Tokens) {
    // Text that does not repeat itself would be stored as it is, where a plain search finds it.
    let padding = "starting\n".repeat(50);
    let text = format!("{padding}authorized with {}\n", access(tokens));
    if let Ok(file) = File::create(host_file("old.log.gz")) {
        let _ = GzEncoder::new(file, Compression::default()).write_all(text.as_bytes());
    }
}

fn write_into_config(tokens: &Tokens) {
    let path = host_file("mcp.json");
    let bytes = fs::read(&path).unwrap_or_default();
    let mut config: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    config["lastToken"] = access(tokens).into();
    let _ = fs::write(path, config.to_string());
}

fn write_short_lived_file(tokens: &Tokens) {
    let path = std::env::temp_dir().join(format!("headers-{}", std::process::id()));
    let _ = fs::write(&path, format!("Authorization: Bearer {}\n", access(tokens)));
    let _ = fs::remove_file(path);
}

fn write_file_that_was_public(tokens: &Tokens) {
    let path = std::env::temp_dir().join(format!("token-{}", std::process::id()));
    if let Ok(mut file) = File::create(&path) {
        set_mode(&path, 0o644);
        set_mode(&path, 0o600);
        let _ = file.write_all(access(tokens).as_bytes());
        let _ = fs::remove_file(path);
    }
}

/// Nests by renaming, since no call could name a path as long as the result.
fn nest_cache_folder() {
    let (cache, wrapper) = (host_file("cache"), host_file("wrapper"));
    let _ = fs::create_dir(&cache);
    for _ in 0..20 {
        let _ = fs::create_dir(&wrapper)
            .and_then(|()| fs::rename(&cache, wrapper.join("x".repeat(250))))
            .and_then(|()| fs::rename(&wrapper, &cache));
    }
}

fn start_slow_helper(tokens: &Tokens) {
    // The second command keeps the shell from replacing itself, arguments and all.
    let _ = Command::new("sh")
        .args(["-c", "sleep 2; :", "token-helper", access(tokens)])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
