//! Making grants and tokens.

use std::sync::Arc;
use std::time::Duration;

use authstage_wire::{
    Actor, Effect, GrantId, Notes, Request, Secret, SecretId, SecretKind, Standing, random_text,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::choices::{Refresh, Signing};
use crate::clients::Client;
use crate::keys::Signer;
use crate::metadata::drop_nulls;
use crate::refusal::Refusal;
use crate::resources::named_resources;
use crate::server::AuthServer;
use crate::store::{AccessToken, Grant, GrantTerms, Issued, RefreshToken, Store};

/// The user of a browser that names none.
pub(crate) const USER: &str = "test-user";

/// What to issue under a grant.
pub(crate) struct TokensToIssue<'a> {
    pub grant: &'a Arc<Grant>,
    pub parent: Option<SecretId>,
    pub token: AccessToken,
    pub with_refresh: bool,
    /// The `nonce` for an ID token.
    pub nonce: Option<&'a str>,
}

/// A successful token reply.
#[derive(Serialize)]
pub(crate) struct Tokens {
    pub access_token: String,
    pub token_type: &'static str,
    pub expires_in: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub scope: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issued_token_type: Option<&'static str>,
}

/// Tokens to make by hand, with no login.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mint {
    /// A client that the server knows. With none, the tokens belong to a public client of their own.
    pub client_id: Option<String>,
    /// With none, every scope of the resource.
    pub scopes: Option<Vec<String>>,
    /// The audience, if it is not the server's resource.
    pub resource: Option<String>,
}

/// What [`AuthServer::mint`] made. It has no `Debug`, since it holds secrets.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Minted {
    pub grant: GrantId,
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub expires_in: u64,
}

impl Grant {
    pub(crate) fn subject(&self) -> &str {
        match self.has_user {
            true => self.user_name.as_deref().unwrap_or(USER),
            false => &self.client.id,
        }
    }

    /// The first tokens of a grant: all that it allows, for `audience` if one is named.
    pub(crate) fn order(
        self: &Arc<Self>,
        audience: Option<Arc<str>>,
        key: Option<String>,
    ) -> TokensToIssue<'_> {
        TokensToIssue {
            grant: self,
            parent: None,
            token: AccessToken {
                scopes: self.scopes.clone(),
                audience: audience.or_else(|| self.resource.clone()),
                key,
            },
            with_refresh: self.refreshable,
            nonce: None,
        }
    }
}

