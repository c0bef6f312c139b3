//! Writes the steps that take a client through the episodes, with what a correct one makes of each.

use std::collections::BTreeSet;

use authstage_wire::seconds::words;
use serde_json::{Value, json};

use super::Draft;
use super::episodes::{Episode, LONG_SILENCE};

const KEPT: &str = "refresh/login-lost";
const RENEWED: &str = "refresh/no-new-login";
/// How long a client may back off after a failure.
const RETRY_SECONDS: u32 = 8;

#[derive(Default)]
struct Writer {
    steps: Vec<Value>,
    expects: BTreeSet<&'static str>,
    is_logged_in: bool,
}

/// The scenario's own keys.
pub fn write(episodes: &[Episode], draft: &mut Draft) -> Value {
    let mut writer = Writer::default();
    for episode in episodes {
        let is_login = matches!(episode, Episode::Login | Episode::FailedLogin(_));
        if !is_login && !writer.is_logged_in {
            writer.take(&Episode::Login);
        }
        if !is_login && !matches!(episode, Episode::FailedCall(_) | Episode::Logout) {
            draft.needs.insert("refresh");
        }
        writer.take(episode);
    }
    // A token that was not stored shows only at the refresh after.
    if matches!(
        episodes.last(),
        Some(Episode::Refresh { .. } | Episode::Race)
    ) {
        writer.take(&Episode::Refresh { after_401: false });
    }
    json!({
        "summary": "What a recording shows goes as it should",
        "strict": true,
        "expect": writer.expects,
        "step": writer.steps,
    })
}

fn step(kind: &str) -> Value {
    json!({ "do": kind })
}

fn troubled(kind: &str, faults: impl IntoIterator<Item = Value>) -> Value {
    json!({ "do": kind, "outcome": "any", "fault": Vec::from_iter(faults) })
}

fn on_refresh(mut fault: Value, pattern: Value) -> Value {
    fault["on"] = pattern;
    fault["on"]["grant"] = json!("refresh_token");
    fault
}

impl Writer {
    fn take(&mut self, episode: &Episode) {
        let expiry = step("provoke-refresh");
        let kept = json!({ "do": "call", "rule": KEPT, "expect": [KEPT] });
        let mut recovery = kept.clone();
        recovery["retry_for"] = json!(RETRY_SECONDS);
        let renewal = || {
            let login = json!({ "do": "login", "if_needed": true, "rule": RENEWED });
            [login, json!({ "do": "call", "rule": RENEWED })]
        };
        let steps = match episode {
            Episode::Login if self.is_logged_in => Vec::new(),
            Episode::Login => vec![step("login"), step("call")],
            Episode::FailedLogin(_) if self.is_logged_in => Vec::new(),
            Episode::FailedLogin(fault) => vec![troubled("login", [fault.clone()])],
            Episode::Refresh { after_401: true } => vec![step("expire-access-token"), kept],
            Episode::Refresh { after_401: false } => vec![expiry, kept],
            Episode::LostLogin(seconds @ LONG_SILENCE..) => {
                vec![
                    json!({ "do": "sleep", "for": words((*seconds).into()) }),
                    kept,
                ]
            }
            Episode::LostLogin(_) => vec![step("restart"), expiry, kept],
            Episode::Race => {
                self.expects.insert("refresh/reused-token");
                let hold = json!({ "hold": { "at": "after", "together": 2 } });
                let mut calls = hold.clone();
                calls["on"] = json!({ "endpoint": "mcp", "method": "POST", "to": 2 });
                let race = |key: &str, ability: &str| {
                    let faults = [calls.clone(), on_refresh(hold.clone(), json!({}))];
                    json!({ "do": "call", "if": ability, key: 2, "rule": "refresh/slow-recovery", "fault": faults })
                };
                // The file does not say whether one process raced with itself, or two with each other.
                vec![
                    expiry.clone(),
                    race("calls", "parallel"),
                    step("restart"),
                    expiry,
                    race("processes", "native"),
                ]
            }
            Episode::Outage(fault) => {
                vec![
                    expiry,
                    troubled("call", [on_refresh(fault.clone(), json!({ "nth": 1 }))]),
                    recovery,
                ]
            }
            Episode::LostReply => {
                let lost = on_refresh(json!({ "drop": "after" }), json!({ "nth": 1 }));
                [expiry, troubled("call", [lost])]
                    .into_iter()
                    .chain(renewal())
                    .collect()
            }
            Episode::GrantEnded(reply) => {
                self.expects.insert("refresh/dead-token-kept");
                let fault = reply.clone().map(|fault| on_refresh(fault, json!({})));
                let again = fault.clone().map(|mut fault| {
                    fault["optional"] = json!(true);
                    fault
                });
                let calls = [
                    step("revoke-grant"),
                    expiry,
                    troubled("call", fault),
                    troubled("call", again),
                ];
                calls.into_iter().chain(renewal()).collect()
            }
            Episode::FailedCall(fault) => vec![troubled("call", [fault.clone()]), recovery],
            Episode::Logout => vec![json!({ "do": "logout", "expect": ["storage/token-left"] })],
        };
        self.steps.extend(steps);
        self.is_logged_in = match episode {
            Episode::FailedLogin(_) => self.is_logged_in,
            other => *other != Episode::Logout,
        };
    }
}
