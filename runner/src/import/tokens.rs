//! Carries over how a token endpoint's replies differ from the stage's.

use serde_json::{Map, Value, json};

use super::Draft;
use super::har::Exchange;
use super::vocabulary::{ERRORS, TOKEN_FIELDS, TOKEN_TYPES, known};

/// A token that really ran out sooner could do so within a step.
const SHORTEST_LIFE: u64 = 60;

/// Takes the first good reply of a grant for all of them.
pub fn carry_over(exchange: &Exchange, grant: &'static str, draft: &mut Draft) {
    let Some(reply) = exchange
        .reply
        .as_object()
        .filter(|it| it.contains_key("access_token"))
    else {
        return draft.leave_out("the fields of a token reply whose body the file does not have");
    };
    let (mut set, mut nulled, mut remove) = (Map::new(), Vec::new(), Vec::new());
    for name in TOKEN_FIELDS {
        match reply.get(*name) {
            Some(Value::Null) => nulled.push(name),
            Some(Value::String(text)) if text.is_empty() => {
                _ = set.insert((*name).into(), json!(""))
            }
            None if ["token_type", "expires_in"].contains(name) => remove.push(name),
            Some(_) | None => {}
        }
    }
    let kind = exchange.reply["token_type"]
        .as_str()
        .filter(|kind| !["Bearer", ""].contains(kind));
    match kind.map(|kind| known(TOKEN_TYPES, kind)) {
        Some(Some(kind)) => _ = set.insert("token_type".into(), json!(kind)),
        Some(None) => draft.leave_out("the tokens' type, which is not Bearer"),
        None => {}
    }
    let life = &exchange.reply["expires_in"];
    let as_text = life
        .as_str()
        .and_then(|text| text.parse::<u32>().ok())
        .map(u64::from);
    if let Some(seconds) = as_text
        .or(life.as_u64())
        .filter(|it| i64::try_from(*it).is_ok())
    {
        draft.set("lifetime", seconds.max(SHORTEST_LIFE));
        if seconds < SHORTEST_LIFE {
            draft.set("advertised_lifetime", seconds);
        }
        if as_text.is_some() && !exchange.is_form_reply {
            set.insert("expires_in".into(), json!(seconds.to_string()));
        }
    }
    if exchange.is_form_reply {
        draft.set("token_format", "form-unless-asked");
    }
    if exchange.reply["access_token"]
        .as_str()
        .is_some_and(|token| token.starts_with("eyJ"))
    {
        draft.set("access_token", "jwt");
    }
    if reply
        .keys()
        .any(|name| name != "access_token" && known(TOKEN_FIELDS, name).is_none())
    {
        draft.leave_out(
            "the provider's own fields in a token reply, for which `extra_field` stands",
        );
        set.insert("extra_field".into(), json!("x"));
    }
    let issued = exchange.reply["refresh_token"]
        .as_str()
        .filter(|token| !token.is_empty());
    match (grant, issued) {
        ("refresh_token", None) => draft.set("refresh", "omit"),
        ("refresh_token", same)
            if same == exchange.field("refresh_token") && !exchange.has_masked_tokens() =>
        {
            draft.set("refresh", "fixed")
        }
        _ => {}
    }
    if !(set.is_empty() && nulled.is_empty() && remove.is_empty()) {
        let patch = json!({ "if_status": 200, "set": set, "null": nulled, "remove": remove });
        draft
            .faults
            .push(json!({ "on": { "grant": grant }, "patch": patch, "optional": true }));
    }
}

/// The OAuth error of a reply. One that is not a known word is said to be left out.
pub fn error_of(error: Option<&str>, draft: &mut Draft) -> Option<&'static str> {
    Some(known(ERRORS, error?).unwrap_or_else(|| {
        draft.leave_out("an error code of the provider's own, for which `unknown_error` stands");
        "unknown_error"
    }))
}

/// The keys of a fault that answers as an exchange was answered.
pub fn failure(exchange: &Exchange, draft: &mut Draft) -> Value {
    let Some(status) = exchange.status else {
        return json!({ "drop": "before" });
    };
    let mut reply = match error_of(exchange.reply["error"].as_str(), draft) {
        Some(error) => json!({ "status": status, "json": { "error": error } }),
        None if exchange.reply.is_object() => {
            json!({ "status": status, "json": { "message": "It failed." } })
        }
        None => {
            json!({ "status": status, "body": "<html>It failed.</html>", "headers": { "content-type": "text/html" } })
        }
    };
    if let Some(seconds) = exchange.retry_after {
        // The scenario has to wait this out.
        reply["headers"]["retry-after"] = json!(seconds.min(2).to_string());
    }
    json!({ "reply": reply })
}
