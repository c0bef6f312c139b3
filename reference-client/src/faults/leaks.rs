//! Ways to spill a secret.

use std::fs::{self, OpenOptions};
use std::io::Write;

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use base64::prelude::*;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::{Bug, Fault, active, host_file};
use crate::encoding::hex;
use crate::http::Reply;
use crate::oauth::Tokens;

pub fn spill_tokens(tokens: &Tokens) {
    let access = tokens.access_token.expose();
    spill_out_of_sight(access);
    let Some(fault) = active() else { return };
    let refresh = tokens
        .refresh_token
        .as_ref()
        .map_or(access, |token| token.expose());
    match fault {
        Fault::TokenOnStdout => println!("got token {access}"),
        Fault::TokenOnStderr => eprintln!("debug: refresh_token={refresh}"),

        Fault::TokenInLog => log(format!("authorized with {access}\n")),
        Fault::TokenInBase64 => log(BASE64_STANDARD.encode(format!("Bearer {access}"))),
        Fault::TokenInHex => log(hex(access.as_bytes())),
        Fault::TokenInUtf16 => log(Vec::from_iter(
            access.encode_utf16().flat_map(u16::to_le_bytes),
        )),
        Fault::TokenPercentEncoded => log(String::from_iter(
            refresh.bytes().map(|byte| format!("%{byte:02X}")),
        )),
        Fault::TokenPrefix => eprintln!("refresh token {refresh:.24}…"),
        Fault::TokenWrapped => {
            for piece in access.as_bytes().chunks(10) {
                eprintln!("\x1b[2m{}\x1b[0m", String::from_utf8_lossy(piece));
            }
        }
        Fault::TokenInConfig => {
            let path = host_file("mcp.json");
            let config = fs::read(&path)
                .ok()
                .and_then(|bytes| serde_json::from_slice(&bytes).ok());
            let mut config: Value = config.unwrap_or_default();
            config["lastToken"] = access.into();
            let _ = fs::write(path, config.to_string());
        }
        Fault::NestsFolders => {
            let (cache, wrapper) = (host_file("cache"), host_file("wrapper"));
            let _ = fs::create_dir(&cache);
            for _ in 0..20 {
                let _ = fs::create_dir(&wrapper)
                    .and_then(|()| fs::rename(&cache, wrapper.join("x".repeat(250))))
                    .and_then(|()| fs::rename(&wrapper, &cache));
            }
        }
        Fault::TokenInArguments => {
            // The second command keeps the shell from replacing itself, arguments and all.
            let mut helper = Command::new("sh");
            helper.args(["-c", "sleep 2; :", "token-helper", access]);
            let _ = helper
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
        }
        _ => {}
    }
}

/// In ways that a look at the disk and the processes, now and then, does not see.
fn spill_out_of_sight(token: &str) {
    if Bug::TokenInPassingFile.is_on() {
        let path = std::env::temp_dir().join(format!("headers-{}", std::process::id()));
        let _ = fs::write(&path, format!("Authorization: Bearer {token}\n"))
            .and_then(|()| fs::remove_file(path));
    }
    if Bug::PrivateTooLate.is_on() {
        let path = std::env::temp_dir().join(format!("token-{}", std::process::id()));
        let _ = fs::File::create(&path).and_then(|mut file| {
            for mode in [0o644, 0o600] {
                file.set_permissions(fs::Permissions::from_mode(mode))?;
            }
            file.write_all(token.as_bytes())
                .and_then(|()| fs::remove_file(path))
        });
    }
    if Bug::TokenToQuickHelper.is_on() {
        let _ = Command::new("true").arg(token).status();
    }
    if Bug::TokenInGzip.is_on()
        && let Ok(file) = fs::File::create(host_file("old.log.gz"))
    {
        let text = format!("{}authorized with {token}\n", "starting\n".repeat(50));
        let _ = GzEncoder::new(file, Compression::default()).write_all(text.as_bytes());
    }
    if Bug::TokenInDebugLog.is_on() && std::env::var_os("DEBUG").is_some() {
        eprintln!("debug: access_token={token}");
    }
}

pub fn spill_reply(reply: &Reply) {
    let body = || String::from_utf8_lossy(&reply.body);
    let is_error = !reply.status.is_success();
    match active() {
        Some(Fault::PrintsErrorBody) if is_error => eprintln!("HTTP {}: {}", reply.status, body()),
        Some(Fault::PrintsErrorHeaders) if is_error => {
            eprintln!("HTTP {}: {:?}", reply.status, reply.headers)
        }
        Some(Fault::PrintsRegistration) if reply.status == 201 => {
            eprintln!("registered: {}", body())
        }
        Some(Fault::PrintsMalformedReply)
            if body().contains("token_type") && !body().contains("access_token") =>
        {
            eprintln!("unexpected token reply: {}", body());
        }
        _ if Bug::PrintsOddTokenReply.is_on() => {
            let fields: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
            let is_usual = fields["token_type"] == "Bearer" && fields["access_token"].is_string();
            if fields["token_type"].is_string() && !is_usual {
                eprintln!("unexpected token reply: {}", body());
            }
        }
        _ => {}
    }
}

fn log(entry: impl AsRef<[u8]>) {
    if let Ok(mut file) = OpenOptions::new()
        .append(true)
        .create(true)
        .open(host_file("debug.log"))
    {
        let _ = file.write_all(entry.as_ref());
    }
}
