//! The control API.

use serde_json::{Value, json};

use super::{JOIN, Served, User, answer, assert_has};

/// Each operation of the OpenAPI document, as in `POST /expire`.
async fn operations(stage: &Served) -> Vec<String> {
    let (_, document) = answer(stage.keyless("GET /openapi.json")).await;
    let paths = document["paths"].as_object().unwrap().iter();
    let of_path = |(path, item): (&String, &Value)| {
        let methods = item.as_object().unwrap().keys();
        methods
            .map(|method| format!("{} {path}", method.to_uppercase()))
            .collect::<Vec<_>>()
    };
    paths.flat_map(of_path).collect()
}

#[tokio::test]
async fn each_control_changes_what_the_servers_do() {
    let user = User::new();
    let stage = user.serve(&[]);
    for (request, body) in [
        ("POST /expire", json!({})),
        ("POST /revoke", json!({})),
        ("POST /clock", json!({ "seconds": 3601 })),
        ("POST /move-to-second-as", json!({})),
        ("POST /reset", json!({})),
    ] {
        stage.api("POST /reset").await;
        let token = stage.mint().await;
        assert_eq!(stage.call(&token).await, 200, "before {request}");
        stage.api_with(request, body).await;
        assert_eq!(stage.call(&token).await, 401, "after {request}");
    }
}

#[tokio::test]
async fn one_grant_can_be_expired_or_revoked() {
    let user = User::new();
    let stage = user.serve(&[]);
    for (order, is_revoked) in [("expire", false), ("revoke", true)] {
        stage.api("POST /reset").await;
        let tokens = [stage.mint().await, stage.mint().await];
        let id = stage.api("GET /grants").await["grants"][0]["id"].clone();
        user.sh(0, &format!("scenario ctl {order} --grant {id}"));
        assert_eq!(
            [stage.call(&tokens[0]).await, stage.call(&tokens[1]).await],
            [401, 200]
        );
        assert_eq!(
            stage.api("GET /grants").await["grants"][0]["revoked"],
            is_revoked
        );
        assert_eq!(
            answer(stage.keyed(&format!("POST /grants/99/{order}")))
                .await
                .0,
            404
        );
    }
}

#[tokio::test]
async fn the_status_and_the_grants_follow_a_move_until_a_reset() {
    let user = User::new();
    let stage = user.serve(&[]);
    let by_fault = json!({ "on": { "endpoint": "mcp" }, "change": "move-to-second-as" });
    for (request, body) in [
        ("POST /move-to-second-as", json!({})),
        ("POST /faults", by_fault),
    ] {
        let old = stage.mint().await;
        stage.api_with(request, body).await;
        assert_eq!(stage.call(&old).await, 401);
        assert_eq!(stage.call(&stage.mint().await).await, 200);
        assert_ne!(
            stage.api("GET /status").await["issuer"],
            stage.get("issuer")
        );
        let grants = &stage.api("GET /grants").await["grants"];
        assert_eq!(
            [&grants[0]["trusted"], &grants[1]["trusted"]],
            [false, true]
        );

        stage
            .api_with("POST /clock", json!({ "seconds": 60 }))
            .await;
        stage.api("POST /reset").await;
        let status = stage.api("GET /status").await;
        assert_eq!(status["issuer"], stage.get("issuer"));
        assert_eq!(status["clock_advanced_seconds"], 0);
    }
}

#[tokio::test]
async fn faults_are_armed_listed_and_cleared() {
    let user = User::new();
    let stage = user.serve(&[]);
    let token = stage.mint().await;
    let fault = json!({ "on": { "endpoint": "mcp" }, "reply": { "status": 503, "body": token } });
    let id = stage.api_with("POST /faults", fault).await["id"].clone();
    assert_eq!(stage.call(&token).await, 503);
    let listed = &stage.api("GET /faults").await["faults"][0];
    assert_eq!(listed["fired"], 1);
    assert_eq!(listed["fault"]["reply"]["body"], "‹access-token#1›");
    stage.api(&format!("DELETE /faults/{id}")).await;
    assert_eq!(stage.call(&token).await, 200);
}

#[tokio::test]
async fn problems_are_one_for_each_cause_with_the_worst_first() {
    let user = User::new();
    let stage = user.serve(&[]);
    assert_eq!(stage.api("GET /problems").await["problems"], json!([]));
    let bugs = "export AUTHSTAGE_REFERENCE_FAULT=keeps-old-refresh-token";
    let call = "scenario ctl expire; scenario reference mcp call demo echo '{\"text\": \"x\"}'";
    let login = "scenario reference mcp login demo";
    user.sh(1, &format!("{JOIN}; {bugs}; {login}; {call}; {call}"));
    let token = stage.mint().await;
    for place in ["mcp_url", "issuer"] {
        let in_url = format!("{}?access_token={token}", stage.get(place));
        stage.http.post(in_url).send().await.unwrap();
    }
    let rules = async |name: &str| {
        let all = stage.api(&format!("GET /{name}")).await[name].clone();
        Vec::from_iter(all.as_array().unwrap().iter().map(|it| it["rule"].clone()))
    };
    let (reuse, leak) = ("refresh/reused-token", "leak/url");
    assert_eq!(rules("findings").await, [reuse, leak, leak]);
    assert_eq!(rules("problems").await, [leak, reuse]);
}

