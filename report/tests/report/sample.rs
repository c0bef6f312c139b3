//! A run with a scenario of each verdict, and the journal of a client that reuses a refresh token.

use std::sync::Arc;
use std::time::Duration;

use authstage_leak_scan::{Needle, Scanner};
use authstage_report::*;
use authstage_scenarios::model::built_in_rule;
use authstage_wire::{
    Actor, Change, Effect, Endpoint, Event, EventKind, FaultId, GrantId, Party, Reply, Request,
    RequestId, SecretId, SecretKind, Standing,
};

pub const FIRST_TOKEN: &str = "q7Zk2Lw9Xc4Vb8Nm1As5Df3Gh6Jy0TrEeWu4Io7P";
pub const SECOND_TOKEN: &str = "Mn3Bv5Cx7Zl9Kj1Hg2Fd4Sa6Po8Iu0YtRe1Wq2Az";

pub fn scanner() -> Scanner {
    Scanner::new(vec![
        Needle::new("refresh-token#1", FIRST_TOKEN),
        Needle::new("refresh-token#2", SECOND_TOKEN),
    ])
}

fn refresh_token(number: u32) -> SecretId {
    SecretId {
        kind: SecretKind::RefreshToken,
        number,
    }
}

/// Writes events as a stage would, one millisecond apart.
#[derive(Default)]
pub struct Journal {
    pub events: Vec<Event>,
    pub step: usize,
}

impl Journal {
    pub fn push(&mut self, kind: EventKind) {
        let seq = self.events.len() as u64;
        let (at, step) = (Duration::from_millis(seq), Some(self.step));
        self.events.push(Event {
            seq,
            at,
            step,
            actor: Actor::Client,
            kind,
        });
    }

    pub fn token_request(&mut self, id: u64, form: &str, presented: &[SecretId]) {
        let content_type = "application/x-www-form-urlencoded".parse().unwrap();
        self.push(EventKind::Arrived(Arc::new(Request {
            sender: None,
            id: RequestId(id),
            party: Party::As,
            endpoint: Endpoint::Token,
            method: http::Method::POST,
            url: "https://127.0.0.1:4001/token?tenant=a%20b".parse().unwrap(),
            headers: [(http::header::CONTENT_TYPE, content_type)]
                .into_iter()
                .collect(),
            body: form.to_owned().into(),
            params: url::form_urlencoded::parse(form.as_bytes())
                .into_owned()
                .collect(),
            json: None,
            bearer: None,
            presented: presented.to_vec(),
        })));
    }

    pub fn effect(&mut self, id: u64, effect: Effect) {
        self.push(EventKind::Effect {
            request: Some(RequestId(id)),
            effect,
        });
    }

    pub fn reply(&mut self, id: u64, status: u16, body: &str) {
        let (request, headers) = (RequestId(id), http::HeaderMap::new());
        let reply = Arc::new(Reply {
            status,
            headers,
            body: body.to_owned().into(),
        });
        self.push(EventKind::Replied { request, reply });
        self.push(EventKind::Ended {
            request,
            delivered: true,
        });
    }
}

