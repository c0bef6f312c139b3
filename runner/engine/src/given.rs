//! The placeholders for what a scenario's user has set in the client.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use anyhow::{Context, Result};
use authstage_scenarios::model::Given;
use authstage_wire::placeholder::Values;

/// Below the ports that the system hands out, so that no stage takes one before the client does.
const PORTS: Range<u16> = 15_000..28_000;

pub fn with_given(values: Values, given: &Given, url: &str) -> Result<Values> {
    let redirect_uri = match &given.redirect_path {
        Some(path) => format!("http://127.0.0.1:{}{path}", free_port()?),
        None => String::new(),
    };
    let url = given
        .url_query
        .as_ref()
        .map_or(url.into(), |query| format!("{url}?{query}"));
    Ok(values
        .with("url", url)
        .with("scope", given.scope.clone().unwrap_or_default())
        .with("redirect_uri", redirect_uri))
}

/// Chosen at random, so that runs side by side do not meet.
pub fn free_port() -> Result<u16> {
    let mut tries = (0..100).map(|_| rand::random_range(PORTS));
    let free = tries.find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
    free.context("cannot find a free port for the client's callback")
}
