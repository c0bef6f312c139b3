//! The replies of the control API. All but [`Tokens`] and [`Callback`] are redacted.

use std::collections::BTreeMap;

use authstage_fake_as::{AuthServer, GrantView, Minted};
use authstage_report::trace::Entry;
use authstage_report::{Finding, Redacted, Trace, one_for_each_problem};
use authstage_wire::{Fault, FaultId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::serve::traffic::as_it_happened;
use crate::serve::{LiveStage, kinds};
use authstage_judge::Secrets;
use authstage_judge::live::recent;

/// Enough for a full page of entries, with all that became of each.
const PAGE_EVENTS: usize = 2500;
const MAX_GRANTS: usize = 100;
const MAX_TOKENS: usize = 200;
const MAX_CLIENT_TEXT: usize = 300;

/// The change has been made.
#[derive(Serialize, JsonSchema)]
pub struct Done {
    pub ok: bool,
}

/// How the stage stands.
#[derive(Serialize, JsonSchema)]
pub struct Status {
    pub mcp_url: String,
    /// Of the authorization server that the resource trusts now.
    pub issuer: String,
    /// How many requests have arrived since the last reset.
    pub requests: u64,
    /// How far the clock has been moved.
    pub clock_advanced_seconds: u64,
    /// For each bounded table that has overflowed, how many entries it dropped. `log` counts the
    /// events that came too fast to be shown or judged.
    pub dropped: BTreeMap<&'static str, u64>,
}

impl Status {
    pub fn of(live: &LiveStage) -> Self {
        let stage = &live.stage;
        let mut dropped = BTreeMap::new();
        for (table, count) in live.servers().flat_map(|it| it.snapshot().dropped) {
            *dropped.entry(table).or_default() += count;
        }
        dropped.extend([
            ("log", live.monitor.now().skipped),
            ("journal", stage.journal().dropped()),
            ("ledger", stage.ledger().dropped()),
        ]);
        dropped.retain(|_, count| *count > 0);
        Self {
            mcp_url: stage.mcp_url().to_owned(),
            issuer: live.trusted().issuer().to_owned(),
            requests: stage.journal().requests(),
            clock_advanced_seconds: stage.clock().advanced().as_secs(),
            dropped,
        }
    }
}

/// The faults in force, in the order armed.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Faults {
    pub faults: Vec<ArmedFault>,
}

impl Faults {
    pub fn of(live: &LiveStage) -> Self {
        let faults = ArmedFault::all(live, live.stage.faults().armed());
        Self { faults }
    }
}

/// A fault in force.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ArmedFault {
    pub id: u32,
    #[schemars(with = "String")]
    pub description: Redacted,
    /// How often it has fired.
    pub fired: u32,
    #[schemars(with = "Fault")]
    pub fault: Value,
}

impl ArmedFault {
    pub fn all(live: &LiveStage, faults: Vec<(FaultId, Fault)>) -> Vec<Self> {
        let text = json!(faults).to_string();
        let secrets = recent::for_text(live.stage.ledger(), text.as_bytes());
        let view = |(id, fault): (FaultId, Fault)| Self {
            id: id.0,
            description: secrets.redact(fault.describe()),
            fired: live.stage.faults().fired(id),
            fault: redact_json(json!(fault), &secrets),
        };
        faults.into_iter().map(view).collect()
    }
}

fn redact_json(value: Value, secrets: &Secrets) -> Value {
    match value {
        Value::String(text) => secrets.redact(text).as_str().into(),
        Value::Array(items) => items
            .into_iter()
            .map(|it| redact_json(it, secrets))
            .collect(),
        Value::Object(fields) => (fields.into_iter())
            .map(|(key, it)| (secrets.redact(key).to_string(), redact_json(it, secrets)))
            .collect(),
        other => other,
    }
}

/// Tokens that the resource and the token endpoint take.
#[derive(Serialize, JsonSchema)]
pub struct Tokens {
    grant: u32,
    access_token: String,
    refresh_token: Option<String>,
    expires_in: u64,
}

impl From<Minted> for Tokens {
    fn from(minted: Minted) -> Self {
        Self {
            grant: minted.grant.0,
            access_token: minted.access_token,
            refresh_token: minted.refresh_token,
            expires_in: minted.expires_in,
        }
    }
}

/// Where the authorization server sends the user back to.
#[derive(Serialize, JsonSchema)]
pub struct Callback {
    pub callback_url: String,
}

/// A part of the journal.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct JournalPage {
    /// Requests with their replies, and other events, as in the `trace` of a JSON report.
    #[schemars(with = "Vec<BTreeMap<String, Value>>")]
    pub entries: Vec<Entry>,
    /// Where the next page starts.
    pub next: u64,
    /// Whether that page already has anything.
    pub more: bool,
    /// How many events the journal has dropped from its middle.
    pub dropped: u64,
}

