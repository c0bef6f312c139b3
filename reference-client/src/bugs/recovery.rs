//! Bugs in what the client does about the MCP server's reply: resend, give up, or worse.

use std::sync::atomic::{AtomicU32, Ordering};

use async_trait::async_trait;
use reqwest::Response;

use super::{Bug, none_on};
use crate::mcp::{Prompt, Recovery, Remedies, Request, SESSION_HEADER, rpc};
use crate::oauth::{Authorizer, Challenge, Login};
use crate::{Error, Result};

pub fn wrap_recovery(remedies: Remedies) -> Box<dyn Recovery> {
    if none_on() {
        return Box::new(remedies);
    }
    Box::new(BuggyRecovery(remedies))
}

struct BuggyRecovery(Remedies);

#[async_trait]
impl Recovery for BuggyRecovery {
    async fn recover(
        &mut self,
        authorizer: &Authorizer,
        request: &Request<'_>,
        response: &Response,
        used: Option<Login>,
    ) -> Result<Option<Login>> {
        overreact(authorizer, request, response).await?;
        if gives_up(authorizer, request, response).await? {
            return Ok(None);
        }
        let mut request = request.clone();
        let is_call = request.body.map(rpc::method) == Some("tools/call");
        if Bug::LogsInOnlyToConnect.is_on() && is_call && response.status() == 401 {
            request.prompt = Prompt::Never;
        }
        let login = self.0.recover(authorizer, &request, response, used).await?;
        if login.is_some() && forgets_what_it_tried() {
            self.0 = Remedies::default();
        }
        Ok(login)
    }
}

async fn overreact(
    authorizer: &Authorizer,
    request: &Request<'_>,
    response: &Response,
) -> Result<()> {
    let method = request.body.map(rpc::method);
    let lacks_session =
        method == Some("initialize") && !response.headers().contains_key(SESSION_HEADER);
    match response.status().as_u16() {
        200..300 if Bug::HangsOnReply.is_on() && method == Some("tools/call") => {
            std::future::pending().await
        }
        200 if Bug::RequiresSession.is_on() && lacks_session => {
            return Err(Error::Invalid("there is no session id".into()));
        }
        401 if Bug::StreamErrorIsFatal.is_on() && request.body.is_none() => std::process::exit(1),
        401 if Bug::RefusedNotificationIsFatal.is_on() && is_notification(request) => {
            std::process::exit(1)
        }
        401 if Bug::RefreshesTwice.is_on() => {
            if let Some(login) = authorizer.stored()?
                && let Some(renewed) = authorizer.renew(&login).await?
            {
                authorizer.renew(&renewed).await?;
            }
        }
        403 | 500 if Bug::ErrorEndsLogin.is_on() => authorizer.log_out().await?,
        404 if Bug::EndedSessionEndsLogin.is_on() => authorizer.log_out().await?,
        _ => {}
    }
    Ok(())
}

/// Whether a bug takes the reply as final.
async fn gives_up(
    authorizer: &Authorizer,
    request: &Request<'_>,
    response: &Response,
) -> Result<bool> {
    if Bug::NeedsInvalidToken.is_on()
        && authorizer.stored()?.is_some()
        && !Challenge::of(response.headers()).is("invalid_token")
    {
        return Ok(true);
    }
    if Bug::NoResend.is_on()
        && response.status() == 401
        && let Some(login) = authorizer.stored()?
    {
        authorizer.renew(&login).await?;
        return Ok(true);
    }
    Ok(match response.status().as_u16() {
        401 => Bug::DropsRefusedNotification.is_on() && is_notification(request),
        403 => Bug::NoStepUp.is_on(),
        _ => false,
    })
}

fn is_notification(request: &Request<'_>) -> bool {
    request
        .body
        .is_some_and(|message| rpc::request_id(message).is_none())
}

/// Counts a resend, and says whether the remedies that were used up may be used again.
fn forgets_what_it_tried() -> bool {
    static RESENDS: AtomicU32 = AtomicU32::new(0);
    let resends = RESENDS.fetch_add(1, Ordering::Relaxed) + 1;
    Bug::ResendsForEver.is_on()
        || (Bug::ResendsTooOften.is_on() && !resends.is_multiple_of(15))
        || (Bug::ResendsTwice.is_on() && !resends.is_multiple_of(2))
}
