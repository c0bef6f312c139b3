//! The placeholders for what a scenario's user has set in the client.

use anyhow::Result;
use authstage_scenarios::model::Given;
use authstage_wire::placeholder::Values;

use crate::machine::port::free_port;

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
