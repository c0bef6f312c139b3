//! An `open` or an `http` with its placeholders filled, each escaped for the place that it goes into.

use authstage_wire::placeholder::{Fill, Values, names};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::command::{Command, Form};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Debug)]
pub struct WebRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
}

impl WebRequest {
    /// A URL with no host is the service's.
    pub fn of(command: &Command, values: &Values) -> Result<Self, String> {
        let (body, media_type) = body(command, values)?.unzip();
        let usual = if body.is_some() {
            Method::POST
        } else {
            Method::GET
        };
        let (method, url) = match (&command.open, &command.http) {
            (Some(url), _) => (Method::GET, url.as_str()),
            (None, line) => split_method(line.as_deref().unwrap_or_default(), usual)?,
        };
        let url = fill(url.trim(), values, escape_in_url);
        let service = Url::parse(&format!("http://localhost:{}", values.get("port"))).ok();
        let parsed = Url::options()
            .base_url(service.as_ref().filter(|_| url.starts_with('/')))
            .parse(&url);
        let mut headers = HeaderMap::new();
        let accept = if command.open.is_some() {
            "text/html,*/*;q=0.8"
        } else {
            "*/*"
        };
        headers.insert(ACCEPT, HeaderValue::from_static(accept));
        headers.extend(media_type.map(|name| (CONTENT_TYPE, HeaderValue::from_static(name))));
        for (name, value) in &command.headers {
            let bad = || format!("the header {name:?} is not valid in HTTP");
            let value = values.fill(value).parse().map_err(|_| bad())?;
            headers.insert(name.parse::<HeaderName>().map_err(|_| bad())?, value);
        }
        Ok(Self {
            method,
            url: parsed.map_err(|why| format!("{url:?} is not a URL: {why}"))?,
            headers,
            body,
        })
    }

    /// Such as `POST /call`.
    pub fn title(&self) -> String {
        format!("{} {}", self.method, self.url.path())
    }

    /// Why the browser may not send it to an application, if it may not.
    pub fn check_address(&self) -> Result<(), String> {
        match self.url.scheme() == "http" && authstage_wire::is_loopback(&self.url) {
            true => Ok(()),
            false => Err(format!(
                "{} is not plain HTTP on loopback; the browser goes only to http://localhost, a loopback address and the stage",
                format_args!(
                    "{}://{}",
                    self.url.scheme(),
                    self.url.host_str().unwrap_or_default()
                )
            )),
        }
    }
}

fn split_method(line: &str, usual: Method) -> Result<(Method, &str), String> {
    let is_word = |(word, _): &(&str, &str)| word.chars().all(|c| c.is_ascii_alphabetic());
    let Some((word, url)) = line.trim().split_once(' ').filter(is_word) else {
        return Ok((usual, line));
    };
    match word.to_uppercase().parse() {
        Ok(
            method @ (Method::GET
            | Method::HEAD
            | Method::POST
            | Method::PUT
            | Method::PATCH
            | Method::DELETE),
        ) => Ok((method, url)),
        _ => Err(format!(
            "`{word}` is not a method: use GET, HEAD, POST, PUT, PATCH or DELETE"
        )),
    }
}

fn body(command: &Command, values: &Values) -> Result<Option<(String, &'static str)>, String> {
    if let Some(json) = &command.json {
        let json = fill(json, values, escape_in_json);
        serde_json::from_str::<Value>(&json).map_err(|why| format!("`json` is not JSON: {why}"))?;
        return Ok(Some((json, "application/json")));
    }
    let form = command.form.as_ref().map(|form| match form {
        Form::Encoded(text) => fill(text, values, |_, value| encoded(value)),
        Form::Fields(fields) => form_urlencoded::Serializer::new(String::new())
            .extend_pairs(
                fields
                    .iter()
                    .map(|(name, value)| (name, values.fill(value))),
            )
            .finish(),
    });
    Ok(form.map(|form| (form, "application/x-www-form-urlencoded")))
}

/// `escape` is given the text so far and a value.
fn fill(mut template: &str, values: &Values, escape: fn(&str, &str) -> String) -> String {
    let mut filled = String::new();
    for name in names(template) {
        let Some((before, after)) = template.split_once(&format!("{{{{{name}}}}}")) else {
            continue;
        };
        filled += before;
        filled += &escape(&filled, values.get(name));
        template = after;
    }
    filled + template
}

fn encoded(value: &str) -> String {
    utf8_percent_encode(value, RESERVED).to_string()
}

/// Before the path, a value is a part of the address, or the whole URL.
fn escape_in_url(before: &str, value: &str) -> String {
    match before.replacen("://", "", 1).contains(['/', '?', '#']) {
        true => encoded(value),
        false => value.to_owned(),
    }
}

/// Outside a string, a value that is JSON itself stays so.
fn escape_in_json(before: &str, value: &str) -> String {
    let quotes = before
        .replace(r"\\", "")
        .replace(r#"\""#, "")
        .matches('"')
        .count();
    let quoted = Value::from(value).to_string();
    match quotes % 2 {
        1 => quoted[1..quoted.len() - 1].to_owned(),
        _ if serde_json::from_str::<Value>(value).is_ok() => value.to_owned(),
        _ => quoted,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn request(table: &str, values: &Values) -> Result<WebRequest, String> {
        WebRequest::of(&toml::from_str(table).unwrap(), values)
    }

    proptest! {
        #[test]
        fn a_value_stays_text_in_a_url_a_form_and_json(text in ".*") {
            let args = json!({ "text": text });
            let values = Values::default().with("port", "80").with("text", &text).with("args", args.to_string());
            let table = r#"
                http = "http://localhost:{{port}}/a?text={{text}}&b=1"
                json = '{"q\"": "{{text}}", "args": {{args}}}'
            "#;
            let sent = request(table, &values).unwrap();
            let pairs = vec![("text".to_owned(), text.clone()), ("b".into(), "1".into())];
            prop_assert_eq!(Vec::from_iter(sent.url.query_pairs().into_owned()), pairs.clone());
            prop_assert_eq!(sent.method, Method::POST);
            let body: Value = serde_json::from_str(&sent.body.unwrap()).unwrap();
            prop_assert_eq!(body, json!({ "q\"": text, "args": args }));
            let form = request("http = '/a'\nform = 'text={{text}}&b=1'", &values).unwrap().body.unwrap();
            prop_assert_eq!(Vec::from_iter(form_urlencoded::parse(form.as_bytes()).into_owned()), pairs);
        }
    }

    #[test]
    fn a_value_that_starts_a_url_is_an_address() {
        let values = Values::default().with("port", "81").with("next", "/go?a=b");
        for table in [
            "open = '{{next}}'",
            "open = 'http://localhost:{{port}}{{next}}'",
        ] {
            assert_eq!(
                request(table, &values).unwrap().url.as_str(),
                "http://localhost:81/go?a=b"
            );
        }
    }
}
