//! `scenario doctor`.

use anyhow::anyhow;
use authstage_engine::{Habits, Harness, NoRecord, Plan, Recorded, Slots};
use authstage_judge::record::{RunRecord, Stream, Verb};
use authstage_judge::{Link, diagnose, judge};
use authstage_report::{StepOutcome, is_leak_rule};
use authstage_scenarios::model::{HostKind, Loaded, ScenarioFile, StepKind, StepTable, Via};
use authstage_wire::{Actor, Exchange};
use clap::Args;
use strum::VariantArray;

use super::attach::Attach;
use super::failure::{Failure, Outcome};
use super::print;

const OUTPUT_LINES: usize = 12;
const PAGE_BYTES: usize = 2000;
const LAST_REQUESTS: usize = 8;

#[derive(Debug, Args)]
pub struct Doctor {
    #[command(flatten)]
    attach: Attach,
}

impl Doctor {
    pub async fn execute(self) -> Outcome {
        super::demo::require_client(&self.attach)?;
        let harness = self.attach.harness(&[])?;
        let has = |verb| harness.client().profile.has(verb);
        let has_host = has(Verb::Login) || has(Verb::Call) || has(Verb::Connect);
        let own_way = if harness.client().profile.is_web() {
            "as a web application"
        } else {
            "through its commands"
        };
        let ways = [
            (has_host, own_way, ScenarioFile::healthy(Via::Host)),
            (
                has(Verb::Bridge),
                "through its bridge",
                ScenarioFile::healthy(Via::Bridge),
            ),
            (
                has(Verb::Setup),
                "as an extension on an old host",
                after_setup(),
            ),
        ];
        let mut healthy = Vec::new();
        for (_, way, file) in ways.iter().filter(|(exists, ..)| *exists) {
            if harness.bypass().is_none() {
                print(&format!("{}, {way}\n", harness.client().name))?;
                healthy.push(examine(&harness, file).await?);
            }
        }
        for habit in harness.habits().describe() {
            print(&format!("habit: {habit}\n"))?;
        }
        if healthy.contains(&false) {
            return Ok(1);
        }
        print(&format!(
            "Ready. Next: {}\n",
            authstage_sandbox::shell_line(
                &[vec!["scenario".into(), "run".into()], self.attach.words()].concat()
            )
        ))?;
        Ok(0)
    }
}

/// An old host needs no command of the profile's but `setup`.
fn after_setup() -> ScenarioFile {
    let setup = StepTable {
        host: Some(HostKind::Old),
        ..StepTable::new(StepKind::Setup)
    };
    ScenarioFile {
        steps: vec![setup, StepTable::new(StepKind::Call)],
        ..ScenarioFile::healthy(Via::Host)
    }
}