impl JournalPage {
    pub fn of(live: &LiveStage, from: u64) -> Self {
        let journal = live.stage.journal();
        let events = journal.page(from, PAGE_EVENTS);
        let secrets = recent::for_events(live.stage.ledger(), &events);
        let (trace, rest) = Trace::first_of(&events, secrets.scanner());
        Self {
            entries: trace.entries.into_iter().map(as_it_happened).collect(),
            next: rest.unwrap_or(events.last().map_or(from, |event| event.seq + 1)),
            more: rest.is_some() || events.len() == PAGE_EVENTS,
            dropped: journal.dropped(),
        }
    }
}

/// What an entry's `endpoint` or `operation` can be, apart from a client's own extensions.
#[derive(Serialize, JsonSchema)]
pub struct Kinds {
    pub kinds: Vec<&'static str>,
}

impl Kinds {
    pub fn of(_: &LiveStage) -> Self {
        Self {
            kinds: kinds::all(),
        }
    }
}

/// What the client has got wrong since the last reset.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    /// Each has `rule`, `level`, `basis`, `message` and `request`, as in a JSON report.
    #[schemars(with = "Vec<BTreeMap<String, Value>>")]
    pub findings: Vec<Finding>,
    /// Whether there were more repeats of these rules than are kept.
    pub truncated: bool,
    /// How many events came too fast to be judged.
    pub unjudged: u64,
}

impl Findings {
    pub fn of(live: &LiveStage) -> Self {
        let seen = live.monitor.now();
        Self {
            findings: seen.review.findings(),
            truncated: seen.review.left_out > 0,
            unjudged: seen.skipped,
        }
    }
}

/// The findings by their causes.
#[derive(Serialize, JsonSchema)]
pub struct Problems {
    /// The finding that shows each best, worst first.
    #[schemars(with = "Vec<BTreeMap<String, Value>>")]
    pub problems: Vec<Finding>,
    /// How many events came too fast to be judged.
    pub unjudged: u64,
}

impl Problems {
    pub fn of(live: &LiveStage) -> Self {
        let found = Findings::of(live);
        Self {
            problems: one_for_each_problem(found.findings),
            unjudged: found.unjudged,
        }
    }
}

/// The newest hundred grants, oldest first.
#[derive(Serialize, JsonSchema)]
pub struct Grants {
    pub grants: Vec<Grant>,
    /// How many grants have tokens.
    pub total: usize,
}

/// One login.
#[derive(Serialize, JsonSchema)]
pub struct Grant {
    pub id: u32,
    #[schemars(with = "String")]
    pub client_id: Redacted,
    #[schemars(with = "Option<String>")]
    pub client_name: Option<Redacted>,
    /// Separated by spaces.
    #[schemars(with = "String")]
    pub scope: Redacted,
    pub revoked: bool,
    /// Whether the resource trusts the authorization server that made it.
    pub trusted: bool,
    /// The newest two hundred.
    pub tokens: Vec<Token>,
}

/// A token, by its label.
#[derive(Serialize, JsonSchema)]
pub struct Token {
    #[schemars(with = "String")]
    pub label: Redacted,
    /// The code or refresh token that bought it.
    pub parent: Option<String>,
    pub standing: authstage_wire::Standing,
    /// The seconds that it really has left.
    pub expires_in: Option<u64>,
}

impl Grants {
    pub fn of(live: &LiveStage) -> Self {
        let mut all = Vec::new();
        for server in live.servers() {
            all.extend(server.snapshot().grants.into_iter().map(|it| (server, it)));
        }
        all.sort_by_key(|(_, grant)| grant.id);
        let total = all.len();
        let grants = Grant::all(live, all.split_off(total.saturating_sub(MAX_GRANTS)));
        Self { grants, total }
    }
}

impl Grant {
    pub fn all(live: &LiveStage, grants: Vec<(&AuthServer, GrantView)>) -> Vec<Self> {
        let trusted = live.trusted().issuer();
        let texts = grants
            .iter()
            .map(|(_, it)| (&it.client_id, &it.client_name, &it.scopes));
        let text = json!(texts.collect::<Vec<_>>()).to_string();
        let secrets = recent::for_text(live.stage.ledger(), text.as_bytes());
        let redact = |text: &str| {
            secrets
                .scanner()
                .excerpt(text.as_bytes(), 0..MAX_CLIENT_TEXT)
        };
        let view = |(server, mut grant): (&AuthServer, GrantView)| {
            grant.tokens.sort_by_key(|token| token.id.number);
            let old = grant.tokens.len().saturating_sub(MAX_TOKENS);
            let tokens = grant.tokens.iter().skip(old).map(|token| Token {
                label: redact(&token.id.to_string()),
                parent: token.parent.map(|parent| parent.to_string()),
                standing: token.standing,
                expires_in: token.expires_in,
            });
            Self {
                id: grant.id.0,
                client_id: redact(&grant.client_id),
                client_name: grant.client_name.as_deref().map(redact),
                scope: redact(&grant.scopes.join(" ")),
                revoked: grant.revoked,
                trusted: server.issuer() == trusted,
                tokens: tokens.collect(),
            }
        };
        grants.into_iter().map(view).collect()
    }
}

/// A scenario file.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Saved {
    #[schemars(with = "String")]
    pub toml: Redacted,
}
