//! Everything that rests on a JWT that the client sends.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp};

use super::*;

fn new_key() -> EncodingKey {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref())
}

/// Signs the usual claims, with some changed, under a header that suits a DPoP proof too.
fn sign(key: &EncodingKey, usual: &Value, changed: Value) -> String {
    let now = get_current_timestamp();
    let mut claims = json!({ "iat": now, "exp": now + 600, "jti": authstage_wire::random_text(9) });
    for (name, value) in usual
        .as_object()
        .unwrap()
        .iter()
        .chain(changed.as_object().unwrap())
    {
        claims[name] = value.clone();
    }
    let mut header = Header::new(Algorithm::ES256);
    header.typ = Some("dpop+jwt".into());
    header.jwk = Some(Jwk::from_encoding_key(key, Algorithm::ES256).unwrap());
    jsonwebtoken::encode(&header, &claims, key).unwrap()
}

#[tokio::test]
async fn private_key_jwt_needs_the_key_the_audience_and_a_fresh_assertion() {
    let client = json!({ "id": "c", "auth_method": "private-key-jwt" });
    let bench =
        Bench::start(json!({ "grants": ["client-credentials"], "pre_registered": client })).await;
    let lines = bench.server.client_key_pem().unwrap().lines();
    let der = BASE64_STANDARD.decode(
        lines
            .filter(|line| !line.starts_with('-'))
            .collect::<String>(),
    );
    let key = EncodingKey::from_ec_der(&der.unwrap());
    let usual = json!({ "iss": "c", "sub": "c", "aud": bench.server.issuer() });
    let ask = |assertion: &str| {
        answer(bench.post(
            "/token",
            &[
                ("grant_type", "client_credentials"),
                ("client_id", "c"),
                (
                    "client_assertion_type",
                    "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
                ),
                ("client_assertion", assertion),
            ],
        ))
    };
    let good = sign(&key, &usual, json!({}));
    assert_eq!(ask(&good).await.0, 200);
    for bad in [
        good,
        String::new(),
        "a.b.c".into(),
        sign(&new_key(), &usual, json!({})),
        sign(&key, &usual, json!({ "aud": RESOURCE })),
        sign(&key, &usual, json!({ "iss": "other" })),
        sign(&key, &usual, json!({ "exp": 1 })),
    ] {
        assert_eq!(ask(&bad).await.1["error"], "invalid_client");
    }
}

#[tokio::test]
async fn assertions_come_only_from_the_trusted_provider() {
    let provider = Bench::start(json!({ "grants": ["token-exchange"] })).await;
    let bench = Bench::start(json!({ "grants": ["jwt-bearer"] })).await;
    bench.server.trust(provider.server.clone());
    let issuer = bench.server.issuer();
    let trade = |assertion: &str| {
        let grant = ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer");
        answer(bench.post("/token", &[grant, ("assertion", assertion)]))
    };
    assert_eq!(
        trade(&provider.server.assertion(issuer, 60).unwrap())
            .await
            .0,
        200
    );
    for bad in [
        provider.server.assertion(issuer, -3600),
        provider.server.assertion(RESOURCE, 60),
        bench.server.assertion(issuer, 60),
    ] {
        assert_eq!(trade(&bad.unwrap()).await.1["error"], "invalid_grant");
    }

    let exchange = |audience: &str| {
        answer(provider.post(
            "/token",
            &[
                (
                    "grant_type",
                    "urn:ietf:params:oauth:grant-type:token-exchange",
                ),
                (
                    "subject_token",
                    &provider.server.id_token(audience).unwrap(),
                ),
                (
                    "subject_token_type",
                    "urn:ietf:params:oauth:token-type:id_token",
                ),
                (
                    "requested_token_type",
                    "urn:ietf:params:oauth:token-type:id-jag",
                ),
                ("audience", issuer),
                ("scope", "read"),
            ],
        ))
    };
    assert_eq!(
        exchange("another-client").await.1["error"],
        "invalid_request"
    );
    let (_, exchanged) = exchange(&provider.client_id).await;
    assert_eq!(
        trade(text(&exchanged["access_token"])).await.1["scope"],
        "read"
    );
}

#[tokio::test]
async fn dpop_binds_tokens_to_a_key_and_each_proof_to_one_request() {
    let bench = Bench::start(json!({ "dpop": "nonce", "scopes": ["openid"] })).await;
    let key = new_key();
    let code = &bench.authorize(&[("scope", "openid")]).await["code"];
    let mut usual = json!({ "htm": "POST", "htu": bench.url("/token") });
    let redeem = |proof: String| bench.redeem(code, &[]).header("dpop", proof);
    let reply = redeem(sign(&key, &usual, json!({}))).send().await.unwrap();
    usual["nonce"] = json!(reply.headers()["dpop-nonce"].to_str().unwrap());
    assert_eq!(
        reply.json::<Value>().await.unwrap()["error"],
        "use_dpop_nonce"
    );
    for changed in [
        json!({ "htm": "GET" }),
        json!({ "htu": RESOURCE }),
        json!({ "iat": 1 }),
        json!({ "jti": null }),
    ] {
        assert_eq!(
            answer(redeem(sign(&key, &usual, changed))).await.1["error"],
            "invalid_dpop_proof"
        );
    }
    let (_, tokens) = answer(redeem(sign(&key, &usual, json!({})))).await;
    assert_eq!(tokens["token_type"], "DPoP");
    assert_eq!(bench.refresh(&tokens, &[]).await["error"], "invalid_grant");

    let token = text(&tokens["access_token"]);
    usual["htu"] = json!(bench.url("/userinfo"));
    usual["ath"] = json!(BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, token.as_bytes())));
    let present = |scheme: &str, proof: &str| {
        let request = bench
            .http
            .post(bench.url("/userinfo"))
            .header("dpop", proof);
        answer(request.header("authorization", format!("{scheme} {token}")))
    };
    let good = sign(&key, &usual, json!({}));
    assert_eq!(present("Bearer", &good).await.1["error"], "invalid_token");
    assert_eq!(present("DPoP", &good).await.0, 200);
    for (proof, error) in [
        (good, "invalid_dpop_proof"),
        (
            sign(&key, &usual, json!({ "ath": "x" })),
            "invalid_dpop_proof",
        ),
        (sign(&new_key(), &usual, json!({})), "invalid_token"),
    ] {
        assert_eq!(present("DPoP", &proof).await.1["error"], error);
    }
}
