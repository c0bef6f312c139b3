//! Dynamic client registration (RFC 7591), and reading one back (RFC 7592).

use std::sync::Arc;

use authstage_wire::{Effect, Notes, Request, Response, SecretKind, random_text};
use serde_json::{Value, json};

use crate::choices::AuthMethod;
use crate::clients::{Client, Registration, check_redirect_uri, keys, strings};
use crate::credentials::mint_secret;
use crate::metadata::drop_nulls;
use crate::refusal::Refusal;
use crate::routes::Route;
use crate::server::AuthServer;

const MAX_METADATA: usize = 16 << 10;
const ID_TOKEN_ALGORITHM: &str = "id_token_signed_response_alg";

/// Members that only the server may set.
const ISSUED: [&str; 4] = [
    "client_secret",
    "client_secret_expires_at",
    "registration_access_token",
    "registration_client_uri",
];

fn bad_metadata(detail: impl Into<String>) -> Refusal {
    Refusal::new("invalid_client_metadata", detail)
}

impl AuthServer {
    pub(crate) fn register(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Response, Refusal> {
        if request.body.len() > MAX_METADATA {
            return Err(bad_metadata("client metadata is at most 16 KiB"));
        }
        let mut metadata = (request.json.clone())
            .filter(|json| json.is_object() && request.has_media_type("application/json"))
            .ok_or_else(|| bad_metadata("the body must be an application/json object"))?;
        let is_no_text = |key: &&str| !metadata[key].is_string() && !metadata[key].is_null();
        if let Some(key) = ["client_name", "scope"].into_iter().find(is_no_text) {
            return Err(bad_metadata(format!("`{key}` must be a string")));
        }
        let list = |key, default: &str| {
            let given = strings(&metadata, key).map_err(bad_metadata)?;
            Ok::<_, Refusal>(given.unwrap_or_else(|| vec![default.to_owned()]))
        };
        let grant_types = list("grant_types", "authorization_code")?;
        let response_types = list("response_types", "code")?;
        let redirect_uris = redirect_uris(&metadata, &grant_types)
            .map_err(|why| Refusal::new("invalid_redirect_uri", why))?;
        let method = self.registered_method(&metadata["token_endpoint_auth_method"])?;
        let mut client = Client {
            id: format!("client-{}", random_text(12).to_lowercase()),
            name: metadata["client_name"].as_str().map(String::from),
            wants_rs256: metadata[ID_TOKEN_ALGORITHM] == "RS256",
            ..Client::default()
        };
        if method == AuthMethod::PrivateKeyJwt {
            client.keys = keys(&metadata).map_err(bad_metadata)?;
        }

        let now = self.wire.clock().unix_seconds();
        for key in ISSUED {
            metadata[key] = Value::Null;
        }
        metadata["client_id"] = json!(client.id);
        metadata["client_id_issued_at"] = json!(now);
        metadata["redirect_uris"] = json!(redirect_uris);
        metadata["grant_types"] = json!(grant_types);
        metadata["response_types"] = json!(response_types);
        metadata["token_endpoint_auth_method"] = json!(method.wire_name());
        if self.settings.offers_openid() {
            // Left unsaid, it would be RS256. The key is made now, so that the key set has it.
            metadata[ID_TOKEN_ALGORITHM] =
                json!(self.id_token_signer(&client).jwk()?.common.key_algorithm);
        }
        if method.uses_secret() {
            let lifetime = self.settings.secret_lifetime;
            client.secret = Some(mint_secret(&self.settings, self.wire.ledger()));
            client.secret_expires = lifetime.map(|seconds| self.wire.clock().after(seconds));
            metadata["client_secret"] = json!(client.secret);
            metadata["client_secret_expires_at"] =
                json!(lifetime.map_or(0, |seconds| now.saturating_add(seconds)));
        }
        let token = self.routes.offered(Route::Registration).map(|url| {
            let token = self.wire.ledger().mint(SecretKind::RegistrationToken);
            metadata["registration_access_token"] = json!(token.value);
            metadata["registration_client_uri"] = json!(format!("{url}?client_id={}", client.id));
            token.id
        });
        drop_nulls(&mut metadata);

        client.redirect_uris = Some(redirect_uris);
        client.grant_types = Some(grant_types);
        client.registration = Some(Registration {
            metadata: metadata.to_string(),
            token,
        });
        let client_id = client.id.clone();
        let mut store = self.store.lock();
        store.clients.insert(client_id.clone(), Arc::new(client));
        notes.effect(Effect::Registered { client_id });
        Ok(Response::json(201, &metadata))
    }

    /// The method that was asked for if it is on offer, and otherwise one that is.
    fn registered_method(&self, asked: &Value) -> Result<AuthMethod, Refusal> {
        let asked = match asked {
            Value::Null => AuthMethod::Basic.wire_name(),
            Value::String(name) => name,
            _ => {
                return Err(bad_metadata(
                    "`token_endpoint_auth_method` must be a string",
                ));
            }
        };
        let offered = || self.settings.auth_methods.iter().copied();
        let method = (offered().find(|method| method.wire_name() == asked))
            .or_else(|| offered().find(|method| *method != AuthMethod::PrivateKeyJwt));
        method.ok_or_else(|| bad_metadata("only `private_key_jwt` is on offer"))
    }

    pub(crate) fn read_registration(&self, request: &Request) -> Result<Response, Refusal> {
        let ledger = self.wire.ledger();
        let token = request
            .authorization("bearer")
            .and_then(|token| ledger.find(token));
        let client = request
            .param("client_id")
            .and_then(|id| self.client(id).ok());
        match client
            .as_ref()
            .and_then(|client| client.registration.as_ref())
        {
            Some(registration) if token.is_some() && registration.token == token => Ok(
                Response::new(200, "application/json", registration.metadata.clone()),
            ),
            _ => Err(Refusal::new(
                "invalid_token",
                "this is not that client's registration access token",
            )),
        }
    }
}

fn redirect_uris(metadata: &Value, grant_types: &[String]) -> Result<Vec<String>, String> {
    let uris = strings(metadata, "redirect_uris")?.unwrap_or_default();
    let asks_for_code =
        strings(metadata, "response_types")?.is_some_and(|types| types.contains(&"code".into()));
    if uris.is_empty()
        && (asks_for_code
            || grant_types
                .iter()
                .any(|grant| grant == "authorization_code"))
    {
        return Err("the authorization code grant needs `redirect_uris`".into());
    }
    uris.iter().try_for_each(|uri| check_redirect_uri(uri))?;
    Ok(uris)
}
