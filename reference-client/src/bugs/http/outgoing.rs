//! A request in a form that rows can edit, and the kinds of request that they apply to.

use std::sync::Arc;

use base64::prelude::*;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, USER_AGENT};
use reqwest::{Method, Request};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::Settings;
use crate::mcp::{SESSION_HEADER, rpc};
use crate::transport::header_text;

#[derive(Clone)]
pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    /// The body if it is JSON, and otherwise null.
    pub json: Value,
    /// The body if it is a form, and otherwise empty.
    pub form: Vec<(String, String)>,
    /// The settings of the client that sends the request.
    pub settings: Arc<Settings>,
}

impl Outgoing {
    pub fn parse(request: Request, settings: Arc<Settings>) -> Self {
        let body = request.body().and_then(|body| body.as_bytes());
        let body = body.unwrap_or_default();
        let form = match header_text(request.headers(), CONTENT_TYPE) {
            Some("application/x-www-form-urlencoded") => body,
            _ => &[],
        };
        Self {
            method: request.method().clone(),
            url: request.url().clone(),
            headers: request.headers().clone(),
            json: serde_json::from_slice(body).unwrap_or_default(),
            form: form_urlencoded::parse(form).into_owned().collect(),
            settings,
        }
    }

    pub fn build(self) -> Request {
        let mut request = Request::new(self.method, self.url);
        *request.headers_mut() = self.headers;
        if !self.json.is_null() {
            *request.body_mut() = Some(self.json.to_string().into());
        } else if !self.form.is_empty() {
            let mut form = form_urlencoded::Serializer::new(String::new());
            *request.body_mut() = Some(form.extend_pairs(self.form).finish().into());
        }
        request
    }

    /// Another request of the same client, with no body and no credentials.
    pub fn bare(&self, method: Method, url: Url) -> Self {
        let user_agent = self.headers.get(USER_AGENT).cloned();
        Self {
            method,
            url,
            headers: HeaderMap::from_iter(user_agent.map(|value| (USER_AGENT, value))),
            json: Value::Null,
            form: Vec::new(),
            settings: self.settings.clone(),
        }
    }

    pub fn set_header(&mut self, name: &'static str, value: &str) {
        if let Ok(value) = value.parse() {
            self.headers.insert(name, value);
        }
    }

    pub fn drop_header(&mut self, name: &str) {
        self.headers.remove(name);
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        let (_, value) = self.form.iter().find(|(key, _)| key == name)?;
        Some(value)
    }

    /// Appends to the form, even if it has that parameter already.
    pub fn add_param(&mut self, name: &str, value: &str) {
        self.form.push((name.into(), value.into()));
    }

    /// Changes a parameter, provided that the form has it.
    pub fn replace_param(&mut self, name: &str, value: &str) {
        for (_, old) in self.form.iter_mut().filter(|(key, _)| key == name) {
            *old = value.into();
        }
    }

    pub fn drop_param(&mut self, name: &str) {
        self.form.retain(|(key, _)| key != name);
    }

    /// Removes `key` from the JSON object at `pointer`.
    pub fn drop_field(&mut self, pointer: &str, key: &str) {
        if let Some(Value::Object(fields)) = self.json.pointer_mut(pointer) {
            fields.shift_remove(key);
        }
    }

    /// What follows `scheme` in the Authorization header.
    pub fn credentials(&self, scheme: &str) -> Option<&str> {
        header_text(&self.headers, AUTHORIZATION)?.strip_prefix(scheme)
    }

    /// The client id and secret in a Basic header, decoded.
    pub fn basic(&self) -> Option<(String, String)> {
        let pair = BASE64_STANDARD.decode(self.credentials("Basic ")?).ok()?;
        let as_form = String::from_utf8(pair).ok()?.replacen(':', "=", 1);
        let mut pairs = form_urlencoded::parse(as_form.as_bytes()).into_owned();
        pairs.next()
    }

    pub fn set_basic(&mut self, id: &str, secret: &str) {
        let pair = BASE64_STANDARD.encode(format!("{id}:{secret}"));
        self.set_header("authorization", &format!("Basic {pair}"));
    }
}

pub fn any(_: &Outgoing) -> bool {
    true
}

/// A request for a metadata document, at its well-known location or wherever that redirects to.
pub fn metadata(request: &Outgoing) -> bool {
    let is_authorization = request
        .url
        .query_pairs()
        .any(|(name, _)| name == "response_type");
    request.method == Method::GET
        && header_text(&request.headers, ACCEPT) == Some("application/json")
        && !is_authorization
}

pub fn registration(request: &Outgoing) -> bool {
    request.json.get("redirect_uris").is_some()
}

/// A request with any grant, to the authorization server or to an identity provider.
pub fn grant(request: &Outgoing) -> bool {
    request.param("grant_type").is_some()
}

/// A request whose reply holds the tokens for the MCP server.
pub fn token(request: &Outgoing) -> bool {
    grant(request) && !id_token_exchange(request)
}

pub fn code_exchange(request: &Outgoing) -> bool {
    request.param("grant_type") == Some("authorization_code")
}

pub fn id_token_exchange(request: &Outgoing) -> bool {
    request.param("subject_token").is_some()
}

pub fn refresh(request: &Outgoing) -> bool {
    request.param("grant_type") == Some("refresh_token")
}

/// `initialize`, or the notification that follows it.
pub fn handshake(request: &Outgoing) -> bool {
    matches!(rpc::method(&request.json), "initialize" | rpc::INITIALIZED)
}

pub fn initialized(request: &Outgoing) -> bool {
    rpc::method(&request.json) == rpc::INITIALIZED
}

pub fn tool_list(request: &Outgoing) -> bool {
    rpc::method(&request.json) == "tools/list"
}

pub fn tool_call(request: &Outgoing) -> bool {
    rpc::method(&request.json) == "tools/call"
}

pub fn in_session(request: &Outgoing) -> bool {
    request.headers.contains_key(SESSION_HEADER)
}

pub fn session_end(request: &Outgoing) -> bool {
    request.method == Method::DELETE
}
