//! `bridge`: one JSON-RPC message a line on stdio, HTTP toward the server.

use std::sync::Arc;

use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use url::Url;

use crate::mcp::{Connection, Endpoint, Inbox, LARGEST_MESSAGE, Prompt, rpc};
use crate::oauth::store;
use crate::{Error, Result, Settings, output};

/// The bridge's endpoint for `url`. The bridge keeps its logins apart from the host's.
pub fn endpoint(settings: &Settings, url: Url) -> Result<Endpoint> {
    let store = store::in_folder(&settings.extension_folder()?, url.as_str(), settings);
    Endpoint::with_oauth(settings, url, None, store)
}

pub async fn run(settings: &Settings, url: Url) -> Result<()> {
    let watch = |kind| {
        signal(kind).map_err(|cause| Error::Local(format!("cannot watch for signals: {cause}")))
    };
    let (mut terminate, mut interrupt) = (
        watch(SignalKind::terminate())?,
        watch(SignalKind::interrupt())?,
    );
    let stop = async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    };
    let input = BufReader::new(tokio::io::stdin());
    let write = |frame| output::terminal().frame(frame);
    relay(endpoint(settings, url)?, input, write, stop).await
}

/// Relays until `input` ends and every request has its answer, or until `stop`.
pub async fn relay(
    endpoint: Endpoint,
    input: impl AsyncBufRead + Unpin + Send + 'static,
    mut write: impl FnMut(Value),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    // Answers share the queue of the server's own messages, which keeps them in order.
    let (outbox, mut frames) = mpsc::channel(64);
    let connection = Arc::new(Connection::new(endpoint, outbox.clone(), Prompt::Whenever));
    let mut reader = tokio::spawn(read_messages(connection.clone(), input, outbox));
    tokio::pin!(stop);
    let outcome = loop {
        tokio::select! {
            biased;
            () = &mut stop => break Ok(()),
            Some(frame) = frames.recv() => write(frame),
            ended = &mut reader => break ended.unwrap_or_else(|cause| Err(Error::Local(cause.to_string()))),
        }
    };
    while let Ok(frame) = frames.try_recv() {
        write(frame);
    }
    connection.interrupt(|| reader.abort()).await;
    connection.close().await;
    outcome
}

async fn read_messages(
    connection: Arc<Connection>,
    mut input: impl AsyncBufRead + Unpin,
    outbox: Inbox,
) -> Result<()> {
    let mut requests = JoinSet::new();
    let outcome = loop {
        let line = match read_line(&mut input).await {
            Ok(line) if line.is_empty() => break Ok(()),
            Ok(line) if line.trim_ascii().is_empty() => continue,
            Ok(line) => line,
            Err(error) => break Err(error),
        };
        let Ok(messages) = rpc::parse(&line) else {
            let code = match serde_json::from_slice::<Value>(&line) {
                Ok(_) => rpc::INVALID_REQUEST,
                Err(_) => rpc::PARSE_ERROR,
            };
            let failure = rpc::failure(&Value::Null, code, "the line is not a JSON-RPC message");
            let _ = outbox.send(failure).await;
            continue;
        };
        for message in messages {
            // The handshake and notifications keep their place in line; requests run side by side.
            let method = rpc::method(&message).to_owned();
            let is_ordered = method == "initialize" || rpc::request_id(&message).is_none();
            let forwarding = forward(connection.clone(), message, outbox.clone());
            if !is_ordered {
                requests.spawn(forwarding);
            } else if forwarding.await && method == rpc::INITIALIZED {
                connection.listen().await;
            }
        }
        while requests.try_join_next().is_some() {}
    };
    requests.join_all().await;
    outcome
}

async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    let read = input
        .take(LARGEST_MESSAGE as u64)
        .read_until(b'\n', &mut line)
        .await;
    match read.map_err(|cause| Error::Local(format!("cannot read stdin: {cause}")))? {
        LARGEST_MESSAGE => Err(Error::Usage(format!(
            "a line on stdin is over {} MiB",
            LARGEST_MESSAGE >> 20
        ))),
        _ => Ok(line),
    }
}

/// Sends one of the host's messages, and says whether it got through. A request that did not is
/// answered with an error.
async fn forward(connection: Arc<Connection>, message: Value, outbox: Inbox) -> bool {
    let outcome = async {
        if rpc::method(&message) == "tools/call" {
            connection.before_call().await?;
        }
        connection.exchange(&message).await
    }
    .await;
    let delivered = outcome.is_ok();
    let answer = outcome.unwrap_or_else(|error| {
        output::terminal().failure(&error);
        let id = rpc::request_id(&message)?;
        let mut answer = rpc::failure(id, rpc::INTERNAL_ERROR, &error.to_string());
        if let Error::Status { rpc: Some(rpc), .. } = error {
            answer["error"] = *rpc;
        }
        Some(answer)
    });
    if let Some(answer) = answer {
        let _ = outbox.send(answer).await;
    }
    delivered
}