#[tokio::test]
async fn the_user_is_played_on_this_stage_and_on_no_other() {
    let user = User::new();
    let (stage, other) = (user.serve(&["--client-id", "ci"]), user.serve(&[]));
    let endpoint = stage.metadata().await["authorization_endpoint"].clone();
    let url = |client: &str| {
        let query = format!(
            "response_type=code&client_id={client}&redirect_uri=http://localhost:9/callback\
             &state=abc&code_challenge={}&code_challenge_method=S256",
            "a".repeat(43)
        );
        json!({ "url": format!("{}?{query}", endpoint.as_str().unwrap()) })
    };
    let reply = stage.api_with("POST /authorize", url("ci")).await;
    let callback = reply["callback_url"].as_str().unwrap();
    assert_has(callback, "http://localhost:9/callback?code=");
    assert_has(callback, "state=abc");
    for (at, client, cause) in [
        (&stage, "nobody", "400"),
        (&other, "ci", "not on this stage"),
    ] {
        let (status, reply) = answer(at.keyed("POST /authorize").json(&url(client))).await;
        assert_eq!(status, 400);
        assert_has(reply["error"].as_str().unwrap(), cause);
    }
}

#[tokio::test]
async fn a_request_without_the_key_changes_and_reveals_nothing() {
    let user = User::new();
    let (stage, other) = (user.serve(&["retry/endless-401"]), user.serve(&[]));
    stage.mint().await;
    let state = async || {
        [
            stage.api("GET /journal").await,
            stage.api("GET /faults").await,
        ]
    };
    let before = state().await;
    let key = stage.get("control_key");
    let operations = operations(&stage).await;
    assert!(operations.len() > 15);
    for operation in operations.iter().chain([&"GET /nowhere".to_owned()]) {
        let request = || stage.keyless(&operation.replace("{id}", "1"));
        for (status, request) in [
            (401, request()),
            (401, request().bearer_auth("")),
            (401, request().bearer_auth(&key[..key.len() - 1])),
            (401, request().bearer_auth(other.get("control_key"))),
            (401, request().query(&[("key", key)])),
            (
                403,
                request().bearer_auth(key).header("host", "elsewhere.test"),
            ),
            (
                403,
                request()
                    .bearer_auth(key)
                    .header("origin", other.get("control_url")),
            ),
            (403, request().bearer_auth(key).header("origin", "null")),
        ] {
            let (found, reply) = answer(request).await;
            assert_eq!(found, status, "{operation}");
            assert_eq!(
                reply.as_object().unwrap().keys().collect::<Vec<_>>(),
                ["error"]
            );
        }
    }
    assert_eq!(state().await, before);
    for public in ["GET /", "GET /openapi.json"] {
        let text = async |it: &Served| {
            it.keyless(public)
                .send()
                .await
                .unwrap()
                .text()
                .await
                .unwrap()
        };
        assert_eq!(text(&stage).await, text(&other).await);
    }
}

