//! What a client says of itself.

use authstage_wire::Endpoint;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::Table;
use crate::support::*;

const LOOPBACK: &str = "http://127.0.0.1:7000/callback";
const DOCUMENT: &str = "https://client.test/metadata.json";

fn registering(metadata: Value) -> Run {
    Run::new()
        .step("login")
        .send(post(Endpoint::Register).body(metadata.to_string()))
}

pub fn safe_redirects(table: &mut Table) {
    let using = |listed: &[&str], used| {
        let run = registering(json!({ "redirect_uris": listed }));
        run.send(authorize(1).param("redirect_uri", used))
            .send(redeem(1))
    };
    table.held(using(&[LOOPBACK], LOOPBACK));
    table.held(using(
        &["acme://done", "http://[::1]/cb"],
        "http://[::1]/cb",
    ));
    table.held(using(&["https://client.test/cb"], ""));

    table.broken(
        using(&["acme://done"], "acme://done"),
        "neither HTTPS nor on loopback",
    );
    table.broken(
        using(&["http://client.test/cb"], ""),
        "neither HTTPS nor on loopback",
    );
    table.broken(using(&[], LOOPBACK), "lists no redirect URI");

    table.unmet(Run::new().login(), "no redirect URI");
    table.has_no_not_made_answer();
}

pub fn native_on_loopback(table: &mut Table) {
    let typed = |kind, uri| {
        registering(json!({ "application_type": kind, "redirect_uris": [uri] })).logs_in()
    };
    table.held(typed("native", LOOPBACK));
    table.held(typed("web", "https://client.test/cb"));

    table.broken(typed("web", LOOPBACK), "as a web application");

    table.unmet(registering(json!({})).logs_in(), "no `application_type`");
    table.has_no_not_made_answer();
}

pub fn document_fits(table: &mut Table) {
    let publishing = |key: &str, value: Value, id| {
        let mut document = json!({
            "client_id": DOCUMENT,
            "client_name": "Acme",
            "redirect_uris": ["http://127.0.0.1/callback"],
        });
        document[key] = value;
        let asked = authorize(1)
            .param("client_id", id)
            .param("redirect_uri", LOOPBACK);
        let run = Run::new().step("login").send(asked).send(redeem(1));
        run.edit(|run| run.client_metadata = Some(document.to_string()))
    };
    let with = |key, value| publishing(key, value, DOCUMENT);
    table.held(with("logo_uri", json!("https://client.test/logo.png")));
    table.held(with("token_endpoint_auth_method", json!("private_key_jwt")));

    table.broken(with("client_name", Value::Null), "no `client_name`");
    table.broken(with("redirect_uris", json!([])), "no `redirect_uris`");
    table.broken(
        with("token_endpoint_auth_method", json!("client_secret_post")),
        "shared secret",
    );
    table.broken(
        with("client_id", json!("https://client.test/other")),
        "not the `client_id`",
    );
    table.broken(
        with("redirect_uris", json!(["http://localhost/callback"])),
        "not one that",
    );

    table.unmet(Run::new().login(), "no `client_metadata`");
    table.unmet(
        publishing("scope", json!("mcp"), "acme"),
        "did not use a URL",
    );
    table.has_no_not_made_answer();
}

pub fn assertion_names_issuer(table: &mut Table) {
    let signing = |aud: Value| {
        let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({ "aud": aud }).to_string());
        let signed = redeem(1).param("client_assertion", &format!("e30.{claims}.c2ln"));
        let run = Run::new().step("login").send(authorize(1)).send(signed);
        run.edit(|run| run.values = run.values.clone().with("issuer", "https://as.test"))
    };
    table.held(signing(json!("https://as.test")));
    table.held(signing(json!(["https://as.test/"])));

    table.broken(signing(json!("https://as.test/token")), "is not the issuer");
    table.broken(signing(Value::Null), "is not the issuer");

    table.unmet(Run::new().login(), "no assertion");
    table.has_no_not_made_answer();
}

pub fn header_sent(table: &mut Table) {
    let keyed = |sent: Sent| {
        sent.header(
            "x-api-key",
            &format!("Key {}", LEDGER.header_secret().value),
        )
    };
    let calling = |sent| {
        Run::new()
            .login()
            .step("call")
            .send(keyed(list_tools(1)))
            .send(sent)
    };
    table.held(calling(keyed(tool_call(1))));
    table.held(calling(keyed(tool_call(1))).send(get(Endpoint::Mcp).bearer(1)));

    table.broken(calling(tool_call(1)), "lacked the configured header");

    table.unmet(Run::new().login(), "no request with a token");
    table.has_no_not_made_answer();
}
