//! A scenario's requests as HAR 1.2, which browsers' network panels open.

use chrono::{DateTime, SecondsFormat};
use serde_json::{Value, json};

use crate::ScenarioResult;
use crate::trace::{Entry, Exchange, Message};

/// The redacted requests and replies of one scenario. Fields of our own start with `_`.
pub fn har(scenario: &ScenarioResult) -> Value {
    let exchanges = scenario.trace.exchanges();
    let entries: Vec<_> = exchanges
        .map(|(entry, exchange)| entry_of(scenario, entry, exchange))
        .collect();
    let comment = match scenario.trace.dropped {
        0 => format!("{}, redacted", scenario.name),
        dropped => format!(
            "{}, redacted; {dropped} events were left out",
            scenario.name
        ),
    };
    json!({"log": {
        "version": "1.2",
        "creator": {"name": "Authstage", "version": env!("CARGO_PKG_VERSION")},
        "comment": comment,
        "entries": entries,
    }})
}

fn entry_of(scenario: &ScenarioResult, entry: &Entry, exchange: &Exchange) -> Value {
    let started_ms = scenario.started_at_ms.saturating_add(entry.at_us / 1000);
    let started = i64::try_from(started_ms)
        .ok()
        .and_then(DateTime::from_timestamp_millis);
    let reply = exchange.reply.as_ref();
    let wait_ms = reply.map_or(0, |reply| reply.at_us.saturating_sub(entry.at_us)) as f64 / 1000.0;
    let status = reply.map_or(0, |reply| reply.status);
    let status_text = http::StatusCode::from_u16(status)
        .ok()
        .and_then(|code| code.canonical_reason());
    let no_reply = Message::default();
    let answer = reply.map_or(&no_reply, |reply| &reply.message);
    let query = exchange.url.split_once('?').map_or("", |(_, query)| query);

    let mut request = common_fields(&exchange.request);
    request["method"] = json!(exchange.method);
    request["url"] = json!(exchange.url);
    request["queryString"] = pairs(url::form_urlencoded::parse(query.as_bytes()));
    if exchange.request.body_bytes > 0 {
        request["postData"] = content(&exchange.request);
    }
    let mut response = common_fields(answer);
    response["status"] = json!(status);
    response["statusText"] = json!(status_text.unwrap_or_default());
    response["redirectURL"] = json!(answer.header("location").unwrap_or_default());
    response["content"] = content(answer);
    response["content"]["size"] = json!(answer.body_bytes);

    json!({
        "startedDateTime": started.unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true),
        "time": wait_ms,
        "request": request,
        "response": response,
        "cache": {},
        "timings": {"send": 0, "wait": wait_ms, "receive": 0},
        "_id": exchange.id,
        "_actor": entry.actor,
        "_step": entry.step,
        "_faults": exchange.faults,
        "_effects": exchange.effects,
        "_delivered": exchange.delivered,
    })
}

fn common_fields(message: &Message) -> Value {
    json!({
        "httpVersion": "HTTP/1.1",
        "cookies": [],
        "headers": pairs(message.headers.iter().map(|(name, value)| (name, value))),
        "headersSize": -1,
        "bodySize": message.body_bytes,
    })
}

fn content(message: &Message) -> Value {
    let mut content = json!({
        "mimeType": message.header("content-type").unwrap_or_default(),
        "text": message.body,
    });
    if message.truncated {
        content["comment"] = json!("truncated");
    }
    content
}

fn pairs<T: AsRef<str>>(pairs: impl Iterator<Item = (T, T)>) -> Value {
    pairs
        .map(|(name, value)| json!({"name": name.as_ref(), "value": value.as_ref()}))
        .collect()
}