#[tokio::test]
async fn bad_requests_get_an_error_that_names_the_cause() {
    let user = User::new();
    let stage = user.serve(&[]);
    let token = stage.mint().await;
    let deep = format!(r#"{{"on": {{}}, "reply": {{"json": {}"#, "[".repeat(5000));
    for (request, body, status, cause) in [
        ("POST /clock", "{", 400, "EOF"),
        ("POST /clock", r#"{"seconds": -1}"#, 400, "-1"),
        ("POST /clock", "[1]", 400, "JSON object"),
        (
            "POST /expire",
            r#"{"token": 1}"#,
            400,
            "unknown field `token`",
        ),
        (
            "POST /faults",
            r#"{"on": {"endpoint": "mcp"}}"#,
            400,
            "does nothing",
        ),
        (
            "POST /faults",
            r#"{"on": {"endpont": "mcp"}, "drop": "after"}"#,
            400,
            "endpont",
        ),
        ("POST /faults", &deep, 400, "recursion"),
        ("POST /faults", &" ".repeat((256 << 10) + 1), 413, "limit"),
        (
            "POST /mint",
            &format!(r#"{{"{token}": 1}}"#),
            400,
            "‹access-token#1›",
        ),
        ("DELETE /faults/9", "", 404, "no armed fault"),
        ("GET /journal?from=x", "", 400, "from"),
        (
            "GET /journal?after=x",
            "",
            400,
            "`after`: this path takes only `from`",
        ),
        ("GET /scenario", "", 409, "nothing to save"),
        ("GET /expire", "", 405, "another method"),
        ("GET /nowhere", "", 404, "openapi.json"),
    ] {
        let (found, reply) = answer(stage.keyed(request).body(body.to_owned())).await;
        assert_eq!(found, status, "{request}: {reply}");
        assert_has(reply["error"].as_str().unwrap(), cause);
    }
    assert_eq!(stage.call(&token).await, 200);
}

#[tokio::test]
async fn the_journal_is_read_in_pages_and_followed_with_no_secret_in_it() {
    let user = User::new();
    let stage = user.serve(&[]);
    let token = stage.mint().await;
    let mut followed = stage.keyed("GET /journal/follow").send().await.unwrap();
    let in_url = format!("{}?access_token={token}", stage.get("mcp_url"));
    stage.http.post(in_url).send().await.unwrap();
    let mut lines = String::new();
    while !lines.contains(r#"{"finding":{"rule":"leak/url""#) {
        lines += &String::from_utf8_lossy(&followed.chunk().await.unwrap().unwrap());
    }
    assert_has(&lines, "access_token=‹access-token#1›");
    assert!(!lines.contains(&token));

    for _ in 0..210 {
        stage.call(&token).await;
    }
    let first = stage.api("GET /journal").await;
    let second = stage
        .api(&format!("GET /journal?from={}", first["next"]))
        .await;
    assert_eq!(
        (&first["more"], &second["more"]),
        (&json!(true), &json!(false))
    );
    let entries = [&first, &second]
        .map(|page| page["entries"].as_array().unwrap().clone())
        .concat();
    let ids: Vec<_> = entries
        .iter()
        .filter_map(|entry| entry["id"].as_u64())
        .collect();
    assert_eq!(ids, (1..=211).collect::<Vec<_>>());
    for request in [
        "GET /journal",
        "GET /findings",
        "GET /grants",
        "GET /view",
        "GET /scenario",
    ] {
        let (_, reply) = answer(stage.keyed(request)).await;
        assert!(!reply.to_string().contains(&token[..16]), "{request}");
    }
}

#[tokio::test]
async fn the_openapi_document_is_whole_and_the_manual_lists_every_operation() {
    let user = User::new();
    let stage = user.serve(&[]);
    let (_, document) = answer(stage.keyless("GET /openapi.json")).await;
    let text = document.to_string();
    for rest in text.split(r##""$ref":"#"##).skip(1) {
        let pointer = rest.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    assert!(document["components"]["schemas"]["Fault"]["properties"]["hold"].is_object());
    for operation in operations(&stage).await {
        assert_has(
            include_str!("../../../docs/serve.md"),
            &format!("`{operation}`"),
        );
    }
}

#[test]
fn ctl_finds_the_one_stage_that_is_running() {
    let user = User::new();
    assert_has(&user.sh(2, "scenario ctl expire"), "no stage is running");
    let (first, second) = (user.serve(&[]), user.serve(&[]));
    assert_has(&user.sh(2, "scenario ctl status"), "several stages");
    let chosen = format!(
        "scenario ctl status --control-url {}",
        second.get("control_url")
    );
    assert_has(&user.sh(0, &chosen), second.get("mcp_url"));
    assert_has(&user.sh(2, &format!("{chosen} --control-key wrong")), "key");
    let env = format!(
        r#"eval "$(AUTHSTAGE_CONTROL_URL={} scenario ctl env)"; echo "$AUTHSTAGE_MCP_URL""#,
        second.get("control_url")
    );
    assert_eq!(user.sh(0, &env).trim(), second.get("mcp_url"));
    // A stage that is killed leaves its folder behind.
    drop(second);
    assert_eq!(user.sh(0, &env).trim(), first.get("mcp_url"));
    assert_has(&user.sh(0, "scenario ctl status"), first.get("mcp_url"));

    let script = r#"for order in expire revoke forget-client expire-client-secret end-session \
        move-to-second-as 'clock 5' mint grants; do scenario ctl $order; done
        scenario ctl fault '{"on": {"endpoint": "token"}, "drop": "before"}'
        scenario ctl faults; scenario ctl clear 1; scenario ctl journal"#;
    let output = user.sh(0, script);
    for said in [
        "stage: forget-client",
        "advance-clock by 5 s",
        "(fired 0)",
        "fault 1 cleared",
    ] {
        assert_has(&output, said);
    }
    assert_has(
        &user.sh(2, "scenario ctl fault 'on = {}' 'repyl = 1'"),
        "repyl",
    );
}
