//! `scenario ctl`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use authstage_report::Terminal;
use clap::{Args, Subcommand};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, from_value, json};

use super::failure::{Failure, Outcome};
use super::print;
use crate::serve::control::views::{ArmedFault, Faults, Findings, JournalPage, Saved};
use crate::serve::fault_text;
use crate::serve::monitor::News;
use crate::serve::shell::{self, CONTROL_KEY, CONTROL_URL, StageAddress};
use authstage_sandbox::shell_line;

const REPLY_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, Args)]
pub struct Ctl {
    #[command(subcommand)]
    order: Order,
    /// The stage to control [default: $AUTHSTAGE_CONTROL_URL, else the one that you are serving]
    #[arg(long, global = true, value_name = "URL")]
    control_url: Option<String>,
    /// Its key, if it is not your own stage on this machine [default: $AUTHSTAGE_CONTROL_KEY]
    #[arg(long, global = true, value_name = "KEY", requires = "control_url")]
    control_key: Option<String>,
    /// Print the API's own replies
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, Subcommand)]
enum Order {
    /// Expire every access token issued so far
    #[command(alias = "expire-access-token")]
    Expire {
        /// Only those of this grant; `ctl grants` has the ids
        #[arg(long, value_name = "ID")]
        grant: Option<u32>,
    },
    /// Revoke every grant, with its access and refresh tokens
    #[command(alias = "revoke-grant")]
    Revoke {
        /// Only this grant; `ctl grants` has the ids
        #[arg(long, value_name = "ID")]
        grant: Option<u32>,
    },
    /// Forget every dynamic registration, and its grants
    ForgetClient,
    /// Expire every secret from dynamic registration
    ExpireClientSecret,
    /// End every MCP session
    EndSession,
    /// Move the MCP server to a second authorization server
    MoveToSecondAs,
    /// Move the servers' clock forward
    #[command(alias = "advance-clock")]
    Clock {
        /// Seconds, or a length of time such as 8h
        #[arg(value_parser = authstage_wire::seconds::parse::<u32>)]
        seconds: u32,
    },
    /// Simulate a laptop's sleep: move the servers' and the client's clocks, and close every connection
    Sleep {
        /// Seconds, or a length of time such as 8h
        #[arg(value_parser = authstage_wire::seconds::parse::<u32>)]
        seconds: u32,
    },
    /// Make requests fail: give the lines of a scenario's [[fault]], or one JSON object
    Fault {
        #[arg(required = true, value_name = "LINE")]
        lines: Vec<String>,
    },
    /// List the armed faults
    Faults,
    /// Clear one fault, or all of them
    Clear { id: Option<u32> },
    /// Print a new access token, made with no login; with --json, its refresh token too
    Mint {
        /// A scope to give it [default: all of the resource's]
        #[arg(long)]
        scope: Vec<String>,
        /// The client that it belongs to
        #[arg(long, value_name = "ID")]
        client_id: Option<String>,
    },
    /// Print the traffic so far
    Journal,
    /// Print traffic and findings as they happen
    Follow,
    /// Print the findings; exits 1 if any is an error
    Findings,
    /// Print the grants and their tokens, as JSON
    Grants,
    /// Print the URLs, the counts and what has been dropped, as JSON
    Status,
    /// Write what was done since the last reset as a scenario, to a new file or stdout
    Save { file: Option<PathBuf> },
    /// Put the stage back as it started
    Reset,
    /// Print the command that gives a shell the stage's variables: eval "$(scenario ctl env)"
    Env {
        /// Also let `sleep` move the clock of what the shell starts. Use a shell that ends before the stage
        #[arg(long)]
        clock: bool,
    },
}

