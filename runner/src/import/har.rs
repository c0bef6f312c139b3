//! Reads the requests of a HAR file, as browsers and proxies write it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

/// No message of OAuth is longer.
const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Log {
    entries: Vec<Entry>,
}

/// Writers leave out what they lack, or make it null.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    started_date_time: Option<String>,
    time: Option<f64>,
    request: Message,
    response: Option<Message>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    method: Option<String>,
    url: Option<String>,
    status: Option<i64>,
    headers: Option<Vec<Pair>>,
    #[serde(alias = "postData")]
    content: Option<Body>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Body {
    text: Option<String>,
    encoding: Option<String>,
    params: Option<Vec<Pair>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pair {
    name: String,
    value: Option<String>,
}

/// One request and its reply.
pub struct Exchange {
    pub url: Url,
    pub is_post: bool,
    /// The fields of its body, be that a form or JSON.
    pub sent: Value,
    pub has_basic: bool,
    /// None if no reply came.
    pub status: Option<u16>,
    /// The fields of the reply, or null if it has none.
    pub reply: Value,
    pub is_form_reply: bool,
    pub retry_after: Option<u16>,
    pub location: Option<Url>,
    /// In milliseconds.
    pub began: i64,
    pub ended: i64,
}

impl Exchange {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.sent[name].as_str().filter(|text| !text.is_empty())
    }

    /// Whether a sanitiser has put one text, such as `[REDACTED]`, in place of the tokens.
    pub fn has_masked_tokens(&self) -> bool {
        let tokens = [&self.sent, &self.reply].map(|fields| fields["refresh_token"].as_str());
        tokens
            .into_iter()
            .flatten()
            .filter(|token| !token.is_empty())
            .any(|token| {
                self.reply["access_token"] == token
                    || token.to_lowercase().contains("redact")
                    || !token.contains(char::is_alphanumeric)
            })
    }

    pub fn is_ok(&self) -> bool {
        matches!(self.status, Some(200..300)) && self.reply["error"].is_null()
    }
}

impl Message {
    fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().flatten();
        headers
            .find(|it| it.name.eq_ignore_ascii_case(name))?
            .value
            .as_deref()
    }

    fn is_form(&self) -> bool {
        (self.header("content-type")).is_some_and(|kind| kind.contains("x-www-form-urlencoded"))
    }

    /// A body that is not JSON is read as a form if it `may_be_form`.
    fn fields(&self, may_be_form: bool) -> Option<Value> {
        let body = self.content.as_ref()?;
        let text = body
            .text
            .as_deref()
            .filter(|text| (1..=MAX_BODY_BYTES).contains(&text.len()));
        let Some(text) = text else {
            let pairs = body.params.as_ref()?.iter();
            return Some(
                Map::from_iter(pairs.map(|it| (it.name.clone(), it.value.clone().into()))).into(),
            );
        };
        let bytes = match body.encoding.as_deref() {
            Some("base64") => BASE64_STANDARD.decode(text).ok()?,
            _ => text.into(),
        };
        let as_form = || {
            let pairs = form_urlencoded::parse(&bytes).into_owned();
            Map::from_iter(pairs.map(|(name, value)| (name, value.into()))).into()
        };
        (serde_json::from_slice(&bytes).ok()).or_else(|| may_be_form.then(as_form))
    }
}

/// In the order that they began.
pub fn exchanges(log: Log) -> Vec<Exchange> {
    let mut exchanges = Vec::from_iter(log.entries.into_iter().filter_map(|entry| {
        let (request, response) = (entry.request, entry.response.unwrap_or_default());
        let url = Url::parse(request.url.as_deref()?).ok()?;
        let date = entry
            .started_date_time
            .and_then(|it| chrono::DateTime::parse_from_rfc3339(&it).ok());
        let began = date.map_or(0, |date| date.timestamp_millis());
        let is_post = request.method.as_deref() == Some("POST");
        // Most of a browser's file is scripts and images.
        let is_of_use = is_post || url.path().contains("/.well-known/");
        Some(Exchange {
            is_post,
            sent: request.fields(true).unwrap_or_default(),
            has_basic: request
                .header("authorization")
                .is_some_and(|it| it.starts_with("Basic")),
            status: (response.status.filter(|status| (200..600).contains(status)))
                .map(|status| status as u16),
            reply: is_of_use
                .then(|| response.fields(response.is_form()))
                .flatten()
                .unwrap_or_default(),
            is_form_reply: response.is_form(),
            retry_after: response
                .header("retry-after")
                .and_then(|it| it.parse().ok()),
            location: response.header("location").and_then(|it| url.join(it).ok()),
            began,
            ended: began.saturating_add(entry.time.unwrap_or_default() as i64),
            url,
        })
    }));
    exchanges.sort_by_key(|exchange| exchange.began);
    exchanges
}
