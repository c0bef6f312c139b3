use std::io::Cursor;

use super::*;
use crate::commands::bridge::relay;
use crate::output::redact_json;

fn call(id: u32) -> String {
    rpc::request(id, "tools/call", json!({"name": "echo"})).to_string()
}

/// What the bridge writes for `lines`, which follow a handshake.
async fn frames(world: &World, lines: &[String]) -> Vec<Value> {
    let initialize = rpc::request(0, "initialize", rpc::hello("2025-06-18"));
    let input = format!(
        "{initialize}\n{}\n{}\n",
        rpc::notification(rpc::INITIALIZED),
        lines.join("\n")
    );
    let mut frames = Vec::new();
    let write = |frame| frames.push(redact_json(frame));
    relay(
        world.endpoint(),
        Cursor::new(input),
        write,
        std::future::pending(),
    )
    .await
    .unwrap();
    assert_eq!(frames.remove(0)["result"]["protocolVersion"], "2025-06-18");
    frames
}

#[tokio::test]
async fn logs_in_answers_every_request_and_survives_bad_lines() {
    let world = World::new().await;
    let frames = frames(
        &world,
        &["{".into(), "7".into(), String::new(), call(1), call(2)],
    )
    .await;
    let codes = Vec::from_iter(frames.iter().map(|frame| frame["error"]["code"].as_i64()));
    assert_eq!(
        codes,
        [
            Some(rpc::PARSE_ERROR),
            Some(rpc::INVALID_REQUEST),
            None,
            None
        ]
    );

    let last = world
        .server
        .received_requests()
        .await
        .unwrap()
        .pop()
        .unwrap();
    assert_eq!(last.method, "DELETE");
    assert_eq!(last.headers["mcp-session-id"], "session");
    assert_eq!(last.headers["mcp-protocol-version"], "2025-06-18");
}

#[tokio::test]
async fn relays_notifications_ahead_of_the_answer() {
    let world = World::new().await;
    let (notice, answer) = (
        rpc::notification("notifications/progress"),
        rpc::success(&json!(1), json!({})),
    );
    let events = format!("id: 1\ndata:\n\ndata: {notice}\n\ndata: {answer}\n\n");
    world
        .once(
            "tools/call",
            ResponseTemplate::new(200).set_body_raw(events, "text/event-stream"),
        )
        .await;
    assert_eq!(frames(&world, &[call(1)]).await, [notice, answer]);
}

#[tokio::test]
async fn a_stream_that_breaks_is_an_error_and_not_a_second_call() {
    let world = World::new().await;
    world
        .once(
            "tools/call",
            ResponseTemplate::new(200).set_body_raw("data: {\"json", "text/event-stream"),
        )
        .await;
    assert_eq!(
        frames(&world, &[call(1)]).await[0]["error"]["code"],
        rpc::INTERNAL_ERROR
    );
    assert_eq!(world.count("tools/call").await, 1);
}

#[tokio::test]
async fn an_ended_session_is_replaced_unseen() {
    let world = World::new().await;
    world.once("tools/call", ResponseTemplate::new(404)).await;
    let frames = frames(&world, &[call(1)]).await;
    assert_eq!(frames.len(), 1);
    assert_eq!(frames[0]["result"]["content"][0]["text"], "done");
    // The count includes a request that was refused because it had no token.
    assert_eq!(world.count("clientInfo").await, 3);
}

#[tokio::test]
async fn an_echoed_token_is_masked() {
    for status in [200, 500] {
        let world = World::new().await;
        let error = rpc::failure(&json!(1), -32000, &format!("cannot use {FIRST_ACCESS}"));
        world.once("tools/call", reply(status, error)).await;
        assert_eq!(
            frames(&world, &[call(1)]).await,
            [rpc::failure(&json!(1), -32000, "cannot use [redacted]")]
        );
    }
}

#[tokio::test]
async fn stands_in_for_the_handshake_and_the_rounds_of_a_stateless_server() {
    let world = World::new().await;
    world
        .now("/mcp", |request: &Request| {
            let message: Value = request.body_json().unwrap();
            let result = match (
                rpc::method(&message),
                message["params"]["requestState"].as_str(),
            ) {
                ("server/discover", _) => json!({"capabilities": {"tools": {}}}),
                ("tools/call", None) => {
                    json!({"resultType": "input_required", "requestState": "kept"})
                }
                ("tools/call", Some(state)) => json!({"state": state}),
                _ => {
                    return reply(
                        400,
                        rpc::failure(&message["id"], -32022, "unsupported version"),
                    );
                }
            };
            reply(200, rpc::success(&message["id"], result))
        })
        .await;
    assert_eq!(
        frames(&world, &[call(1)]).await,
        [rpc::success(&json!(1), json!({"state": "kept"}))]
    );
}
