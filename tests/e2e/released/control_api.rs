//! Every route of the control API, with its method and the fields of its reply.

use std::io::{BufRead, BufReader};
use std::mem::discriminant;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::{frozen, rows};
use crate::common::{SCENARIO, Workshop};

/// A `scenario serve` that ends with the test.
struct Served {
    child: Child,
    ready: Value,
    http: Client,
    workshop: Workshop,
}

/// A command with a home of its own, and no variable that points at another stage.
fn command(workshop: &Workshop, program: &str) -> Command {
    let folder = Path::new(SCENARIO).parent().unwrap().display();
    let mut command = Command::new(program);
    command
        .env_clear()
        .current_dir(workshop.path(""))
        .env("HOME", workshop.path(""))
        .env("TMPDIR", &workshop.tmp)
        .env(
            "PATH",
            format!("{folder}:{}", std::env::var("PATH").unwrap()),
        );
    command
}

impl Served {
    fn start() -> Self {
        let workshop = Workshop::new();
        let mut serve = command(&workshop, SCENARIO);
        let child = serve
            .args(["serve", "--json"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        // The limit only turns a hang into a failure.
        let http = Client::builder()
            .no_proxy()
            .timeout(Duration::from_secs(120));
        let mut served = Self {
            child,
            ready: Value::Null,
            http: http.build().unwrap(),
            workshop,
        };
        let mut line = String::new();
        BufReader::new(served.child.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        served.ready = serde_json::from_str(&line).unwrap();
        served
    }

    fn keyless(&self, request: &str) -> RequestBuilder {
        let (method, path) = request.split_once(' ').unwrap();
        let url = format!("{}{path}", self.ready["control_url"].as_str().unwrap());
        self.http.request(method.parse().unwrap(), url)
    }

    fn keyed(&self, request: &str) -> RequestBuilder {
        self.keyless(request)
            .bearer_auth(self.ready["control_key"].as_str().unwrap())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Whether `value` has the fields of `shape`, with the same types. A null stands for any type.
fn fits(shape: &Value, value: &Value) -> bool {
    match (shape, value) {
        (Value::Null, _) => true,
        (Value::Object(shape), Value::Object(fields)) => (shape.iter())
            .all(|(key, shape)| fields.get(key).is_some_and(|field| fits(shape, field))),
        (Value::Array(shapes), Value::Array(items)) => {
            (shapes.iter()).all(|shape| items.iter().any(|item| fits(shape, item)))
        }
        _ => discriminant(shape) == discriminant(value),
    }
}

#[track_caller]
fn assert_fits(shape: &Value, value: &Value) {
    assert!(
        fits(shape, value),
        "wanted the fields of {shape}\nin {value}"
    );
}

#[tokio::test]
async fn ctl_and_every_route_answer_as_they_did() {
    let served = Served::start();
    let ready =
        json!({"mcp_url": "", "issuer": "", "ca_file": "", "control_url": "", "control_key": ""});
    assert_fits(&ready, &served.ready);
    let script = command(&served.workshop, "sh")
        .arg(frozen("by-hand.sh"))
        .output()
        .unwrap();
    assert!(
        script.status.success(),
        "{}",
        String::from_utf8_lossy(&script.stderr)
    );

    let mut fault = String::new();
    for row in rows("lists/api.jsonl") {
        let line = row["request"].as_str().unwrap().replace("{id}", &fault);
        let body = row.get("body").map(Value::to_string).unwrap_or_default();
        let reply = served.keyed(&line).body(body).send().await.unwrap();
        assert_eq!(row["status"], reply.status().as_u16(), "{line}");
        let reply: Value = reply.json().await.unwrap();
        assert_fits(&row["reply"], &reply);
        if let Some(id) = reply.get("id") {
            fault = id.to_string();
        }
    }
}

#[tokio::test]
async fn only_the_page_and_the_description_need_no_key() {
    let served = Served::start();
    for (line, status) in [
        ("GET /", 200),
        ("GET /openapi.json", 200),
        ("GET /status", 401),
    ] {
        let reply = served.keyless(line).send().await.unwrap();
        assert_eq!(reply.status(), status, "{line}");
    }
}

#[tokio::test]
async fn the_journal_can_be_followed() {
    let served = Served::start();
    let mut stream = served.keyed("GET /journal/follow").send().await.unwrap();
    assert_eq!(stream.headers()["content-type"], "text/event-stream");
    served.keyed("POST /expire").send().await.unwrap();

    let mut text = String::new();
    let event: Value = loop {
        text += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
        let mut whole = text
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        if let Some(data) = whole.find_map(|line| line.strip_prefix("data:")) {
            break serde_json::from_str(data).unwrap();
        }
    };
    assert_fits(
        &json!({"entry": {"seq": 0, "at_us": 0, "actor": ""}}),
        &event,
    );
    assert_eq!(event["entry"]["kind"], "changed");
}