/// A login, and then two refreshes that race with the same token.
pub fn race() -> Vec<Event> {
    let (first, second, grant) = (refresh_token(1), refresh_token(2), GrantId(1));
    let refresh = format!("grant_type=refresh_token&refresh_token={FIRST_TOKEN}");
    let mut journal = Journal::default();
    journal.push(EventKind::BrowserOpened {
        url: "https://127.0.0.1:4001/authorize?state=s".into(),
        visited: true,
    });
    journal.token_request(1, "grant_type=authorization_code", &[]);
    journal.effect(
        1,
        Effect::Issued {
            secret: first,
            grant,
            parent: None,
        },
    );
    journal.reply(1, 200, &format!(r#"{{"refresh_token":"{FIRST_TOKEN}"}}"#));
    journal.step = 1;
    journal.push(EventKind::Changed(Change::ExpireAccessToken));
    journal.token_request(2, &refresh, &[first]);
    journal.push(EventKind::FaultFired {
        request: RequestId(2),
        fault: FaultId(0),
        description: "hold for a second refresh".into(),
    });
    journal.token_request(3, &refresh, &[first]);
    journal.effect(
        2,
        Effect::Presented {
            secret: first,
            standing: Standing::Valid,
        },
    );
    journal.effect(
        2,
        Effect::Retired {
            secret: first,
            standing: Standing::Rotated,
        },
    );
    journal.effect(
        2,
        Effect::Issued {
            secret: second,
            grant,
            parent: Some(first),
        },
    );
    journal.reply(2, 200, &format!(r#"{{"refresh_token":"{SECOND_TOKEN}"}}"#));
    journal.effect(
        3,
        Effect::Presented {
            secret: first,
            standing: Standing::Rotated,
        },
    );
    journal.effect(
        3,
        Effect::GrantRevoked {
            grant,
            reason: "a rotated token came back".into(),
        },
    );
    journal.effect(
        3,
        Effect::Refused {
            error: "invalid_grant".into(),
            detail: "already used".into(),
            missing_scope: None,
        },
    );
    journal.reply(3, 400, r#"{"error":"invalid_grant"}"#);
    journal.events
}

pub fn finding(rule: &str, level: Level, message: &str) -> Finding {
    let [rule, message] = [rule, message].map(|text| scanner().redact(text));
    let mut finding = Finding::new(rule, level, Basis::Contract, message);
    if let Some(rule) = built_in_rule(&finding.rule.as_str().into()) {
        (finding.harm, finding.is_symptom) = (rule.harm, rule.symptom);
    }
    finding.is_incidental = is_judged_everywhere(&finding.rule);
    finding
}

pub fn scenario(name: &'static str, verdict: Verdict) -> ScenarioResult {
    let level = match verdict {
        Verdict::Fail => Some(Level::Error),
        Verdict::Warn => Some(Level::Warning),
        _ => None,
    };
    let finding = |level| finding("retry/loop", level, "The call was resent again");
    ScenarioResult {
        name: name.into(),
        suite: name.split('/').next().unwrap().into(),
        verdict,
        duration_ms: 40,
        findings: level.map(finding).into_iter().collect(),
        ..ScenarioResult::default()
    }
}

fn failure() -> ScenarioResult {
    let scanner = scanner();
    let printed =
        format!("\x1b[2mrefreshing with {FIRST_TOKEN}\x1b[0m\nerror: please log in again\n");
    let step = |title: &'static str, outcome, detail: Option<&'static str>| StepResult {
        title: title.into(),
        kind: title.into(),
        outcome,
        detail: detail.map(Into::into),
        ..StepResult::default()
    };
    let message = "‹refresh-token#1› was presented after it had been replaced";
    let mut reuse = finding("refresh/reused-token", Level::Error, message);
    reuse.basis = Basis::Spec;
    reuse.clause = Some("RFC 6749 §6".into());
    reuse.expected = Some("one refresh with each token".into());
    reuse.actual = Some("two".into());
    reuse.hint = Some("Take a file lock, then read the store again.".into());
    let source = "rule = \"refresh/reused-token\"".into();
    reuse.location = Some(Location::new("Cargo.toml".into(), 12, source));
    (reuse.step, reuse.request) = (Some(1), Some(3));
    ScenarioResult {
        summary: "Two processes must take turns to refresh".into(),
        started_at_ms: 1_800_000_000_000,
        findings: vec![reuse],
        notes: vec!["The store was guessed.".into()],
        rerun: Some("scenario run refresh/two-processes --client acme.toml --seed 7".into()),
        steps: vec![
            step("login", StepOutcome::Succeeded, None),
            step("call", StepOutcome::Failed, Some("exit 1")),
            step("logout", StepOutcome::NotRun, None),
        ],
        trace: Trace::from_events(&race(), &scanner),
        output: vec![ClientOutput {
            command: "acme call".into(),
            step: Some(1),
            stream: "stderr".into(),
            bytes: printed.len() as u64,
            tail: scanner.redact(&printed),
            leaks: vec![LeakExcerpt {
                secret: "refresh-token#1".into(),
                encoding: "in plain text".into(),
                offset: 20,
                text: scanner.excerpt(printed.as_bytes(), 0..30),
            }],
        }],
        ..scenario("refresh/two-processes", Verdict::Fail)
    }
}

pub fn run_of(scenarios: Vec<ScenarioResult>) -> RunResult {
    RunResult {
        info: RunInfo {
            seed: 7,
            client: "acme".into(),
            client_version: Some("1.2.0".into()),
            authstage_version: "0.1.0".into(),
            selected: scenarios.len(),
            ..RunInfo::default()
        },
        duration_ms: 1250,
        scenarios,
        ..RunResult::default()
    }
}

pub fn run() -> RunResult {
    let needs_logout = |name| ScenarioResult {
        reason: Some("the profile has no logout command".into()),
        enabled_by: Some("commands.logout".into()),
        ..scenario(name, Verdict::Skip)
    };
    run_of(vec![
        scenario("refresh/rotation", Verdict::Pass),
        failure(),
        scenario("retry/always-401", Verdict::Warn),
        needs_logout("storage/logout"),
        needs_logout("storage/logout-twice"),
    ])
}

pub fn page(runs: &[RunResult]) -> String {
    let mut page = Vec::new();
    html::write_page(&mut page, runs).unwrap();
    String::from_utf8(page).unwrap()
}

pub fn json(runs: &[RunResult]) -> String {
    let mut json = Vec::new();
    write_results(&mut json, runs).unwrap();
    String::from_utf8(json).unwrap()
}

/// What `write` prints to a plain terminal.
pub fn printed(write: impl FnOnce(Terminal) -> std::io::Result<()>) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(Terminal::plain(file.reopen().unwrap())).unwrap();
    std::fs::read_to_string(file.path()).unwrap()
}
