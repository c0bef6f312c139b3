//! Whatever a file holds, the output is valid and has none of it.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::from_texts;

/// Starts every text of the input that is not a word of the protocol.
const MARK: &str = "zq";

fn private() -> impl Strategy<Value = String> {
    "[a-z_]{4,12}".prop_map(|rest| format!("{MARK}{rest}"))
}

fn either(words: &'static [&'static str]) -> impl Strategy<Value = Value> {
    let word = prop::sample::select(words).prop_map(Value::from);
    prop_oneof![3 => word, 2 => private().prop_map(Value::from), 1 => Just(Value::Null)]
}

prop_compose! {
    fn document()(
        own in private(), error in either(&["invalid_grant", "invalid_scope", "invalid_target"]),
        life in prop_oneof![any::<u64>().prop_map(Value::from), either(&["30", ""])],
        kind in either(&["bearer", "DPoP"]), token in either(&["a", "b", ""]), kept in any::<u16>(),
    ) -> Value {
        let url = format!("https://{own}.test/{own}/{own}");
        let mut all = json!({
            "error": error, "error_description": own, "access_token": own, "refresh_token": token,
            "expires_in": life, "token_type": kind, "scope": own, &own: own, "issuer": url,
            "token_endpoint": url, "resource": url, "scopes_supported": [own, "openid"],
            "token_endpoint_auth_methods_supported": [own, "client_secret_post"],
            "code_challenge_methods_supported": [own], "registration_endpoint": url,
        });
        let mut bits = 0..;
        all.as_object_mut().unwrap().retain(|_, _| kept >> bits.next().unwrap() & 1 == 1);
        all
    }
}

prop_compose! {
    fn entry()(
        own in private(), reply in document(), second in 0..9, token in either(&["a", "b"]),
        grant in either(&["authorization_code", "refresh_token", "refresh_token"]), rpc in either(&["tools/call"]),
        status in prop::sample::select(&[0, 200, 200, 302, 400, 401, 429, 503][..]), is_post in prop::bool::weighted(0.8),
    ) -> Value {
        let sent = json!({ "grant_type": grant, "refresh_token": token, "client_id": own, "code": own, "jsonrpc": "2.0", "method": rpc });
        let header = |name: &str, value: &str| json!({ "name": name, "value": value });
        let back = format!("https://{own}.test/?state={own}&error={own}");
        json!({
            "startedDateTime": format!("2026-01-01T00:00:0{second}Z"),
            "time": 1500,
            "request": {
                "method": if is_post { "POST" } else { "GET" },
                "url": format!("https://{own}.test/.well-known/{own}?{own}"),
                "headers": [header("cookie", &own)],
                "postData": { "text": sent.to_string() },
            },
            "response": {
                "status": status,
                "headers": [header("set-cookie", &own), header(if status == 302 { "location" } else { "retry-after" }, &back)],
                "content": { "text": reply.to_string() },
            },
        })
    }
}

fn check(input: &Value) -> Result<(), TestCaseError> {
    let said = match from_texts(&[("input".into(), input.to_string())]) {
        Ok(imported) => imported.text + &imported.left_out.concat(),
        Err(error) => {
            prop_assert!(format!("{error:#}").contains("no OAuth in it"), "{error:#}");
            format!("{error:#}")
        }
    };
    prop_assert!(!said.contains(MARK), "{said}");
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_scenario_has_no_token_cookie_or_host_of_its_har_file(entries in prop::collection::vec(entry(), 0..20)) {
        check(&json!({ "log": { "entries": entries } }))?;
    }

    #[test]
    fn a_preset_has_no_host_or_scope_of_its_metadata(document in document()) {
        check(&document)?;
    }
}
