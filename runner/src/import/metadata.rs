//! Carries over how a provider's metadata differs from the stage's.

use serde_json::{Value, json};
use url::Url;

use super::Draft;
use super::vocabulary::{SCOPES, among};

/// Each method's name in metadata, and in the stage's settings.
const AUTH_METHODS: [(&str, &str); 4] = [
    ("none", "none"),
    ("client_secret_basic", "basic"),
    ("client_secret_post", "post"),
    ("private_key_jwt", "private-key-jwt"),
];
const GRANTS: [(&str, &str); 5] = [
    ("authorization_code", "authorization-code"),
    ("client_credentials", "client-credentials"),
    ("urn:ietf:params:oauth:grant-type:jwt-bearer", "jwt-bearer"),
    (
        "urn:ietf:params:oauth:grant-type:token-exchange",
        "token-exchange",
    ),
    ("urn:ietf:params:oauth:grant-type:device_code", "device"),
];
/// The stage's metadata has these, and a provider's may not.
const OPTIONAL: [&str; 7] = [
    "code_challenge_methods_supported",
    "grant_types_supported",
    "introspection_endpoint",
    "jwks_uri",
    "response_types_supported",
    "revocation_endpoint",
    "token_endpoint_auth_methods_supported",
];

/// False if the document is no metadata. `found_at` is its URL, where that is known.
pub fn carry_over(document: &Value, found_at: Option<&Url>, draft: &mut Draft) -> bool {
    if document["token_endpoint"].is_string() {
        of_server(document, found_at, draft);
    } else if document["resource"].is_string() {
        of_resource(document, draft);
    } else {
        return false;
    }
    true
}

fn listed(names: &[(&str, &'static str)], array: &Value) -> Vec<&'static str> {
    let has = |name: &str| {
        array
            .as_array()
            .is_some_and(|words| words.iter().any(|it| it == name))
    };
    names
        .iter()
        .filter(|(name, _)| has(name))
        .map(|(_, own)| *own)
        .collect()
}

fn path_of(url: &Value) -> Option<String> {
    Some(
        Url::parse(url.as_str()?)
            .ok()?
            .path()
            .trim_end_matches('/')
            .into(),
    )
}

fn of_server(document: &Value, found_at: Option<&Url>, draft: &mut Draft) {
    // A path may name a tenant, so only its depth is kept.
    let depth = path_of(&document["issuer"])
        .unwrap_or_default()
        .matches('/')
        .count();
    if depth > 0 {
        draft.set("issuer_path", "/tenant".repeat(depth.min(8)));
    }
    let place = match found_at.map(Url::path) {
        Some(path) if path.starts_with("/.well-known/openid") => Some("oidc"),
        Some(path) => path
            .ends_with("/openid-configuration")
            .then_some("oidc-appended"),
        None if document["subject_types_supported"].is_array() => {
            draft.leave_out("where the server's metadata was found; it reads as OpenID's, so the stage serves it there alone");
            Some(if depth > 0 { "oidc-appended" } else { "oidc" })
        }
        None => None,
    };
    place.inspect(|place| draft.set("metadata", json!([place])));

    let offered = &document["token_endpoint_auth_methods_supported"];
    let methods = listed(&AUTH_METHODS, offered);
    if offered
        .as_array()
        .is_some_and(|all| all.len() > methods.len())
    {
        draft.leave_out("ways of client authentication that the stage does not have");
    }
    if !methods.is_empty() {
        draft.set("auth_methods", json!(methods));
    }
    let offered = &document["grant_types_supported"];
    let grants = listed(&GRANTS, offered);
    if grants.len() > 1 && grants[0] == GRANTS[0].1 {
        draft.set("grants", json!(grants));
    }
    if offered.is_array() && among(&["refresh_token"], offered).is_empty() {
        draft.leave_out(
            "that the metadata lists no refresh grant; the stage still issues refresh tokens",
        );
    }
    let takes_documents = document["client_id_metadata_document_supported"] == true;
    if takes_documents {
        draft.set("cimd", true);
    }
    if !document["registration_endpoint"].is_string() {
        draft.set("dcr", false);
        draft.needs.insert(if takes_documents {
            "cimd"
        } else {
            "pre-registered"
        });
        if !takes_documents {
            let method = methods.first().unwrap_or(&"basic");
            draft.set("pre_registered", json!({ "auth_method": method }));
        }
    }
    if document["authorization_response_iss_parameter_supported"] == true {
        draft.set("iss", "advertised");
    }
    if document["dpop_signing_alg_values_supported"].is_array() {
        draft.set("dpop", "on");
    }
    if document["require_pushed_authorization_requests"] == true {
        draft.leave_out(
            "that authorization requests must be pushed, which the stage does not offer",
        );
    }
    let scopes = scopes_in(document, draft);
    if !scopes.is_empty() {
        draft.set("scopes", json!(scopes));
    }
    let mut document = document.clone();
    if among(&["S256"], &document[OPTIONAL[0]]).is_empty() {
        if found_at.is_some() {
            draft.leave_out(
                "that the metadata does not advertise PKCE, at which a correct client stops",
            );
            document[OPTIONAL[0]] = json!(["S256"]);
        } else {
            draft.warning = Some(
                "This provider does not advertise PKCE with S256, so a client that follows the MCP specification will not log in.",
            );
        }
    }
    patch_server(&document, draft);
}

fn patch_server(document: &Value, draft: &mut Draft) {
    let state = |is_so: fn(Option<&Value>) -> bool| {
        Vec::from_iter(OPTIONAL.into_iter().filter(|key| is_so(document.get(key))))
    };
    let (absent, nulled) = (
        state(|it| it.is_none()),
        state(|it| it == Some(&Value::Null)),
    );
    let mut patch = json!({ "if_status": 200, "remove": absent, "null": nulled });
    let challenges = &document[OPTIONAL[0]];
    let methods = among(&["plain", "S256"], challenges);
    if challenges.is_array() && methods != ["S256"] {
        patch["set"] = json!({ OPTIONAL[0]: methods });
    }
    if !(absent.is_empty() && nulled.is_empty() && patch.get("set").is_none()) {
        let fault =
            json!({ "on": { "endpoint": "as-metadata" }, "patch": patch, "optional": true });
        draft.faults.retain(|known| known["on"] != fault["on"]);
        draft.faults.push(fault);
    }
}

fn of_resource(document: &Value, draft: &mut Draft) {
    let scopes = scopes_in(document, draft);
    if !scopes.is_empty() {
        draft.mcp.insert("scopes".into(), json!(scopes));
    }
    if path_of(&document["resource"]).is_some_and(|path| path.is_empty()) {
        draft.mcp.insert("resource".into(), json!("origin"));
    }
    if document["authorization_servers"]
        .as_array()
        .is_some_and(|all| all.len() > 1)
    {
        draft.leave_out("that the resource names several authorization servers");
    }
}

/// The standard scopes, and one of ours in place of the provider's own.
fn scopes_in(document: &Value, draft: &mut Draft) -> Vec<&'static str> {
    let all = &document["scopes_supported"];
    let mut scopes = among(SCOPES, all);
    if all.as_array().is_some_and(|all| all.len() > scopes.len()) {
        draft.leave_out("the names of the provider's own scopes, for which `files:read` stands");
        scopes.push("files:read");
    }
    scopes
}
