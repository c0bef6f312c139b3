//! The authorization endpoint.

use std::sync::Arc;

use authstage_wire::{Deviation, Effect, Notes, Request, Response, SecretKind};
use url::form_urlencoded;

use crate::choices::{Consent, GrantType, Iss};
use crate::clients::Client;
use crate::consent_page::Decision;
use crate::params::{check_params, required};
use crate::pkce::{Challenge, is_digest};
use crate::refusal::Refusal;
use crate::server::AuthServer;
use crate::store::{Authorization, Code, Issued};

const CODE_SECONDS: u64 = 600;

impl AuthServer {
    /// An `Err` is shown to the user: with a bad client or redirect URI, there is nowhere safe to go.
    pub(crate) fn authorize(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Response, Refusal> {
        let is_of_redirect = |name: &&str| ["client_id", "redirect_uri"].contains(name);
        if let Some(name) = request.repeated_params().find(is_of_redirect) {
            return Err(Refusal::request(format!("`{name}` is given twice")));
        }
        let client = self.client(required(request, "client_id")?)?;
        let redirect_uri = self.redirect_uri(&client, request.param("redirect_uri"), notes)?;
        let location = match self.read_authorization(request, client, &redirect_uri, notes) {
            Ok(authorization) => match self.settings.consent {
                Consent::Approve => {
                    self.redirect_with_decision(authorization, Decision::Approve, notes)
                }
                Consent::Deny => self.redirect_with_decision(authorization, Decision::Deny, notes),
                Consent::Manual => return Ok(self.ask_for_consent(authorization)),
            },
            Err(refusal) => {
                self.redirect_with_error(&redirect_uri, request.param("state"), &refusal, notes)
            }
        };
        Ok(Response::redirect(&location))
    }

    fn read_authorization(
        &self,
        request: &Request,
        client: Arc<Client>,
        redirect_uri: &str,
        notes: &mut Notes,
    ) -> Result<Authorization, Refusal> {
        check_params(request)?;
        let is_offered = self.settings.grants.contains(&GrantType::AuthorizationCode);
        if required(request, "response_type")? != "code" || !is_offered {
            let detail = "this `response_type` is not on offer";
            return Err(Refusal::new("unsupported_response_type", detail));
        }
        self.check_grant_type(&client, "authorization_code", notes)?;
        let challenge = self.read_challenge(request, notes)?;
        for (name, deviation) in [("state", Deviation::NoState), ("scope", Deviation::NoScope)] {
            if request.param(name).is_none() {
                self.deviates(notes, deviation, format!("`{name}` is missing"))?;
            }
        }
        let param = |name| request.param(name).map(String::from);
        Ok(Authorization {
            client,
            terms: self.user_terms(request, notes)?,
            state: param("state"),
            code: Code {
                redirect_uri: redirect_uri.to_owned(),
                challenge,
                nonce: param("nonce"),
                key: param("dpop_jkt"),
            },
        })
    }

    fn read_challenge(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Option<Challenge>, Refusal> {
        let Some(challenge) = request.param("code_challenge").map(String::from) else {
            self.deviates(notes, Deviation::NoPkce, "`code_challenge` is missing")?;
            return Ok(None);
        };
        match request.param("code_challenge_method") {
            Some("S256") if is_digest(&challenge) => Ok(Some(Challenge::S256(challenge))),
            Some("S256") => Err(Refusal::request(
                "`code_challenge` must be 43 characters of base64url, with no padding",
            )),
            Some("plain") | None => {
                let detail = "`code_challenge_method` is plain, and only S256 is on offer";
                self.deviates(notes, Deviation::PlainPkce, detail)?;
                Ok(Some(Challenge::Plain(challenge)))
            }
            Some(_) => Err(Refusal::request("`code_challenge_method` must be S256")),
        }
    }

    /// Acts on the user's answer, and returns where the browser goes next.
    pub(crate) fn redirect_with_decision(
        &self,
        asked: Authorization,
        decision: Decision,
        notes: &mut Notes,
    ) -> String {
        let redirect_uri = asked.code.redirect_uri.clone();
        let state = match decision {
            Decision::Approve => asked.state.as_deref(),
            Decision::WrongState => Some("not-the-state-that-was-sent"),
            Decision::Deny => {
                let refusal = Refusal::new("access_denied", "the user denied the request");
                return self.redirect_with_error(
                    &redirect_uri,
                    asked.state.as_deref(),
                    &refusal,
                    notes,
                );
            }
        };
        let grant = self.new_grant(asked.client, asked.terms);
        let code = self.place.tokens.mint(self.wire.ledger(), SecretKind::Code);
        let issued = Issued::new(
            &grant,
            None,
            self.wire.clock().after(CODE_SECONDS),
            asked.code,
        );
        self.store.lock().codes.insert(code.id, issued);
        notes.effect(Effect::Issued {
            secret: code.id,
            grant: grant.id,
            parent: None,
        });
        self.callback(&redirect_uri, vec![("code", code.value)], state)
    }

    fn redirect_with_error(
        &self,
        uri: &str,
        state: Option<&str>,
        refusal: &Refusal,
        notes: &mut Notes,
    ) -> String {
        notes.refuse(refusal.error, &refusal.detail);
        self.callback(uri, refusal.params(), state)
    }

    fn callback(&self, uri: &str, params: Vec<(&str, String)>, state: Option<&str>) -> String {
        let iss = (self.settings.iss != Iss::None).then_some(("iss", &self.issuer));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(params)
            .extend_pairs(state.map(|state| ("state", state)))
            .extend_pairs(iss)
            .finish();
        format!("{uri}{}{query}", if uri.contains('?') { '&' } else { '?' })
    }
}
