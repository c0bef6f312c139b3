//! OAuth errors, and the three ways in which one is sent.

use authstage_wire::{Endpoint, Request, Response, error_description};
use serde_json::json;

#[derive(Debug)]
pub(crate) struct Refusal {
    pub error: &'static str,
    pub detail: String,
    /// The value for a `DPoP-Nonce` header.
    pub nonce: Option<String>,
}

impl Refusal {
    pub fn new(error: &'static str, detail: impl Into<String>) -> Self {
        Self {
            error,
            detail: detail.into(),
            nonce: None,
        }
    }

    pub fn request(detail: impl Into<String>) -> Self {
        Self::new("invalid_request", detail)
    }

    pub fn client(detail: impl Into<String>) -> Self {
        Self::new("invalid_client", detail)
    }

    pub fn grant(detail: impl Into<String>) -> Self {
        Self::new("invalid_grant", detail)
    }

    pub fn json(&self, request: &Request) -> Response {
        let (status, challenge) = match self.error {
            "invalid_client"
                if request.headers.contains_key("authorization")
                    || request.endpoint == Endpoint::Introspect =>
            {
                (401, Some("Basic realm=\"authstage\""))
            }
            "invalid_token" => (401, Some("Bearer error=\"invalid_token\"")),
            "insufficient_scope" => (403, Some("Bearer error=\"insufficient_scope\"")),
            "server_error" => (500, None),
            _ => (400, None),
        };
        let description = error_description(&self.detail);
        let body = json!({ "error": self.error, "error_description": description });
        let mut response = Response::json(status, &body);
        if let Some(challenge) = challenge {
            response = response.with_static("www-authenticate", challenge);
        }
        match &self.nonce {
            Some(nonce) => response.with("dpop-nonce", nonce),
            None => response,
        }
    }

    /// For a browser that cannot safely be sent back to the client.
    pub fn page(&self) -> Response {
        Response::text(400, format!("{}: {}\n", self.error, self.detail))
            .with_static("x-content-type-options", "nosniff")
    }

    /// For a redirect.
    pub fn params(&self) -> Vec<(&'static str, String)> {
        vec![
            ("error", self.error.to_owned()),
            ("error_description", error_description(&self.detail)),
        ]
    }
}
