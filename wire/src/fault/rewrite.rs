//! Scripted replies, and patches to real ones.

use std::collections::BTreeMap;

use http::HeaderName;
use http::header::{LOCATION, WWW_AUTHENTICATE};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::Template;
use super::matching::spelled;
use crate::placeholder::Fill;
use crate::pointer::{put, steps};
use crate::{EVENT_STREAM, EventData, FORM, Patch, Response, ScriptedReply, Server, header_value};

/// Stands in for the padding, since megabytes are slow to pass through a serialiser.
const PADDING_MARK: &str = "authstage-padding";

impl ScriptedReply {
    pub(crate) fn render(&self, template: &Template, server: &dyn Server) -> Response {
        let mut response = match (&self.json, &self.body) {
            (Some(json), _) => Response::json(self.status, &template.fill_json(json)),
            (None, Some(body)) => Response::text(self.status, template.fill(body)),
            (None, None) => Response::empty(self.status),
        };
        if self.status == 401 {
            for challenge in server.challenges(template.request) {
                let value = header_value(&challenge);
                response.headers.append(WWW_AUTHENTICATE, value);
            }
        }
        set_headers(&mut response, &self.headers, template);
        response
    }
}

impl Patch {
    pub(crate) fn apply(&self, response: &mut Response, template: &Template) {
        let real = edit_body(
            response,
            |json| self.edit(json, template),
            self.edits_json(),
        );
        let template = Template {
            real: real.as_ref(),
            ..*template
        };
        if let Some(bytes) = self.pad
            && let Ok(body) = std::str::from_utf8(&response.body)
            && let Some((before, after)) = body.rsplit_once(PADDING_MARK)
        {
            response.body = [before, &"x".repeat(bytes), after].concat().into();
        }
        response.status = self.status.unwrap_or(response.status);
        self.edit_redirect(response, &template);
        set_headers(response, &self.headers, &template);
        if let Some(length) = self.truncate {
            response.body.truncate(length);
        }
    }

    /// Whether it changes the JSON of a body, and not only what is around it.
    pub fn edits_json(&self) -> bool {
        !(self.set.is_empty() && self.null.is_empty() && self.remove.is_empty())
            || self.pad.is_some()
    }

    fn edit(&self, real: &Value, template: &Template) -> Value {
        let template = Template {
            real: Some(real),
            ..*template
        };
        let mut json = real.clone();
        for key in &self.remove {
            put(&mut json, &steps(key), None);
        }
        for key in &self.null {
            put(&mut json, &steps(key), Some(Value::Null));
        }
        for (key, value) in &self.set {
            put(&mut json, &steps(key), Some(template.fill_json(value)));
        }
        if self.pad.is_some() {
            put(&mut json, &steps("padding"), Some(PADDING_MARK.into()));
        }
        json
    }

    fn edit_redirect(&self, response: &mut Response, template: &Template) {
        let location = response.headers.get(LOCATION);
        let location = location.and_then(|value| Url::parse(value.to_str().ok()?).ok());
        let is_edited = !self.redirect.is_empty() || self.redirect_path.is_some();
        let Some(mut url) = location.filter(|_| is_edited) else {
            return;
        };
        let mut pairs: Vec<_> = url.query_pairs().into_owned().collect();
        pairs.retain(|(name, _)| !self.redirect.contains_key(name));
        for (name, values) in &self.redirect {
            pairs.extend(values.lines().map(|it| (name.clone(), template.fill(it))));
        }
        url.query_pairs_mut().clear().extend_pairs(pairs);
        if let Some(path) = &self.redirect_path {
            url.set_path(path);
        }
        let location = header_value(url.as_str());
        response.headers.insert(LOCATION, location);
    }
}

/// Finds the JSON in a body, a form or the last event of a stream, and returns it as it was.
fn edit_body(
    response: &mut Response,
    edit: impl Fn(&Value) -> Value,
    write: bool,
) -> Option<Value> {
    let body = std::str::from_utf8(&response.body).ok()?;
    let (real, edited): (Value, String);
    if response.is(FORM) {
        real = form_urlencoded::parse(body.as_bytes())
            .into_owned()
            .collect();
        let mut form = form_urlencoded::Serializer::new(String::new());
        for (name, value) in edit(&real).as_object()? {
            form.append_pair(name, &spelled(value));
        }
        edited = form.finish();
    } else if response.is(EVENT_STREAM) {
        let EventData { text, span } = EventData::all(body).pop()?;
        real = serde_json::from_str(&text).ok()?;
        edited = format!(
            "{}{}{}",
            &body[..span.start],
            edit(&real),
            &body[span.end..]
        );
    } else {
        real = serde_json::from_str(body).ok()?;
        edited = edit(&real).to_string();
    }
    if write {
        response.body = edited.into();
    }
    Some(real)
}

fn set_headers(response: &mut Response, headers: &BTreeMap<String, String>, template: &Template) {
    for (name, values) in headers {
        let Ok(name) = HeaderName::try_from(name) else {
            continue;
        };
        response.headers.remove(&name);
        for line in values.lines().filter(|line| !line.is_empty()) {
            let value = header_value(&template.fill(line));
            response.headers.append(&name, value);
        }
    }
}