impl Order {
    fn request(&self) -> Result<(Method, String, Option<Value>)> {
        let post = |path: &str, body| (Method::POST, path.to_owned(), body);
        let get = |path: &str| (Method::GET, path.to_owned(), None);
        Ok(match self {
            Self::Expire { grant: None } => post("/expire", None),
            Self::Expire { grant: Some(id) } => post(&format!("/grants/{id}/expire"), None),
            Self::Revoke { grant: None } => post("/revoke", None),
            Self::Revoke { grant: Some(id) } => post(&format!("/grants/{id}/revoke"), None),
            Self::ForgetClient => post("/forget-client", None),
            Self::ExpireClientSecret => post("/expire-client-secret", None),
            Self::EndSession => post("/end-session", None),
            Self::MoveToSecondAs => post("/move-to-second-as", None),
            Self::Reset => post("/reset", None),
            Self::Clock { seconds } => post("/clock", Some(json!({ "seconds": seconds }))),
            Self::Sleep { seconds } => post("/sleep", Some(json!({ "seconds": seconds }))),
            Self::Fault { lines } => {
                let fault = fault_text::parse(&lines.join("\n")).map_err(anyhow::Error::msg)?;
                post("/faults", Some(json!(fault)))
            }
            Self::Mint { scope, client_id } => {
                let scopes = (!scope.is_empty()).then_some(scope);
                post(
                    "/mint",
                    Some(json!({ "scopes": scopes, "client_id": client_id })),
                )
            }
            Self::Clear { id: None } => (Method::DELETE, "/faults".into(), None),
            Self::Clear { id: Some(id) } => (Method::DELETE, format!("/faults/{id}"), None),
            Self::Faults => get("/faults"),
            Self::Journal => get("/journal"),
            Self::Follow => get("/journal/follow"),
            Self::Findings => get("/findings"),
            Self::Grants => get("/grants"),
            Self::Status | Self::Env { .. } => get("/status"),
            Self::Save { .. } => get("/scenario"),
        })
    }
}

impl Ctl {
    pub async fn execute(self) -> Outcome {
        if let Order::Env { clock } = self.order {
            // The variables in this shell may be those of a stage that is gone.
            let named = variable(CONTROL_URL).filter(|url| own_stage(Some(url)).is_ok());
            let url = self.control_url.clone().or(named);
            let stage = own_stage(url.as_deref()).map_err(Failure::usage)?;
            let file = stage.env_file.with_extension(if clock {
                crate::serve::shell::WITH_CLOCK
            } else {
                ""
            });
            print(&format!(". {}\n", shell_line(&[file.to_string_lossy()])))?;
            return Ok(0);
        }
        self.obey().await.map_err(Failure::usage)
    }

    async fn obey(&self) -> Result<u8> {
        let (method, path, body) = self.order.request()?;
        let (url, key) = self.target()?;
        let http = reqwest::Client::builder().tls_certs_only([]).no_proxy();
        let http = http.redirect(reqwest::redirect::Policy::none()).build()?;
        let address = format!("{}{path}", url.trim_end_matches('/'));
        let request = || http.request(method.clone(), &address).bearer_auth(&key);
        if let Order::Follow = self.order {
            // Only the start of the reply is timed: the stream has no end.
            let reply = tokio::time::timeout(REPLY_TIME, send(request(), &url)).await;
            let reply = reply.with_context(|| format!("{url} does not answer"))?;
            return self.follow(reply?).await;
        }
        let mut next = body.map_or_else(request, |body| request().json(&body));
        loop {
            let reply = send(next.timeout(REPLY_TIME), &url).await?;
            let reply: Value = reply.json().await.context("the reply is not a stage's")?;
            let code = self.show(reply.clone())?;
            if reply["more"] != true {
                return Ok(code);
            }
            next = request().query(&[("from", &reply["next"])]);
        }
    }

    fn target(&self) -> Result<(String, String)> {
        let url = self.control_url.clone().or_else(|| variable(CONTROL_URL));
        let own = own_stage(url.as_deref());
        match (own, url, self.control_key.clone()) {
            (_, Some(url), Some(key)) => Ok((url, key)),
            (Ok(own), ..) => Ok((own.local_url, own.control_key)),
            (Err(error), url, _) => url.zip(variable(CONTROL_KEY)).ok_or(error),
        }
    }

