//! A request and its reply, as they travelled.

use std::collections::HashSet;

use bytes::Bytes;
use http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::{BasicCredentials, Endpoint, Party, RequestId, SecretId};

/// A request as it arrived, with what the listener and the server's router read from it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub party: Party,
    pub endpoint: Endpoint,
    #[serde(with = "http_serde::method")]
    pub method: http::Method,
    /// Absolute, with its query.
    pub url: url::Url,
    #[serde(with = "http_serde::header_map")]
    pub headers: HeaderMap,
    #[serde(serialize_with = "crate::body_text::serialize")]
    pub body: Bytes,
    /// The query, then the fields of a form body, decoded and in order.
    pub params: Vec<(String, String)>,
    /// The body, if it is JSON.
    pub json: Option<serde_json::Value>,
    /// The ledger's secrets in the Authorization header or as the whole value of a parameter.
    pub presented: Vec<SecretId>,
    /// The one of them that is an access token in the Authorization header.
    pub bearer: Option<SecretId>,
    /// The process that sent it, if that is the client's and can be seen.
    #[serde(default)]
    pub sender: Option<Sender>,
}

/// One of the client's processes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    pub pid: u32,
    /// The command that it belongs to, such as `call#2`.
    pub name: String,
}

impl Request {
    /// The first value of a query or form parameter. An empty one counts as absent.
    pub fn param(&self, name: &str) -> Option<&str> {
        let mut named = self
            .params
            .iter()
            .filter(|(key, value)| key == name && !value.is_empty());
        named.next().map(|(_, value)| value.as_str())
    }

    /// The parameters that are given twice. RFC 8707 and RFC 8693 each allow one to repeat.
    pub fn repeated_params(&self) -> impl Iterator<Item = &str> {
        let mut seen = HashSet::new();
        let given = self.params.iter().filter(|(_, value)| !value.is_empty());
        let names = given.map(|(name, _)| name.as_str());
        names.filter(move |name| !["resource", "audience"].contains(name) && !seen.insert(*name))
    }

    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The credentials in the Authorization header, if it uses `scheme`, in any case.
    pub fn authorization(&self, scheme: &str) -> Option<&str> {
        let (used, credentials) = self.header("authorization")?.split_once(' ')?;
        used.eq_ignore_ascii_case(scheme)
            .then(|| credentials.trim())
    }

    /// The credentials of a well-formed Basic header.
    pub fn basic(&self) -> Option<BasicCredentials> {
        BasicCredentials::parse(self.authorization("basic")?)
    }

    /// Whether Content-Type names this media type, whatever its parameters.
    pub fn has_media_type(&self, media_type: &str) -> bool {
        let found = self.header("content-type").unwrap_or_default();
        let found = found.split(';').next().unwrap_or_default();
        found.trim().eq_ignore_ascii_case(media_type)
    }

    /// The OAuth grant type.
    pub fn grant(&self) -> Option<&str> {
        self.param("grant_type")
    }

    /// The JSON-RPC method.
    pub fn rpc(&self) -> Option<&str> {
        self.json.as_ref()?.get("method")?.as_str()
    }

    /// The tool that a `tools/call` names.
    pub fn tool(&self) -> Option<&str> {
        let name = self.json.as_ref()?.pointer("/params/name")?.as_str();
        name.filter(|_| self.rpc() == Some("tools/call"))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    pub status: u16,
    #[serde(with = "http_serde::header_map")]
    pub headers: HeaderMap,
    /// Empty for a stream, whose chunks follow as events.
    #[serde(serialize_with = "crate::body_text::serialize")]
    pub body: Bytes,
}
