//! The device authorization grant (RFC 8628).

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::token_endpoint::TokenEndpoint;
use super::{Params, Tokens, desktop};
use crate::secret::Secret;
use crate::settings::Grant;
use crate::{Bug, Error, Result, Settings, output};

/// The default wait between polls, and what `slow_down` adds to it.
const STEP: Duration = Duration::from_secs(5);

pub async fn run(
    tokens: &TokenEndpoint<'_>,
    settings: &Settings,
    mut scope: Params,
) -> Result<Tokens> {
    let Some(endpoint) = &tokens.server.device_authorization_endpoint else {
        return Err(Error::Invalid(format!(
            "{} offers no device login",
            tokens.server.issuer
        )));
    };
    let endpoint = tokens
        .http
        .check_url("the device authorization endpoint", endpoint)?;
    scope.extend(tokens.resource_param());
    let offer = tokens.post("the device login", &endpoint, scope).await?;
    let device_code = Secret::from(offer.require("device_code")?);

    let page = offer
        .text("verification_uri_complete")
        .map_or_else(|| offer.require("verification_uri"), Ok)?;
    let page = tokens.http.check_url("the verification page", page)?;
    output::note(format_args!("Your code is {}", offer.require("user_code")?));
    desktop::system().open(&page);

    let mut interval = offer.seconds("interval").unwrap_or(STEP);
    // The server's own limit comes first: it knows how long its polling takes.
    let deadline = Instant::now()
        + offer
            .seconds("expires_in")
            .unwrap_or(settings.login_timeout);
    while Instant::now() + interval < deadline {
        let hurry = if Bug::PollsTooFast.is_on() { 50 } else { 1 };
        sleep(interval / hurry).await;
        let params = vec![
            ("grant_type", Grant::DeviceCode.wire_name().into()),
            ("device_code", device_code.expose().into()),
        ];
        match tokens.redeem("the device code", params).await {
            Err(Error::Refused(refusal)) if refusal.code == "authorization_pending" => {}
            Err(Error::Refused(refusal)) if refusal.code == "slow_down" => interval += STEP,
            Err(Error::Timeout(_)) => interval *= 2,
            outcome => return outcome,
        }
    }
    Err(Error::Invalid(
        "the device code expired before it was approved; log in again".into(),
    ))
}
