//! How a stage is started and stopped.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{JOIN, User, answer, assert_has};

#[test]
fn the_log_is_redacted_and_stopping_leaves_nothing_behind() {
    let user = User::new();
    let mut serve = user.spawn(&["serve", "refresh/server-503"]);
    let banner = serve.read_until("Ctrl-C");
    for said in [
        "https://localhost:",
        "export SSL_CERT_FILE=",
        "reply 503",
        "provoke-refresh",
    ] {
        assert_has(&banner, said);
    }
    user.sh(0, &format!("{JOIN}; scenario reference mcp login demo"));
    let (code, log) = serve.stop();
    assert_has(
        &log,
        "‹code#1› ‹verifier#1› → 200 ‹access-token#1› ‹refresh-token#1›",
    );
    assert_eq!((code, user.temporary_files()), (Some(0), 0));
}

#[tokio::test]
async fn json_is_one_line_and_a_pre_registered_client_gets_tokens() {
    let user = User::new();
    let secret = "a secret with spaces & marks";
    let mut stage = user.serve(&["--http", "--client-id", "ci", "--client-secret", secret]);
    let keys: Vec<_> = stage.ready.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        [
            "mcp_url",
            "issuer",
            "ca_file",
            "control_url",
            "control_key",
            "env"
        ]
    );
    assert!(stage.get("mcp_url").starts_with("http://localhost:"));

    let endpoint = stage.metadata().await["token_endpoint"]
        .as_str()
        .unwrap()
        .to_owned();
    let ask = |secret| {
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", "ci"),
            ("client_secret", secret),
        ];
        answer(stage.http.post(&endpoint).form(&form))
    };
    assert_eq!(ask("another").await.1["error"], "invalid_client");
    assert_eq!(
        stage
            .call(ask(secret).await.1["access_token"].as_str().unwrap())
            .await,
        200
    );
    assert!(
        !stage
            .api("GET /journal")
            .await
            .to_string()
            .contains("spaces")
    );
    let script = r#"eval "$(scenario ctl env)"; echo "$AUTHSTAGE_CLIENT_SECRET""#;
    assert_eq!(user.sh(0, script).trim(), secret);
    assert_eq!(stage.running.stop(), (Some(0), String::new()));
}

