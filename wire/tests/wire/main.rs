//! The wire, tested over real connections to a toy server.

mod bounds;
mod faults;
mod holds;
mod listener;
mod properties;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use authstage_wire::*;
use serde_json::{Value, json};

/// Counts the work that it does.
#[derive(Default)]
struct Toy {
    work: AtomicU32,
    changes: AtomicU32,
}

impl Server for Toy {
    fn routes(&self) -> Vec<(String, Endpoint)> {
        let endpoints = [
            Endpoint::Authorize,
            Endpoint::Token,
            Endpoint::Register,
            Endpoint::Mcp,
        ];
        endpoints.map(|it| (format!("/{it}"), it)).into()
    }

    fn serve(&self, request: &Request, _: &mut Notes) -> Response {
        let count = self.work.fetch_add(1, Ordering::SeqCst) + 1;
        let changes = self.changes.load(Ordering::SeqCst);
        let status = request
            .param("status")
            .map_or(200, |it| it.parse().unwrap());
        match request.endpoint {
            Endpoint::Authorize => Response::redirect("http://localhost/cb?code=c&state=s"),
            _ => Response::json(
                status,
                &json!({ "count": count, "changes": changes, "list": [1, 2] }),
            ),
        }
    }

    fn apply(&self, _: Change, _: &mut Notes) {
        self.changes.fetch_add(1, Ordering::SeqCst);
    }

    fn challenges(&self, _: &Request) -> Vec<String> {
        vec!["Bearer error=\"invalid_token\"".into()]
    }
}

struct Bench {
    wire: Wire,
    toy: Arc<Toy>,
    origin: String,
    address: std::net::SocketAddr,
    http: reqwest::Client,
    listening: Listening,
}

impl Bench {
    async fn start() -> Self {
        let (wire, toy) = (Wire::default(), Arc::new(Toy::default()));
        let listener = Listener::loopback(None).await.unwrap();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self {
            origin: listener.origin().to_owned(),
            address: listener.address(),
            listening: listener.serve(&wire, Party::As, toy.clone()),
            http: http
                .redirect(reqwest::redirect::Policy::none())
                .build()
                .unwrap(),
            wire,
            toy,
        }
    }

    fn arm(&self, rule: Value) -> FaultId {
        let fault: Fault = serde_json::from_value(rule).unwrap();
        fault.check().unwrap();
        self.wire.faults().arm(fault)
    }

    fn post(&self, path: &str) -> reqwest::RequestBuilder {
        self.http.post(format!("{}{path}", self.origin))
    }

    async fn status(&self, path: &str) -> u16 {
        self.post(path).send().await.unwrap().status().as_u16()
    }

    fn work(&self) -> u32 {
        self.toy.work.load(Ordering::SeqCst)
    }

    /// Waits until `count` events like this have been recorded.
    async fn until(&self, count: usize, wanted: impl Fn(&EventKind) -> bool) {
        let journal = self.wire.journal();
        let mut events = journal.subscribe();
        while journal
            .events()
            .iter()
            .filter(|it| wanted(&it.kind))
            .count()
            < count
        {
            let next = tokio::time::timeout(std::time::Duration::from_secs(60), events.recv());
            let _ = next.await.expect("the event never came");
        }
    }
}

fn is_undelivered(kind: &EventKind) -> bool {
    matches!(
        kind,
        EventKind::Ended {
            delivered: false,
            ..
        }
    )
}

fn is_fired(kind: &EventKind) -> bool {
    matches!(kind, EventKind::FaultFired { .. })
}
