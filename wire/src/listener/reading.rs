//! Turns bytes from a connection into a [`Request`].

use std::time::Duration;

use axum::body::Body;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bytes::Bytes;
use http::HeaderValue;
use http::request::Parts;
use http_body_util::BodyExt;
use percent_encoding::percent_decode_str;
use url::form_urlencoded;

use super::Site;
use crate::{Endpoint, FORM, Ledger, Request, Response, SecretKind};

/// A larger request body gets a 413.
pub const REQUEST_BODY_LIMIT: usize = 1 << 20;

pub(super) const BODY_TIME: Duration = Duration::from_secs(10);
const MAX_PARAMS: usize = 256;

/// Reads a whole body, or gives the reply that says why not.
pub(super) async fn read_body(mut incoming: Body, time: Duration) -> Result<Bytes, Response> {
    let read = async {
        let mut body = Vec::new();
        while let Some(frame) = incoming.frame().await {
            let frame = frame.map_err(|_| Response::text(400, "the request body was cut short"))?;
            body.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if body.len() > REQUEST_BODY_LIMIT {
                return Err(Response::text(413, "a request body is at most 1 MiB"));
            }
        }
        Ok(Bytes::from(body))
    };
    let late = |_| Err(Response::text(408, "the request body took over 10 seconds"));
    let body = tokio::time::timeout(time, read).await;
    body.unwrap_or_else(late)
}

impl Site {
    pub(super) fn parse(&self, endpoint: Endpoint, head: Parts, body: Bytes) -> Request {
        let mut url = self.root.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        let mut headers = head.headers;
        // Each value is a slice of the connection's read buffer, which the journal must not pin.
        for value in headers.values_mut() {
            if let Ok(copy) = HeaderValue::from_bytes(value.as_bytes()) {
                *value = copy;
            }
        }
        let mut request = Request {
            id: self.wire.journal().next_request_id(),
            party: self.server.party(endpoint).unwrap_or(self.party),
            endpoint,
            method: head.method,
            url,
            headers,
            body,
            params: Vec::new(),
            json: None,
            presented: Vec::new(),
            bearer: None,
            sender: None,
        };
        let is_form = request.has_media_type(FORM);
        let form = form_urlencoded::parse(if is_form { &request.body } else { &[] });
        let params = request.url.query_pairs().chain(form).take(MAX_PARAMS);
        request.params = params.map(|(k, v)| (k.into(), v.into())).collect();
        if !is_form && !request.body.is_empty() {
            request.json = serde_json::from_slice(&request.body).ok();
        }
        note_secrets(&mut request, self.wire.ledger());
        request
    }
}

fn note_secrets(request: &mut Request, ledger: &Ledger) {
    if let Some(challenge) = request.param("code_challenge")
        && request.param("code_challenge_method") != Some("S256")
    {
        ledger.saw_plain_challenge(challenge);
    }
    if let Some(verifier) = request.param("code_verifier") {
        ledger.saw_verifier(verifier);
    }
    for credential in request.credentials() {
        ledger.saw_credential(&credential);
    }
    let in_header = match request.basic() {
        Some(basic) => (ledger.find(&basic.secret)).or_else(|| ledger.find(&basic.raw_secret)),
        None => (request.header("authorization"))
            .and_then(|value| ledger.find(value.split_whitespace().next_back()?)),
    };
    let in_params = request.params.iter();
    let in_params = in_params.filter_map(|(_, value)| ledger.find(value));
    request.bearer = in_header.filter(|secret| secret.kind == SecretKind::AccessToken);
    request.presented = in_header.into_iter().chain(in_params).collect();
}

/// A client's id and secret from a Basic header: form-decoded, as OAuth has it, and as they came.
#[derive(Clone, PartialEq, Eq)]
pub struct BasicCredentials {
    pub id: String,
    pub secret: String,
    pub raw_id: String,
    pub raw_secret: String,
}

impl BasicCredentials {
    /// Reads what follows `Basic `.
    pub fn parse(encoded: &str) -> Option<Self> {
        const BASE64: GeneralPurpose = GeneralPurpose::new(
            &base64::alphabet::STANDARD,
            GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
        );
        let pair = String::from_utf8(BASE64.decode(encoded).ok()?).ok()?;
        let (id, secret) = pair.split_once(':')?;
        let decode = |part: &str| {
            let spaced = part.replace('+', " ");
            percent_decode_str(&spaced).decode_utf8_lossy().into_owned()
        };
        Some(Self {
            id: decode(id),
            secret: decode(secret),
            raw_id: id.to_owned(),
            raw_secret: secret.to_owned(),
        })
    }
}