    fn show(&self, reply: Value) -> Result<u8> {
        let mut terminal = Terminal::stdout_log();
        let mut out = std::io::stdout();
        let is_error = |finding: &Value| finding["level"] == "error";
        let failed = reply["findings"]
            .as_array()
            .is_some_and(|all| all.iter().any(is_error));
        let fault_line =
            |it: &ArmedFault| format!("{}  {} (fired {})", it.id, it.description, it.fired);
        match &self.order {
            Order::Save { file: Some(file) } => {
                let Saved { toml } = from_value(reply)?;
                super::scaffold::create(file, &toml)?;
            }
            _ if self.json => writeln!(out, "{reply}")?,
            Order::Save { file: None } => write!(out, "{}", from_value::<Saved>(reply)?.toml)?,
            Order::Status | Order::Grants => writeln!(out, "{reply:#}")?,
            Order::Mint { .. } => writeln!(
                out,
                "{}",
                reply["access_token"].as_str().unwrap_or_default()
            )?,
            Order::Fault { .. } => writeln!(out, "{}", fault_line(&from_value(reply)?))?,
            Order::Faults => {
                let Faults { faults } = from_value(reply)?;
                faults
                    .iter()
                    .try_for_each(|it| writeln!(out, "{}", fault_line(it)))?;
            }
            Order::Journal => {
                let page: JournalPage = from_value(reply)?;
                page.entries
                    .iter()
                    .try_for_each(|entry| terminal.entry(entry))?;
                if !page.more && page.dropped > 0 {
                    writeln!(
                        out,
                        "({} events were dropped from the middle)",
                        page.dropped
                    )?;
                }
            }
            Order::Findings => {
                let found: Findings = from_value(reply)?;
                found
                    .findings
                    .iter()
                    .try_for_each(|it| terminal.finding(it))?;
                if found.findings.is_empty() {
                    writeln!(out, "No findings.")?;
                }
                if found.unjudged > 0 {
                    News::Skipped(found.unjudged).print(&mut terminal)?;
                }
            }
            _ => {}
        }
        Ok(failed.into())
    }

    async fn follow(&self, mut reply: Response) -> Result<u8> {
        let (mut terminal, mut pending) = (Terminal::stdout_log(), Vec::new());
        // A stage that stops may not get to say so.
        while let Ok(Some(chunk)) = reply.chunk().await {
            pending.extend_from_slice(&chunk);
            while let Some(end) = memchr::memchr(b'\n', &pending) {
                let line: Vec<u8> = pending.drain(..=end).collect();
                let Some(line) = line.strip_prefix(b"data: ") else {
                    continue;
                };
                if self.json {
                    std::io::stdout().write_all(line)?;
                } else {
                    serde_json::from_slice::<News>(line)?.print(&mut terminal)?;
                }
            }
        }
        Ok(0)
    }
}

async fn send(request: RequestBuilder, url: &str) -> Result<Response> {
    let reply = request.send().await.with_context(|| {
        format!("no stage answers at {url}; if it was restarted, run `eval \"$(scenario ctl env)\"` again")
    })?;
    let status = reply.status();
    if status.is_success() {
        return Ok(reply);
    }
    let body: Value = reply.json().await.unwrap_or_default();
    Err(body["error"].as_str().map_or_else(
        || anyhow!("{url} answered {status}"),
        |why| anyhow!("{why}"),
    ))
}

/// The stage that this user is serving: the one at `url`, or else the only one.
fn own_stage(url: Option<&str>) -> Result<StageAddress> {
    let mut stages = shell::running();
    if let Some(url) = url.map(|url| url.trim_end_matches('/')) {
        let found = stages
            .into_iter()
            .find(|it| it.control_url == url || it.local_url == url);
        return found.with_context(|| {
            format!("you did not start the stage at {url}; give its key with --control-key")
        });
    }
    if stages.len() > 1 {
        let choice =
            |it: &StageAddress| format!("\n  --control-url {}  ({})", it.control_url, it.mcp_url);
        bail!(
            "several stages are running; choose one:{}",
            stages.iter().map(choice).collect::<String>()
        );
    }
    stages.pop().context(
        "no stage is running: start `scenario serve`, or give --control-url and --control-key",
    )
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|it| !it.is_empty())
}
