//! What a 401 or a 403 from the MCP server leads to.

use async_trait::async_trait;
use reqwest::{Response, StatusCode};

use super::{Prompt, Request};
use crate::habits::Habit;
use crate::oauth::{Authorizer, Challenge, Login};
use crate::{Error, Result};

/// Decides, reply by reply, whether one request is sent again.
#[async_trait]
pub trait Recovery: Send {
    /// The login to resend `request` with, or `None` if `response` is final. `used` is the login
    /// that it was last sent with.
    async fn recover(
        &mut self,
        authorizer: &Authorizer,
        request: &Request<'_>,
        response: &Response,
        used: Option<Login>,
    ) -> Result<Option<Login>>;
}

/// The remedies that one request has used up. Each has a limit, which bounds the resends.
#[derive(Default)]
pub struct Remedies {
    nonces: u8,
    has_refreshed: bool,
    has_logged_in: bool,
    /// The scopes that each step-up was asked for.
    step_ups: Vec<Option<String>>,
}

#[async_trait]
impl Recovery for Remedies {
    async fn recover(
        &mut self,
        authorizer: &Authorizer,
        request: &Request<'_>,
        response: &Response,
        used: Option<Login>,
    ) -> Result<Option<Login>> {
        let (challenge, prompt) = (Challenge::of(response.headers()), request.prompt);
        match response.status() {
            StatusCode::UNAUTHORIZED => self.after_401(authorizer, used, &challenge, prompt).await,
            StatusCode::FORBIDDEN => self.after_403(authorizer, used, &challenge, prompt).await,
            _ => Ok(None),
        }
    }
}

impl Remedies {
    /// Tries a refresh, and then a new login if `prompt` allows one.
    async fn after_401(
        &mut self,
        authorizer: &Authorizer,
        refused: Option<Login>,
        challenge: &Challenge,
        prompt: Prompt,
    ) -> Result<Option<Login>> {
        let why = match &refused {
            // A server may want a nonce once for the old token and once for the new.
            Some(_) if challenge.is("use_dpop_nonce") => {
                self.nonces += 1;
                return Ok(refused.filter(|_| self.nonces <= 2));
            }
            // With this habit, a 401 matters only if the token has expired and cannot be refreshed.
            Some(Login { tokens, .. })
                if authorizer.habits().has(Habit::ClockRefresh)
                    && (tokens.refresh_token.is_some() || !tokens.is_expired()) =>
            {
                return Ok(None);
            }
            Some(stale) if !self.has_refreshed => {
                self.has_refreshed = true;
                authorizer.habits().pause(Habit::SlowRefresh).await;
                match authorizer.renew(stale).await? {
                    Some(renewed) => return Ok(Some(renewed)),
                    None => "the login has expired",
                }
            }
            Some(stale) if !self.has_logged_in && authorizer.has_moved(stale, challenge).await => {
                "the MCP server has moved to another authorization server"
            }
            Some(_) => return Ok(None),
            None => "the MCP server needs a login",
        };
        if prompt != Prompt::Whenever && authorizer.needs_user() {
            return Err(Error::LoginNeeded(why));
        }
        if std::mem::replace(&mut self.has_logged_in, true) {
            return Ok(None);
        }
        authorizer
            .log_in_once(challenge, refused.as_ref())
            .await
            .map(Some)
    }

    /// Steps up at most twice, and never twice for the same scopes. Any other 403 is final.
    async fn after_403(
        &mut self,
        authorizer: &Authorizer,
        refused: Option<Login>,
        challenge: &Challenge,
        prompt: Prompt,
    ) -> Result<Option<Login>> {
        let is_spent = self.step_ups.len() == 2 || self.step_ups.contains(&challenge.scope);
        if !challenge.is("insufficient_scope") || is_spent || prompt == Prompt::Never {
            return Ok(None);
        }
        self.step_ups.push(challenge.scope.clone());
        authorizer
            .log_in_once(challenge, refused.as_ref())
            .await
            .map(Some)
    }
}