#[tokio::test]
async fn a_kept_ca_is_private_and_bound_to_its_names() {
    let user = User::new();
    let first = user.serve(&["--cert-dir", "my certs"]);
    let folder = user.home().join("my certs");
    let mode = |name| {
        std::fs::metadata(folder.join(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!((mode("."), mode("ca-key.pem")), (0o700, 0o600));
    let second = user.serve(&["--cert-dir", "my certs"]);
    assert_eq!(
        first
            .http
            .post(second.get("mcp_url"))
            .send()
            .await
            .unwrap()
            .status(),
        401
    );

    let again = "scenario serve --cert-dir 'my certs'";
    assert_has(
        &user.sh(2, &format!("{again} --hostname other.test")),
        "made for other names",
    );
    assert_has(
        &user.sh(2, &format!("chmod 644 my*/ca-key.pem; {again}")),
        "others can read",
    );
    assert_has(
        &user.sh(2, "scenario serve --cert-dir ."),
        "has other files",
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_serves_on_the_address_and_ports_given() {
    let user = User::new();
    // No other test uses this address, and these ports lie below those that are handed out.
    let ports = [
        "--mcp-port",
        "18461",
        "--as-port",
        "18462",
        "--control-port",
        "18463",
    ];
    let [_, high, middle, low] = (std::process::id() + 2).to_be_bytes();
    let ip = format!("127.{high}.{middle}.{low}");
    let stage = user.serve(&[&["--bind", &ip], &ports[..]].concat());
    assert_eq!(stage.get("mcp_url"), format!("https://{ip}:18461/mcp"));
    assert_eq!(
        stage.metadata().await["issuer"],
        format!("https://{ip}:18462")
    );
    assert_eq!(stage.get("control_url"), format!("http://{ip}:18463"));
    assert_eq!(stage.call(&stage.mint().await).await, 200);
    let taken = user.sh(2, &format!("scenario serve --bind {ip} --as-port 18462"));
    assert_has(&taken, &format!("cannot listen on {ip}:18462"));

    let named = user.serve(&["--bind", "127.0.0.2", "--hostname", "stage.test"]);
    assert!(named.get("issuer").starts_with("https://stage.test:"));
    let url = named.get("control_url");
    assert_has(
        &user.sh(0, &format!("scenario ctl status --control-url {url}")),
        "stage.test",
    );
    let by_name = named.http.get(url.replace("stage.test", "127.0.0.2"));
    assert_eq!(
        by_name
            .header("host", "stage.test")
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
}

#[test]
fn only_an_address_beyond_loopback_brings_a_warning() {
    let user = User::new();
    assert!(!user.sh(0, "scenario exec -- true").contains("warning"));
    let can_isolate = user.command("unshare").args(["-rn", "true"]).status();
    if !can_isolate.is_ok_and(|status| status.success()) {
        return eprintln!("not tested: there is no network namespace to bind 0.0.0.0 in");
    }
    let wide = user.sh(0, "unshare -rn scenario exec --bind 0.0.0.0 -- true");
    assert_has(&wide, "warning: listening on 0.0.0.0");
}

#[tokio::test]
async fn a_provider_and_a_scenario_set_the_stage_and_reset_restores_their_faults() {
    let user = User::new();
    let preset = &authstage::scenarios::model::providers()["github"];
    let stage = user.serve(&["--provider", "github"]);
    assert!(stage.get("issuer").ends_with(&preset.auth.issuer_path));
    let faults = stage.api("GET /faults").await["faults"]
        .as_array()
        .unwrap()
        .len();
    assert!(faults > 0 && faults == preset.faults.len());

    let stage = user.serve(&["retry/endless-401"]);
    stage.api("DELETE /faults").await;
    assert_eq!(stage.api("GET /faults").await["faults"], json!([]));
    stage.api("POST /reset").await;
    assert_eq!(stage.call(&stage.mint().await).await, 401);
}

#[test]
fn bad_usage_names_the_cause() {
    let user = User::new();
    for (args, cause) in [
        ("refresh", "one scenario"),
        ("refresh/server-50", "refresh/server-503"),
        ("missing.toml", "missing.toml"),
        ("--provider githb", "`github`"),
        ("--client-secret alone", "--client-id"),
        ("--client-id ''", "cannot be empty"),
        ("--hostname 'two words'", "two words"),
    ] {
        assert_has(&user.sh(2, &format!("scenario serve {args}")), cause);
    }
    assert_eq!(user.temporary_files(), 0);
}

#[tokio::test]
async fn a_page_on_loopback_may_read_the_replies_unless_that_is_switched_off() {
    for (flags, is_let_in) in [(&[][..], true), (&["--no-cors"], false)] {
        let user = User::new();
        let stage = user.serve(flags);
        let request = stage
            .http
            .post(stage.get("mcp_url"))
            .header("origin", "http://localhost:6274");
        let reply = request.send().await.unwrap();
        assert_eq!(
            reply.headers().contains_key("access-control-allow-origin"),
            is_let_in
        );
    }
}

#[test]
fn a_client_that_joins_a_stage_behind_the_proxy_is_told_of_it() {
    let user = User::new();
    let stage = user.serve(&["network/proxy-honoured"]);
    assert!(stage.get("proxy_url").starts_with("http://127.0.0.1:"));
    let script = format!("{JOIN}; scenario reference mcp login demo; echo $HTTPS_PROXY");
    assert_has(&user.sh(0, &script), stage.get("proxy_url"));
}

#[test]
fn a_stage_that_is_tied_to_stdin_ends_with_it_and_leaves_nothing_behind() {
    let user = User::new();
    assert_has(
        &user.sh(0, ": | scenario serve --json --until-eof"),
        "mcp_url",
    );
    assert_eq!(user.temporary_files(), 0);
}
