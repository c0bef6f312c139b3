//! Bugs in deciding whether a request to the MCP server is sent again.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use reqwest::{Response, StatusCode};
use serde_json::Value;

use super::{Bug, Fault, active};
use crate::mcp::{Tried, rpc};
use crate::oauth::{Authorizer, Challenge};
use crate::{Error, Result};

static RESENDS: AtomicU32 = AtomicU32::new(0);
static CALL_REFUSED: AtomicBool = AtomicBool::new(false);

/// The status to act on. A success means that the reply is taken as it is.
pub async fn misjudge(
    response: &Response,
    message: Option<&Value>,
    authorizer: &Authorizer,
) -> Result<StatusCode> {
    let status = response.status();
    if Bug::EndedSessionEndsLogin.is_on() && status == StatusCode::NOT_FOUND {
        authorizer.log_out().await?;
    }
    if Bug::HangsOnReply.is_on()
        && status.is_success()
        && message.map(rpc::method) == Some("tools/call")
    {
        std::future::pending::<()>().await;
    }
    if Bug::NeedsInvalidToken.is_on()
        && authorizer.stored()?.is_some()
        && !Challenge::of(response.headers()).is("invalid_token")
    {
        return Ok(StatusCode::OK);
    }
    let is_notification = message.is_some_and(|message| rpc::request_id(message).is_none());
    if Bug::RefusedNotificationIsFatal.is_on()
        && is_notification
        && status == StatusCode::UNAUTHORIZED
    {
        std::process::exit(1);
    }
    let Some(fault) = active() else {
        return Ok(status);
    };
    let lacks_session = message.map(rpc::method) == Some("initialize")
        && !response.headers().contains_key("mcp-session-id");
    match (fault, status.as_u16()) {
        (Fault::NoResend, 401) => {
            if let Some(login) = authorizer.stored()? {
                authorizer.renew(&login).await?;
                return Ok(StatusCode::OK);
            }
        }
        (Fault::DropsRefusedNotification, 401) if is_notification => return Ok(StatusCode::OK),
        (Fault::ResendLosesArguments, 401) if message.map(rpc::method) == Some("tools/call") => {
            CALL_REFUSED.store(true, Ordering::Relaxed)
        }
        (Fault::NoStepUp, 403) => return Ok(StatusCode::OK),
        (Fault::RequiresSession, 200) if lacks_session => {
            return Err(Error::Invalid("there is no session id".into()));
        }
        (Fault::StreamErrorIsFatal, 401) if message.is_none() => std::process::exit(1),
        (Fault::ErrorEndsLogin, 403 | 500) => authorizer.log_out().await?,
        (Fault::RefreshesTwice, 401) => {
            if let Some(login) = authorizer.stored()?
                && let Some(renewed) = authorizer.renew(&login).await?
            {
                authorizer.renew(&renewed).await?;
            }
        }
        _ => {}
    }
    Ok(status)
}

pub fn before_resend(tried: &mut Tried) {
    let resends = match active() {
        Some(Fault::ResendsTwice) => 2,
        Some(Fault::ResendsTooOften) => 15,
        _ if super::Bug::ResendsForEver.is_on() => return *tried = Tried::default(),
        _ => 1,
    };
    if !(RESENDS.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(resends) {
        *tried = Tried::default();
    }
}

pub(super) fn was_call_refused() -> bool {
    CALL_REFUSED.load(Ordering::Relaxed)
}