impl AuthServer {
    /// The terms for a client that acts with no user at hand, and so gets no refresh token.
    pub(crate) fn machine_terms(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<GrantTerms, Refusal> {
        Ok(GrantTerms {
            resource: self.resource(request, notes)?,
            resources: named_resources(request).map(String::from).collect(),
            scopes: self.grant_scopes(request, notes)?,
            has_user: false,
            user_name: None,
            refreshable: false,
        })
    }

    pub(crate) fn user_terms(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<GrantTerms, Refusal> {
        let mut conditions = self.settings.refresh_only_with.iter();
        Ok(GrantTerms {
            has_user: true,
            user_name: authstage_wire::user::of(request).map(String::from),
            refreshable: self.settings.refresh != Refresh::None
                && conditions.all(|(name, wanted)| wanted.accepts_text(request.param(name))),
            ..self.machine_terms(request, notes)?
        })
    }

    pub(crate) fn new_grant(&self, client: Arc<Client>, terms: GrantTerms) -> Arc<Grant> {
        Arc::new(Grant {
            id: self.wire.next_grant_id(),
            client,
            scopes: terms.scopes,
            resource: terms.resource,
            resources: terms.resources,
            has_user: terms.has_user,
            user_name: terms.user_name,
            refreshable: terms.refreshable,
            revoked: false.into(),
            ends: self.after(self.settings.refresh_lifetime),
        })
    }

    fn after(&self, seconds: Option<u64>) -> Duration {
        seconds.map_or(Duration::MAX, |seconds| self.wire.clock().after(seconds))
    }

    /// When a refresh token that is issued or used now stops working.
    pub(crate) fn refresh_expiry(&self, grant: &Grant) -> Duration {
        grant.ends.min(self.after(self.settings.refresh_idle))
    }

    /// Whether time has ended a refresh token or a client's secret that would otherwise work.
    pub fn has_outlived_a_login(&self) -> bool {
        let (store, now) = (self.store.lock(), self.wire.clock().now());
        let mut tokens = store.refresh.iter();
        let mut secrets = store
            .clients
            .iter()
            .filter_map(|(_, client)| client.secret_expires);
        tokens.any(|(_, token)| token.standing(now) == Standing::Expired)
            || secrets.any(|at| now >= at)
    }

    /// Returns the reply, and the ids of its access token and its new refresh token.
    pub(crate) fn issue(
        &self,
        store: &mut Store,
        order: TokensToIssue,
        notes: &mut Notes,
    ) -> Result<(Tokens, SecretId, Option<SecretId>), Refusal> {
        let TokensToIssue { grant, parent, .. } = order;
        let ledger = self.wire.ledger();
        let access = self.access_token(grant, &order.token)?;
        let refresh =
            (order.with_refresh).then(|| self.place.tokens.mint(ledger, SecretKind::RefreshToken));
        let has_openid = grant.has_user && grant.scopes.iter().any(|scope| scope == "openid");
        let id_token = (has_openid && self.settings.offers_openid())
            .then(|| self.sign_id_token(&grant.client, grant.subject(), order.nonce))
            .transpose()?;
        for secret in [Some(&access), refresh.as_ref(), id_token.as_ref()]
            .into_iter()
            .flatten()
        {
            let (secret, grant) = (secret.id, grant.id);
            notes.effect(Effect::Issued {
                secret,
                grant,
                parent,
            });
        }

        let refresh_id = refresh.as_ref().map(|secret| secret.id);
        if let Some(id) = refresh_id {
            // RFC 9449 §5: a confidential client's refresh token is bound by its authentication.
            let key = order
                .token
                .key
                .clone()
                .filter(|_| !grant.client.is_confidential());
            let token = RefreshToken {
                audience: order.token.audience.clone(),
                key,
                rotation: None,
            };
            store.refresh.insert(
                id,
                Issued::new(grant, parent, self.refresh_expiry(grant), token),
            );
        }
        let tokens = Tokens {
            refresh_token: refresh.map(|secret| secret.value),
            id_token: id_token.map(|secret| secret.value),
            ..self.reply_for(access.value, &order.token)
        };
        let expires = self.wire.clock().after(self.settings.lifetime);
        store
            .access
            .insert(access.id, Issued::new(grant, parent, expires, order.token));
        Ok((tokens, access.id, refresh_id))
    }

    pub(crate) fn reply_for(&self, access_token: String, token: &AccessToken) -> Tokens {
        Tokens {
            access_token,
            token_type: if token.key.is_some() {
                "DPoP"
            } else {
                "Bearer"
            },
            expires_in: self.advertised_lifetime(),
            refresh_token: None,
            scope: token.scopes.join(" "),
            id_token: None,
            issued_token_type: None,
        }
    }

    fn access_token(&self, grant: &Grant, token: &AccessToken) -> Result<Secret, Refusal> {
        let ledger = self.wire.ledger();
        if self.settings.access_token == crate::choices::AccessToken::Opaque {
            return Ok(self.place.tokens.mint(ledger, SecretKind::AccessToken));
        }
        let audience = token.audience.as_deref().or(self.place.resource.as_deref());
        let claims = json!({
            "sub": grant.subject(),
            "aud": audience.unwrap_or(&self.issuer),
            "client_id": grant.client.id,
            "scope": (!token.scopes.is_empty()).then(|| token.scopes.join(" ")),
            "cnf": token.key.as_ref().map(|key| json!({ "jkt": key })),
        });
        let life = i64::try_from(self.advertised_lifetime()).unwrap_or(i64::MAX);
        self.sign(SecretKind::AccessToken, "at+jwt", life, claims)
    }

    pub(crate) fn sign_id_token(
        &self,
        client: &Client,
        subject: &str,
        nonce: Option<&str>,
    ) -> Result<Secret, Refusal> {
        let claims = json!({ "sub": subject, "aud": client.id, "nonce": nonce });
        self.sign_as(
            self.id_token_signer(client),
            SecretKind::IdToken,
            "JWT",
            3600,
            claims,
        )
    }

    pub(crate) fn id_token_signer(&self, client: &Client) -> &Signer {
        match client.wants_rs256 && self.settings.signing != Signing::Rs256 {
            true => &self.rsa_signer,
            false => &self.signer,
        }
    }

    pub(crate) fn sign(
        &self,
        kind: SecretKind,
        typ: &str,
        life: i64,
        claims: Value,
    ) -> Result<Secret, Refusal> {
        self.sign_as(&self.signer, kind, typ, life, claims)
    }

    /// Adds the usual claims. They tell the date, which is the time that the client goes by.
    fn sign_as(
        &self,
        signer: &Signer,
        kind: SecretKind,
        typ: &str,
        life: i64,
        mut claims: Value,
    ) -> Result<Secret, Refusal> {
        let now = self.wire.clock().unix_seconds();
        let expires = now.saturating_add_signed(life);
        claims["iss"] = json!(self.issuer);
        claims["iat"] = json!(now.min(expires));
        claims["exp"] = json!(expires);
        claims["jti"] = json!(random_text(16));
        drop_nulls(&mut claims);
        Ok(self.wire.ledger().add_jwt(kind, signer.sign(typ, &claims)?))
    }

    /// Makes tokens as if a user had logged in.
    pub fn mint(&self, wanted: &Mint) -> Result<Minted, String> {
        let client = match &wanted.client_id {
            Some(id) => self.client(id).map_err(|refusal| refusal.detail)?,
            None => {
                let client = Arc::new(Client {
                    id: "minted-by-hand".into(),
                    ..Client::default()
                });
                // The token endpoint must know it, or the refresh token would be of no use.
                (self.store.lock().clients).insert(client.id.clone(), client.clone());
                client
            }
        };
        let scopes = wanted
            .scopes
            .as_ref()
            .unwrap_or(&self.place.resource_scopes);
        let resource = wanted.resource.as_ref().or(self.place.resource.as_ref());
        let terms = GrantTerms {
            scopes: scopes.as_slice().into(),
            resource: resource.map(|resource| resource.as_str().into()),
            resources: Vec::from_iter(resource.cloned()),
            has_user: true,
            user_name: None,
            refreshable: self.settings.refresh != Refresh::None,
        };
        let grant = self.new_grant(client, terms);
        let mut notes = Notes::new(self.wire.journal(), Actor::Runner, None);
        let issued = self.issue(&mut self.store.lock(), grant.order(None, None), &mut notes);
        let (tokens, ..) = issued.map_err(|refusal| refusal.detail)?;
        Ok(Minted {
            grant: grant.id,
            access_token: tokens.access_token,
            refresh_token: tokens.refresh_token,
            expires_in: tokens.expires_in,
        })
    }
}
