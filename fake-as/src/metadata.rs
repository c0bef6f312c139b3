//! RFC 8414 and OpenID Connect metadata, and the key set.

use authstage_wire::Response;
use serde_json::{Value, json};

use crate::choices::{AuthMethod, Dpop, GrantType, Iss, MetadataLocation, Refresh};
use crate::keys::ACCEPTED_ALGORITHMS;
use crate::refusal::Refusal;
use crate::routes::Route;
use crate::server::AuthServer;

/// By this a client finds that the server takes the grant of an enterprise identity provider.
const ID_JAG_PROFILE: &str = "urn:ietf:params:oauth:grant-profile:id-jag";

impl AuthServer {
    pub(crate) fn metadata(&self, location: MetadataLocation) -> Response {
        let settings = &self.settings;
        let methods = settings
            .auth_methods
            .iter()
            .map(|method| method.wire_name());
        let methods: Value = methods.collect();
        let grants = settings.grants.iter().map(|grant| grant.wire_name());
        let refresh = (settings.refresh != Refresh::None).then_some("refresh_token");
        let is_oidc = location != MetadataLocation::Oauth || settings.offers_openid();
        let signs_in = settings.auth_methods.contains(&AuthMethod::PrivateKeyJwt);
        let takes_id_jag = [GrantType::JwtBearer, GrantType::TokenExchange]
            .iter()
            .all(|it| settings.grants.contains(it));
        // OpenID Connect Discovery §3 requires RS256 in the list.
        let mut id_token_algorithms = vec![self.signer.algorithm, self.rsa_signer.algorithm];
        id_token_algorithms.dedup();
        let mut document = json!({
            "issuer": self.issuer,
            "authorization_endpoint": self.routes.offered(Route::Authorize),
            "token_endpoint": self.routes.offered(Route::Token),
            "registration_endpoint": self.routes.offered(Route::Register),
            "revocation_endpoint": self.routes.offered(Route::Revoke),
            "introspection_endpoint": self.routes.offered(Route::Introspect),
            "device_authorization_endpoint": self.routes.offered(Route::Device),
            "userinfo_endpoint": self.routes.offered(Route::Userinfo),
            "jwks_uri": self.routes.offered(Route::Jwks),
            "scopes_supported": (!settings.scopes.is_empty()).then_some(&settings.scopes),
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": grants.chain(refresh).collect::<Value>(),
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": methods,
            "revocation_endpoint_auth_methods_supported": methods,
            "token_endpoint_auth_signing_alg_values_supported": signs_in.then_some(ACCEPTED_ALGORITHMS),
            "revocation_endpoint_auth_signing_alg_values_supported": signs_in.then_some(ACCEPTED_ALGORITHMS),
            "dpop_signing_alg_values_supported": (settings.dpop != Dpop::Off).then_some(ACCEPTED_ALGORITHMS),
            "authorization_response_iss_parameter_supported": (settings.iss == Iss::Advertised).then_some(true),
            "client_id_metadata_document_supported": settings.cimd.then_some(true),
            "authorization_grant_profiles_supported": takes_id_jag.then_some([ID_JAG_PROFILE]),
            "subject_types_supported": is_oidc.then_some(["public"]),
            "id_token_signing_alg_values_supported": is_oidc.then_some(id_token_algorithms),
        });
        drop_nulls(&mut document);
        Response::json(200, &document)
    }

    pub(crate) fn jwks(&self) -> Result<Response, Refusal> {
        let keys = [self.signer.jwk()?]
            .into_iter()
            .chain(self.rsa_signer.jwk_if_made());
        Ok(Response::json(
            200,
            &json!({ "keys": Vec::from_iter(keys) }),
        ))
    }
}

/// Leaves out the members of an object that have no value.
pub(crate) fn drop_nulls(object: &mut Value) {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
}
