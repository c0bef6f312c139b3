//! The server as other people's code sees it.

use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{DecodingKey, Validation};
use oauth2::basic::BasicClient;
use oauth2::{
    AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, HttpRequest, HttpResponse,
    IntrospectionUrl, PkceCodeChallenge, RedirectUrl, Scope, TokenIntrospectionResponse,
    TokenResponse, TokenUrl,
};

use super::*;

#[tokio::test]
async fn the_oauth2_crate_logs_in_refreshes_and_introspects() {
    let bench = Bench::start(json!({ "auth_methods": ["basic"], "secret_symbols": true })).await;
    let (_, metadata) = answer(
        bench
            .http
            .get(bench.url("/.well-known/oauth-authorization-server")),
    )
    .await;
    let (_, registered) = bench.register(json!({})).await;
    let at = |key: &str| text(&metadata[key]).to_owned();
    let client = BasicClient::new(ClientId::new(text(&registered["client_id"]).into()))
        .set_client_secret(ClientSecret::new(text(&registered["client_secret"]).into()))
        .set_auth_uri(AuthUrl::new(at("authorization_endpoint")).unwrap())
        .set_token_uri(TokenUrl::new(at("token_endpoint")).unwrap())
        .set_introspection_url(IntrospectionUrl::new(at("introspection_endpoint")).unwrap())
        .set_redirect_uri(RedirectUrl::new(CALLBACK.into()).unwrap());
    let http = |request: HttpRequest| {
        let sent = bench.http.execute(request.try_into().unwrap());
        async {
            let reply = sent.await?;
            let mut response = HttpResponse::default();
            (*response.status_mut(), *response.headers_mut()) =
                (reply.status(), reply.headers().clone());
            *response.body_mut() = reply.bytes().await?.to_vec();
            Ok::<_, reqwest::Error>(response)
        }
    };

    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let request = client
        .authorize_url(CsrfToken::new_random)
        .set_pkce_challenge(challenge);
    let (url, state) = request.add_scope(Scope::new("read".into())).url();
    let reply = bench.http.get(url).send().await.unwrap();
    let callback = Url::parse(reply.headers()["location"].to_str().unwrap()).unwrap();
    let callback: HashMap<_, _> = callback.query_pairs().into_owned().collect();
    assert_eq!(&callback["state"], state.secret());

    let exchange = client.exchange_code(AuthorizationCode::new(callback["code"].clone()));
    let exchange = exchange
        .set_pkce_verifier(verifier)
        .add_extra_param("resource", RESOURCE);
    let first = exchange.request_async(&http).await.unwrap();
    assert_eq!(bench.tolerated(), []);
    assert_eq!(first.expires_in(), Some(Duration::from_secs(3600)));
    let refresh = client.exchange_refresh_token(first.refresh_token().unwrap());
    let second = refresh.request_async(&http).await.unwrap();
    let facts = client
        .introspect(second.access_token())
        .request_async(&http)
        .await
        .unwrap();
    assert!(facts.active());
    assert_eq!(facts.aud().unwrap(), &[RESOURCE]);
}

#[tokio::test]
async fn jwts_verify_against_the_published_keys() {
    for signing in ["es256", "rs256"] {
        let settings = json!({ "access_token": "jwt", "signing": signing, "scopes": ["openid"], "advertised_lifetime": 90 });
        let bench = Bench::start(settings).await;
        let tokens = bench.log_in(&[("scope", "openid"), ("nonce", "n")]).await;
        let keys: JwkSet =
            serde_json::from_value(answer(bench.http.get(bench.url("/jwks"))).await.1).unwrap();
        let claims = |name: &str, audience: &str| {
            let header = jsonwebtoken::decode_header(text(&tokens[name])).unwrap();
            assert_eq!(format!("{:?}", header.alg).to_lowercase(), signing);
            let key = DecodingKey::from_jwk(keys.find(&header.kid.unwrap()).unwrap()).unwrap();
            let mut validation = Validation::new(header.alg);
            validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
            validation.set_issuer(&[bench.server.issuer()]);
            validation.set_audience(&[audience]);
            jsonwebtoken::decode::<Value>(text(&tokens[name]), &key, &validation)
                .unwrap()
                .claims
        };
        let access = claims("access_token", RESOURCE);
        assert_eq!(
            access["exp"].as_u64(),
            access["iat"].as_u64().map(|iat| iat + 90)
        );
        let id = claims("id_token", &bench.client_id);
        assert_eq!(id["nonce"], "n");

        let userinfo = |token: &Value| {
            answer(
                bench
                    .http
                    .get(bench.url("/userinfo"))
                    .bearer_auth(text(token)),
            )
        };
        assert_eq!(userinfo(&tokens["access_token"]).await.1["sub"], id["sub"]);
        assert_eq!(userinfo(&tokens["id_token"]).await.0, 401);
        assert_eq!(
            userinfo(&bench.log_in(&[]).await["access_token"]).await.0,
            403
        );
    }
}

#[tokio::test]
async fn metadata_is_served_only_where_the_settings_say() {
    let places = [
        ("oauth", "/.well-known/oauth-authorization-server/t"),
        ("oidc", "/.well-known/openid-configuration/t"),
        ("oidc-appended", "/t/.well-known/openid-configuration"),
    ];
    for (chosen, _) in places {
        let bench = Bench::start(json!({ "issuer_path": "/t", "metadata": [chosen] })).await;
        for (name, path) in places {
            let (_, document) = answer(bench.http.get(bench.url(path))).await;
            assert_eq!(document["issuer"] == bench.url("/t"), name == chosen);
            assert_eq!(
                document["subject_types_supported"].is_array(),
                name == chosen && name != "oauth"
            );
        }
    }
}
