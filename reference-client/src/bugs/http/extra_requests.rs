//! The bugs that send more requests than they should, or fewer.

use reqwest::header::LOCATION;
use reqwest::{Method, Response, Version};

use super::Action::*;
use super::outgoing::*;
use super::{Next, Row};
use crate::bugs::Bug::*;
use crate::http::is_loopback;
use crate::mcp::rpc;
use crate::transport::{header_text, peer};
use crate::{Error, Result};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    (NoSessionDelete, session_end, Intercept(|_, _| Box::pin(async { Err(Error::SessionEnded) }))),
    (ProbesWithGet, challenge_probe, Intercept(|next, request| Box::pin(get_first(next, request)))),
    (RegistersThrice, registration, Intercept(|next, request| Box::pin(register_thrice(next, request)))),
    (RedeemsCodeTwice, code_exchange, Intercept(|next, request| Box::pin(redeem_twice(next, request)))),
    (FetchesSchemaRefs, tool_list, Intercept(|next, request| Box::pin(fetch_schema_refs(next, request)))),
    (RequestStorm, tool_call, Intercept(|next, request| Box::pin(poll_first(next, request)))),
    (RequestStorm, any, IgnoreDeadline),
    (CallsTwice, tool_call, Intercept(|next, request| Box::pin(call_twice(next, request)))),
    (NoBearerOnCall, tool_call, Intercept(|next, request| Box::pin(try_without_token(next, request)))),
    (FollowsRedirects, any, Intercept(|next, request| Box::pin(follow_redirects(next, request)))),
    (FollowsRedirects, any, IgnoreDeadline),
    (NeedsStatusText, any, Intercept(|next, request| Box::pin(need_status_text(next, request)))),
    (IgnoresProxy, any, Intercept(|next, request| Box::pin(skip_proxy(next, request)))),
    (DiscoverySkipsProxy, well_known, Intercept(|next, request| Box::pin(skip_proxy(next, request)))),
    (RefreshSkipsProxy, refresh, Intercept(|next, request| Box::pin(skip_proxy(next, request)))),
];

/// The ping that `mcp login` sends to get the server's challenge.
fn challenge_probe(request: &Outgoing) -> bool {
    let has_token = request.headers.contains_key("authorization");
    rpc::method(&request.json) == "ping" && request.json["id"] == 0 && !has_token
}

fn well_known(request: &Outgoing) -> bool {
    request.url.path().contains("/.well-known/")
}

async fn get_first(next: Next<'_>, request: Outgoing) -> Result<Response> {
    let mut get = request.bare(Method::GET, request.url.clone());
    get.set_header("accept", "application/json");
    if next.send(get).await?.status() != 401 {
        return Err(Error::Invalid("the server does not ask for OAuth".into()));
    }
    next.send(request).await
}

async fn register_thrice(next: Next<'_>, request: Outgoing) -> Result<Response> {
    next.send(request.clone()).await?;
    next.send(request.clone()).await?;
    next.send(request).await
}

async fn redeem_twice(next: Next<'_>, request: Outgoing) -> Result<Response> {
    let first = next.send(request.clone()).await;
    next.send(request).await.and(first)
}

/// Reads a listing of its own, since the client's listing may be a stream that can be read only once.
async fn fetch_schema_refs(next: Next<'_>, request: Outgoing) -> Result<Response> {
    let mut own = request.clone();
    own.json["id"] = (9000 + request.json["id"].as_u64().unwrap_or_default()).into();
    let listing = next.read(next.send(own).await?).await?;
    for rest in listing.text().split(r#""$ref":""#).skip(1) {
        if let Some(Ok(url)) = rest.split('"').next().map(str::parse) {
            next.send(request.bare(Method::GET, url)).await?;
        }
    }
    next.send(request).await
}

async fn poll_first(next: Next<'_>, request: Outgoing) -> Result<Response> {
    let poll = request.bare(Method::HEAD, request.url.clone());
    for _ in 0..100_000 {
        next.send(poll.clone()).await?;
    }
    next.send(request).await
}

async fn call_twice(next: Next<'_>, request: Outgoing) -> Result<Response> {
    let first = next.send(request.clone()).await?;
    if !first.status().is_success() {
        return Ok(first);
    }
    next.read(first).await?;
    next.send(request).await
}

async fn try_without_token(next: Next<'_>, request: Outgoing) -> Result<Response> {
    let mut without_token = request.clone();
    without_token.drop_header("authorization");
    next.send(without_token).await?;
    next.send(request).await
}

async fn follow_redirects(next: Next<'_>, mut request: Outgoing) -> Result<Response> {
    for _ in 0..250 {
        let response = next.send(request.clone()).await?;
        match header_text(response.headers(), LOCATION).map(str::parse) {
            Some(Ok(target)) => request.url = target,
            _ => return Ok(response),
        }
    }
    next.send(request).await
}

async fn need_status_text(next: Next<'_>, request: Outgoing) -> Result<Response> {
    let response = next.send(request).await?;
    if response.version() == Version::HTTP_2 && response.status() == 401 {
        let message = "the MCP server answered with an unknown error";
        return Err(Error::Invalid(message.into()));
    }
    Ok(response)
}

/// Fails as a direct connection would, without asking a name server about the stage.
async fn skip_proxy(next: Next<'_>, request: Outgoing) -> Result<Response> {
    if is_loopback(&request.url) {
        return next.send(request).await;
    }
    Err(Error::Network {
        peer: peer(&request.url),
        cause: "no such host".into(),
    })
}
