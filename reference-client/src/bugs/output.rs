//! Bugs in what the client tells the user or its host.

use serde_json::{Value, json};

use super::store::LOGGED_OUT;
use super::{Bug, LAST_LOGIN, hang, host_file, none_on};
use crate::Error;
use crate::oauth::Tokens;
use crate::output::{self, Output, Terminal};

pub fn wrap_output(terminal: &'static Terminal) -> &'static dyn Output {
    if none_on() { terminal } else { &BuggyOutput }
}

struct BuggyOutput;

impl Output for BuggyOutput {
    fn redact(&self, text: &str) -> String {
        if Bug::NoRedaction.is_on() {
            return text.to_owned();
        }
        Terminal.redact(text)
    }

    fn failure(&self, error: &Error) {
        if Bug::Hang.is_on() {
            hang();
        }
        if Bug::AbortsOnFailure.is_on() {
            std::process::abort();
        }
        if Bug::SilentFailure.is_on() {
            std::process::exit(0);
        }
        Terminal.failure(error);
    }

    fn frame(&self, frame: Value) {
        if Bug::LogsToStdout.is_on() {
            output::print("[bridge] relaying a message");
        }
        if Bug::TokenInFrame.is_on() {
            let login = LAST_LOGIN.lock().clone();
            let token = login.map(|login| login.tokens.access_token);
            let params = json!({"level": "debug", "data": {"token": token}});
            let log =
                json!({"jsonrpc": "2.0", "method": "notifications/message", "params": params});
            println!("{log}");
        }
        Terminal.frame(frame);
    }

    fn status(&self, server: &str, mut tokens: Option<&Tokens>, as_json: bool) {
        if let Some(tokens) = tokens
            && Bug::TokenInStatus.is_on()
        {
            println!("token: {}", tokens.access_token.expose());
        }
        if Bug::AlwaysDisconnected.is_on()
            || (Bug::LogoutOnlyMarks.is_on() && host_file(LOGGED_OUT).exists())
        {
            tokens = None;
        }
        Terminal.status(server, tokens, as_json);
    }
}
