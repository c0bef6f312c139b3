//! `scenario doctor`.

use anyhow::anyhow;
use authstage_scenarios::{Loaded, Scenario, Via};
use clap::Args;
use strum::VariantArray;

use super::attach::Attach;
use super::failure::{Failure, Outcome};
use super::print;
use crate::checks::leaks;
use crate::diagnosis::{Link, diagnose};
use crate::evidence::Evidence;
use crate::harness::Harness;
use crate::plan::Plan;
use crate::profile::Verb;
use crate::slot::Slots;

const OUTPUT_LINES: usize = 12;
const LAST_REQUESTS: usize = 8;

#[derive(Debug, Args)]
pub struct Doctor {
    #[command(flatten)]
    attach: Attach,
}

impl Doctor {
    pub async fn execute(self) -> Outcome {
        let harness = self.attach.harness()?;
        let has = |verb| harness.client.profile.has(verb);
        let has_host = has(Verb::Login) || has(Verb::Call) || has(Verb::Connect);
        let paths = [(has_host, Via::Host), (has(Verb::Bridge), Via::Bridge)]
            .into_iter()
            .filter_map(|(exists, via)| exists.then_some(via));
        let mut healthy = Vec::new();
        for via in paths {
            healthy.push(examine(&harness, via).await?);
        }
        if healthy.is_empty() {
            return Err(Failure::usage(anyhow!(
                "the profile has only `setup`; try `scenario run bridge-setup downgrade-to-bridge`"
            )));
        }
        if healthy.contains(&false) {
            return Ok(1);
        }
        print(&format!(
            "Ready. Next: {}\n",
            crate::shell_line::shell_line(
                &[vec!["scenario".into(), "run".into()], self.attach.words()].concat()
            )
        ))?;
        Ok(0)
    }
}

/// Prints the chain for one of the client's paths, and says whether it held.
async fn examine(harness: &Harness, via: Via) -> Result<bool, Failure> {
    let loaded = Loaded::from_scenario("doctor", &Scenario::default().control_run(via))
        .map_err(anyhow::Error::from)?;
    let plan = Plan::new(&loaded.scenario, &harness.client, true)
        .map_err(|lack| Failure::usage(anyhow!(lack.reason)))?;
    print(&format!(
        "{}, through its {}\n",
        harness.client.name,
        if plan.via == Via::Host {
            "commands"
        } else {
            "bridge"
        }
    ))?;
    let slot = Slots::new(1, true).take().await;
    let (evidence, kept) = harness
        .perform(&loaded, &plan, 0, &slot, None, harness.options.keep)
        .await?;

    let diagnosis = diagnose(&evidence);
    let profile = &harness.client.profile;
    let last = match (
        plan.steps.len(),
        plan.via == Via::Bridge || profile.has(Verb::Call),
    ) {
        (1, _) => Link::Token,
        (_, false) => Link::Serve,
        (_, true) => Link::Reply,
    };
    let mut lines = Vec::new();
    for link in Link::VARIANTS.iter().filter(|link| **link <= last) {
        if let Some(broken) = diagnosis
            .as_ref()
            .filter(|diagnosis| diagnosis.link == *link)
        {
            lines.extend([
                format!("  BROKEN  {link}"),
                format!("\n{}.\n{}", broken.seen, broken.advice),
            ]);
            lines.extend(evidence.steps().iter().find_map(|record| {
                Some(format!(
                    "{}: {}",
                    record.planned.step.action,
                    record.failure.as_ref()?
                ))
            }));
            lines.extend(last_words(&evidence));
            break;
        }
        lines.push(format!("  ok      {link}"));
    }
    let stuck = evidence
        .steps()
        .iter()
        .find_map(|record| Some((record.planned.step.action, record.stop?)))
        .filter(|_| diagnosis.is_none());
    lines.extend(
        stuck.map(|(action, stop)| {
            format!("  BROKEN  it exits when it is done\n\n{action}: {stop}.")
        }),
    );
    let leaks = leaks::find(&evidence);
    lines.extend(leaks.violations.iter().map(|(rule, violation)| {
        format!(
            "note: every scenario will report {rule}: {}",
            violation.message
        )
    }));
    lines.extend(leaks.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(kept.map(|path| {
        format!(
            "note: the sandbox, which holds secrets, is kept at {}",
            path.display()
        )
    }));
    print(&evidence.secrets.redact(lines.join("\n") + "\n\n"))?;
    Ok(diagnosis.is_none() && stuck.is_none())
}

fn last_words(evidence: &Evidence) -> Vec<String> {
    let mut lines = Vec::new();
    let requests = &evidence.exchanges[evidence.exchanges.len().saturating_sub(LAST_REQUESTS)..];
    lines.extend((!requests.is_empty()).then(|| "\nlast requests:".to_owned()));
    for exchange in requests {
        let status = exchange
            .status()
            .map_or_else(|| "no reply".into(), |status| status.to_string());
        lines.push(format!(
            "  {} {} {} → {status}",
            exchange.actor,
            exchange.request.method,
            exchange.request.url.path()
        ));
    }
    for output in evidence.outputs.iter().filter(|output| {
        output.shown.step == evidence.steps().last().map(|record| record.position)
            || evidence.steps().len() < 2
    }) {
        let tail: Vec<&str> = output.shown.tail.lines().collect();
        lines.push(format!("\n{} of `{}`:", output.stream, output.verb));
        lines.extend(
            tail[tail.len().saturating_sub(OUTPUT_LINES)..]
                .iter()
                .map(|line| format!("  | {line}")),
        );
    }
    lines
}
