//! `scenario serve`.

use std::io::Write;
use std::path::Path;

use anyhow::Context;
use authstage_report::Terminal;
use clap::Args;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::failure::Outcome;
use super::staging::{Log, Staged, Staging};
use super::{cancel_on_signal, print};
use crate::serve::control::views::Faults;
use authstage_sandbox::shell_line;

#[derive(Debug, Args)]
pub struct Serve {
    /// Print one line of JSON when the stage is ready, and no log
    #[arg(long)]
    json: bool,
    /// Stop when stdin ends, so that the stage cannot outlive the program that started it
    #[arg(long)]
    until_eof: bool,
    #[command(flatten)]
    staging: Staging,
}

impl Serve {
    pub async fn execute(self) -> Outcome {
        let stop = CancellationToken::new();
        cancel_on_signal(&stop)?;
        if self.until_eof {
            let at_end = stop.clone().drop_guard();
            std::thread::spawn(move || {
                let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                drop(at_end);
            });
        }
        let mut staged = self.staging.start(None).await?;
        let env_file = (staged.shell.publish(&staged.live.stage, &staged.control))
            .context("cannot write the stage's variables")?;
        if self.json {
            // One write, for a reader that takes the first chunk for the line.
            let line = format!("{}\n", ready_line(&staged));
            (std::io::stdout().write_all(line.as_bytes())).context("cannot write to stdout")?;
            stop.cancelled().await;
            staged.live.monitor.close();
        } else {
            let log = Log::start(&staged.live, Terminal::stdout_log());
            print(&banner(&staged, &env_file))?;
            stop.cancelled().await;
            log.finish(&staged.live).await;
        }
        Ok(0)
    }
}

fn ready_line(staged: &Staged) -> serde_json::Value {
    let stage = &staged.live.stage;
    let mut line = json!({
        "mcp_url": stage.mcp_url(),
        "issuer": stage.issuer(),
        "ca_file": staged.shell.trust.ca_file().to_string_lossy(),
        "control_url": staged.control.url,
        "control_key": staged.control.key,
    });
    for (key, url) in [
        ("second_url", stage.second_url()),
        ("proxy_url", stage.proxy_url()),
        ("model_url", stage.model_url()),
        ("prompt", stage.prompt().as_deref()),
    ] {
        if let Some(url) = url {
            line[key] = url.into();
        }
    }
    line["env"] = json!(staged.shell.variables());
    line
}

fn banner(staged: &Staged, env_file: &Path) -> String {
    let Staged {
        live,
        control,
        shell,
    } = staged;
    let stage = &live.stage;
    let mut lines = vec![
        format!(
            "Serving {}",
            live.title.as_deref().unwrap_or("a healthy stage")
        ),
        String::new(),
        format!("  MCP server   {}", stage.mcp_url()),
        format!("  Issuer       {}", stage.issuer()),
        format!("  Live page    {}", control.page_url()),
        format!("  Control API  {}/openapi.json", control.url),
    ];
    lines.extend(
        stage
            .pre_registered()
            .map(|(id, _)| format!("  Client id    {id}")),
    );
    lines.extend(
        stage
            .second_url()
            .map(|url| format!("  Second one   {url}")),
    );
    lines.extend(stage.proxy_url().map(|url| format!("  Proxy        {url}")));
    lines.extend(stage.model_url().map(|url| format!("  Model        {url}")));
    lines.extend(
        stage
            .prompt()
            .map(|words| format!("  Prompt       {words}")),
    );
    let faults = Faults::of(live).faults;
    lines.extend(
        faults
            .iter()
            .map(|it| format!("  Fault {:<6} {}", it.id, it.description)),
    );
    let steps: Vec<_> = live
        .scenario
        .steps
        .iter()
        .map(|step| step.title())
        .collect();
    if !steps.is_empty() {
        lines.push(format!("  Your steps   {}", steps.join(", ")));
    }
    if let Some(trust) = live.trust.get() {
        lines.push(format!("  CA           {}", trust.ca_file.display()));
        lines.push("\nTo trust the CA, paste into the client's shell:".into());
        lines.extend(trust.exports.iter().map(|line| format!("  {line}")));
    }
    let browser = if shell.browser.is_some() {
        " and a stand-in browser"
    } else {
        ""
    };
    lines.push(format!("\nFor all of the stage's variables{browser}:"));
    lines.push(format!("  . {}", shell_line(&[env_file.to_string_lossy()])));
    lines.push(
        "\nMake things go wrong on the live page, or with `scenario ctl`. Ctrl-C stops.\n\n".into(),
    );
    lines.join("\n")
}
