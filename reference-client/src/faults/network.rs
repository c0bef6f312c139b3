//! Bugs in the HTTP client that show only behind a proxy, a firewall or a gateway.

use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::{ClientBuilder, Request, Response, StatusCode, Version};
use url::Url;

use super::requests::body;
use super::{Bug, Fault};
use crate::http::{is_loopback, peer};
use crate::{Error, Result, Settings};

pub fn weaken_http(mut builder: ClientBuilder, settings: &Settings) -> ClientBuilder {
    if Bug::GzipUndecoded.is_on() {
        let offer = (ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        builder = builder
            .no_gzip()
            .default_headers(HeaderMap::from_iter([offer]));
    }
    if Bug::HeaderEverywhere.is_on() {
        builder = builder.default_headers(settings.headers.clone());
    }
    builder.tls_danger_accept_invalid_certs(Fault::TrustsAnyCertificate.is_on())
}

/// Fails as a direct connection would, without asking a name server about the stage.
pub fn skip_proxy(request: &Request) -> Result<()> {
    let url = request.url();
    let is_direct = Bug::IgnoresProxy.is_on()
        || (Bug::DiscoverySkipsProxy.is_on() && url.path().contains("/.well-known/"))
        || (Bug::RefreshSkipsProxy.is_on() && body(request).contains("refresh_token="));
    match is_direct && !is_loopback(url) {
        true => Err(Error::Network {
            peer: peer(url),
            cause: "no such host".into(),
        }),
        false => Ok(()),
    }
}

pub fn misread_head(response: Response) -> Result<Response> {
    let has_no_text = response.version() == Version::HTTP_2;
    match Bug::NeedsStatusText.is_on()
        && has_no_text
        && response.status() == StatusCode::UNAUTHORIZED
    {
        true => Err(Error::Invalid(
            "the MCP server answered with an unknown error".into(),
        )),
        false => Ok(response),
    }
}

/// The URL to which MCP requests go.
pub fn tidy_url(mut url: Url) -> Url {
    if Bug::TidiesUrl.is_on() {
        let path = url.path().trim_end_matches('/').to_lowercase();
        url.set_path(if path.is_empty() { "/mcp" } else { &path });
        url.set_query(None);
    }
    url
}
