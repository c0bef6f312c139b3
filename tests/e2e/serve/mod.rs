//! `scenario serve`, `exec` and `ctl`, and the library, as their users meet them.

mod api;
mod arming;
mod callers;
mod exec;
mod library;
mod load;
mod manual;
mod options;
mod parity;
mod saving;
mod saving_seeded;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use reqwest::{Certificate, Client, Method, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_scenario");
/// Gives a script the stage's variables, and a server called `demo`.
const JOIN: &str =
    r#"eval "$(scenario ctl env)"; scenario reference mcp add demo "$AUTHSTAGE_MCP_URL" >&2"#;

/// A user with a home and a temporary folder of their own, and `scenario` on their PATH.
struct User(TempDir);

impl User {
    fn new() -> Self {
        let user = Self(TempDir::new().unwrap());
        std::fs::create_dir(user.home().join("tmp")).unwrap();
        user
    }

    fn home(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, program: &str) -> Command {
        let folder = Path::new(BINARY).parent().unwrap().display();
        let mut command = Command::new(program);
        (command
            .env_clear()
            .current_dir(self.home())
            .stdin(Stdio::null()))
        .env("HOME", self.home())
        .env("TMPDIR", self.home().join("tmp"))
        .env(
            "PATH",
            format!("{folder}:{}", std::env::var("PATH").unwrap()),
        );
        command
    }

    /// Runs a shell script that stops at its first failure, checks its exit code, and returns its output.
    #[track_caller]
    fn sh(&self, code: i32, script: &str) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self.command("sh").args(["-ec", script]).output().unwrap();
        let text = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert_eq!(status.code(), Some(code), "{script}\n{text}");
        text
    }

    fn spawn(&self, args: &[&str]) -> Running {
        let mut child = self
            .command(BINARY)
            .args(args)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Running { child, stdout }
    }

    fn serve(&self, args: &[&str]) -> Served {
        let mut running = self.spawn(&[&["serve", "--json"], args].concat());
        let ready: Value = serde_json::from_str(&running.read_until("}")).unwrap();
        let ca = std::fs::read(ready["ca_file"].as_str().unwrap()).unwrap();
        let http = Client::builder().tls_certs_only([Certificate::from_pem(&ca).unwrap()]);
        let http = http
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        Served {
            running,
            ready,
            http,
        }
    }

    fn temporary_files(&self) -> usize {
        std::fs::read_dir(self.home().join("tmp")).unwrap().count()
    }
}

/// A `scenario` process, which ends with the test.
struct Running {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Running {
    #[track_caller]
    fn read_until(&mut self, wanted: &str) -> String {
        let mut text = String::new();
        while !text.contains(wanted) {
            assert!(
                self.stdout.read_line(&mut text).unwrap() > 0,
                "no {wanted:?} in:\n{text}"
            );
        }
        text
    }

    /// Sends SIGTERM, and returns the exit code and the rest of the output.
    fn stop(&mut self) -> (Option<i32>, String) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        let rest = std::io::read_to_string(&mut self.stdout).unwrap();
        (self.child.wait().unwrap().code(), rest)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Served {
    running: Running,
    ready: Value,
    http: Client,
}

impl Served {
    fn get(&self, key: &str) -> &str {
        self.ready[key].as_str().unwrap()
    }

    /// A request such as `POST /expire`, with no key.
    fn keyless(&self, request: &str) -> RequestBuilder {
        let (method, path) = request.split_once(' ').unwrap();
        let url = format!("{}{path}", self.get("control_url"));
        self.http.request(method.parse::<Method>().unwrap(), url)
    }

    fn keyed(&self, request: &str) -> RequestBuilder {
        self.keyless(request).bearer_auth(self.get("control_key"))
    }

    async fn api(&self, request: &str) -> Value {
        self.api_with(request, json!({})).await
    }

    async fn api_with(&self, request: &str, body: Value) -> Value {
        let (status, reply) = answer(self.keyed(request).json(&body)).await;
        assert_eq!(status, 200, "{request}: {reply}");
        reply
    }

    async fn mint(&self) -> String {
        self.api("POST /mint").await["access_token"]
            .as_str()
            .unwrap()
            .into()
    }

    /// The status of an MCP request with this token.
    async fn call(&self, token: &str) -> u16 {
        let request = self.http.post(self.get("mcp_url")).bearer_auth(token);
        request
            .header("accept", "application/json, text/event-stream")
            .json(&initialize())
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    }

    async fn metadata(&self) -> Value {
        let url = format!(
            "{}/.well-known/oauth-authorization-server",
            self.get("issuer")
        );
        answer(self.http.get(url)).await.1
    }
}

async fn answer(request: RequestBuilder) -> (u16, Value) {
    let reply = request.send().await.unwrap();
    (reply.status().as_u16(), reply.json().await.unwrap())
}

fn initialize() -> Value {
    let client = json!({ "name": "test", "version": "1" });
    let params =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params })
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
}