/// Prints the chain for one way of using the client, and says whether it held.
async fn examine(harness: &Harness, file: &ScenarioFile) -> Result<bool, Failure> {
    let loaded = Loaded::generated("doctor", file).map_err(anyhow::Error::from)?;
    let plan = Plan::new(&loaded.scenario, harness.client(), true, &Habits::default())
        .map_err(|lack| Failure::usage(anyhow!(lack.reason)))?;
    let (via, is_extension) = (plan.via, loaded.scenario.has_step(StepKind::Setup));
    let shows_reply =
        via == Via::Bridge || is_extension || harness.client().profile.has(Verb::Call);
    let last = match (plan.steps.len(), shows_reply) {
        (1, _) => Link::Token,
        (_, false) => Link::Serve,
        (_, true) => Link::Reply,
    };
    let slot = Slots::new(1, true).take().await;
    let record = || harness.record(&loaded, &slot, None, harness.options.keep);
    let recorded = async {
        let (first, known) = (record().await?, harness.habits());
        if !authstage_judge::traffic::was_reached(&first.record.events)
            || harness.survey(via, &slot, Some(&first.record)).await? == known
        {
            return Ok(first);
        }
        first.kept_sandbox.map(std::fs::remove_dir_all);
        record().await
    }
    .await;
    let Recorded {
        record,
        kept_sandbox,
        ..
    } = recorded.map_err(|why| match why {
        NoRecord::Interrupted => anyhow!("interrupted"),
        NoRecord::Broken(reason) => anyhow!(reason),
    })?;

    let (diagnosis, judgement) = (
        harness.bypass().cloned().or_else(|| diagnose(&record)),
        judge(&loaded.scenario, &record, None),
    );
    let has_called = record
        .steps
        .last()
        .is_some_and(|it| it.planned.step.call().is_some());
    let last = if has_called {
        last
    } else {
        last.min(Link::Token)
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
            let mut failed = judgement
                .steps
                .iter()
                .filter(|step| step.outcome != StepOutcome::NotRun);
            lines.extend(
                failed.find_map(|step| Some(format!("{}: {}", step.title, step.detail.as_ref()?))),
            );
            lines.extend(last_words(&record));
            break;
        }
        lines.push(format!("  ok      {link}"));
    }
    // The wire can be in order, and a command still fail or never end.
    let unfinished = record
        .steps
        .iter()
        .zip(&judgement.steps)
        .find_map(|(step, result)| {
            let why = step.ending.stop().and(step.complaint());
            let why = why.or(result
                .detail
                .as_ref()
                .filter(|_| result.outcome == StepOutcome::Failed)
                .map(|it| it.to_string()));
            Some(format!("{}: {}", result.title, why?))
        });
    let stuck = (unfinished.or(record.stop_at_end.map(|stop| format!("stop: {stop}"))))
        .filter(|_| diagnosis.is_none());
    if let Some(why) = &stuck {
        lines.push(format!("  BROKEN  it exits when it is done\n\n{why}."));
        lines.extend(last_words(&record));
    }
    let leaks = judgement.findings().filter(|it| is_leak_rule(&it.rule));
    lines.extend(leaks.map(|it| {
        format!(
            "note: every scenario will report {}: {}",
            it.rule, it.message
        )
    }));
    lines.extend(judgement.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(kept_sandbox.map(|path| {
        format!(
            "note: the sandbox, which holds secrets, is kept at {}",
            path.display()
        )
    }));
    print(&record.secrets.redact(lines.join("\n") + "\n\n"))?;
    Ok(diagnosis.is_none() && stuck.is_none())
}

fn last_words(record: &RunRecord) -> Vec<String> {
    let mut exchanges = Exchange::collect(&record.events);
    exchanges.retain(|exchange| exchange.actor != Actor::Runner);
    let mut lines = Vec::new();
    let requests = &exchanges[exchanges.len().saturating_sub(LAST_REQUESTS)..];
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
    for output in record.outputs.iter().filter(|output| {
        output.shown.step == record.steps.last().map(|step| step.position)
            || record.steps.len() < 2
            || output.verb == Verb::Service
    }) {
        let (what, most) = match output.stream {
            Stream::Pty => ("last screen".into(), usize::MAX),
            stream => (stream.to_string(), OUTPUT_LINES),
        };
        let tail = Vec::from_iter(output.shown.tail.lines());
        lines.push(format!("\n{what} of `{}`:", output.verb));
        lines.extend(quoted(&tail[tail.len().saturating_sub(most)..]));
    }
    let page = record.steps.last().and_then(|it| it.browsing.pages.last());
    if let Some(page) = page.filter(|_| record.is_web) {
        let leads_to = page.leads_to.iter().map(|url| format!(" to {url}"));
        lines.push(format!(
            "\n{}, {}{}:",
            page.title(),
            page.status,
            String::from_iter(leads_to)
        ));
        let body = record.secrets.start_of(&page.body, PAGE_BYTES);
        lines.extend(quoted(&Vec::from_iter(body.lines().take(OUTPUT_LINES))));
    }
    lines
}

fn quoted(lines: &[&str]) -> Vec<String> {
    let printable = |line: &&str| line.replace(|c: char| c.is_control() && c != '\t', "");
    lines
        .iter()
        .map(|line| format!("  | {}", printable(line)))
        .collect()
}
