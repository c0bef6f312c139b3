//! The device authorization grant (RFC 8628).

use std::time::Duration;

use authstage_wire::{
    Deviation, Effect, Notes, Request, Response, SecretKind, Standing, random_text,
};
use serde_json::json;

use crate::authenticate::named;
use crate::choices::{Consent, GrantType};
use crate::issue::{Tokens, TokensToIssue};
use crate::params::check_form;
use crate::refusal::Refusal;
use crate::routes::Route;
use crate::server::AuthServer;
use crate::store::{DeviceCode, Issued};
use crate::token::{TokenRequest, never_issued};

const DEVICE_SECONDS: u64 = 600;

/// A client that polls on a fixed beat can seem early when one poll was slow to arrive.
const POLL_SLACK: Duration = Duration::from_millis(400);

impl AuthServer {
    pub(crate) fn start_device(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Response, Refusal> {
        check_form(request)?;
        let client = named(self.authenticate(request, notes)?)?;
        self.check_grant_type(&client, GrantType::Device.wire_name(), notes)?;
        let grant = self.new_grant(client, self.user_terms(request, notes)?);
        let code = self.wire.ledger().mint(SecretKind::DeviceCode);
        let user_code = format!("{}-{}", random_text(4), random_text(4)).to_uppercase();
        let page = self.routes.url(Route::Verification);
        let reply = json!({
            "device_code": code.value,
            "user_code": user_code,
            "verification_uri": page,
            "verification_uri_complete": format!("{page}?user_code={user_code}"),
            "expires_in": DEVICE_SECONDS,
            "interval": self.settings.device_interval,
        });
        let device = DeviceCode {
            user_code,
            visited: false,
            polls: 0,
            last_poll: None,
        };
        let held = Issued::new(
            &grant,
            None,
            self.wire.clock().after(DEVICE_SECONDS),
            device,
        );
        self.store.lock().devices.insert(code.id, held);
        notes.effect(Effect::Issued {
            secret: code.id,
            grant: grant.id,
            parent: None,
        });
        Ok(Response::json(200, &reply))
    }

    pub(crate) fn verify_device(&self, request: &Request) -> Response {
        let Some(user_code) = request.param("user_code") else {
            return Response::text(
                200,
                "Add ?user_code= and the device's code to this address.\n",
            );
        };
        let mut is_known = false;
        self.store.lock().devices.update(|_, device| {
            if device.details.user_code.eq_ignore_ascii_case(user_code) {
                (device.details.visited, is_known) = (true, true);
            }
        });
        match is_known {
            true => Response::text(200, "Done. Go back to the device.\n"),
            false => Response::text(400, "No device has that code.\n"),
        }
    }

    pub(crate) fn poll_device(
        &self,
        token_request: TokenRequest,
        notes: &mut Notes,
    ) -> Result<Tokens, Refusal> {
        let client = named(token_request.client)?;
        let id = self.secret_in(token_request.request, "device_code")?;
        let store = &mut *self.store.lock();
        let now = self.wire.clock().now();
        let held = store.devices.get_mut(&id);
        let held = held.ok_or_else(|| never_issued("device_code"))?;
        match held.present(id, now, notes) {
            _ if held.grant.client.id != client.id => {
                return Err(Refusal::grant(
                    "the device code was issued to another client",
                ));
            }
            Standing::Valid => {}
            Standing::Expired => {
                return Err(Refusal::new("expired_token", "the device code has expired"));
            }
            standing => return Err(Refusal::grant(format!("the device code is {standing}"))),
        }
        let interval = Duration::from_secs(self.settings.device_interval);
        let device = &mut held.details;
        if (device.last_poll.replace(now)).is_some_and(|last| now - last + POLL_SLACK < interval) {
            let detail = format!("polls must be {} s apart", interval.as_secs());
            self.deviates(notes, Deviation::FastPoll, detail)?;
        }
        device.polls = device.polls.saturating_add(1);
        let has_decided = match self.settings.consent {
            Consent::Manual => device.visited,
            _ => device.polls > self.settings.device_pending,
        };
        if !has_decided {
            return Err(Refusal::new(
                "authorization_pending",
                "the user has not answered yet",
            ));
        }
        if self.settings.consent == Consent::Deny {
            return Err(Refusal::new("access_denied", "the user denied the request"));
        }
        self.check_bound(token_request.request, &held.grant, None)?;
        held.mark = Standing::Spent;
        let grant = held.grant.clone();
        let order = TokensToIssue {
            parent: Some(id),
            ..grant.order(None, token_request.key)
        };
        Ok(self.issue(store, order, notes)?.0)
    }
}
