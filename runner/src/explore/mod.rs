//! Searches for bugs that no scenario was written for: draw a case, run it, shrink what fails.

mod callers;
mod case;
mod coverage;
mod discovery;
mod expects;
mod file;
mod generate;
mod script;
mod shrink;
#[cfg(test)]
mod tests;
mod trouble;
mod writer;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use authstage_report::{Level, ScenarioResult, Verdict, is_judged_everywhere};
use authstage_scenarios::model::{Ability, Loaded, RuleId, ScenarioFile, Via};
use serde::Serialize;
use tokio::task::JoinHandle;

pub use coverage::Coverage;
pub use discovery::{Discovery, replayed};

use authstage_engine::Slots;
use authstage_engine::{Habits, Plan, RunContext};
use authstage_engine::{Harness, ScenarioRun};
use authstage_judge::is_healthy_step_rule;
use case::Case;
use generate::Repertoire;
use script::Script;

/// A run that is only waiting gives its job slot up, so more than that many are under way.
const RUNS_FOR_EACH_JOB: usize = 2;

/// How far to search.
#[derive(Debug, Clone)]
pub struct Settings {
    pub seed: u64,
    pub runs: Option<u64>,
    pub duration: Option<Duration>,
    /// Stops after this many discoveries.
    pub stop_after: Option<usize>,
    /// How often a shrunk case is run again.
    pub replays: u32,
    pub jobs: usize,
    pub folder: PathBuf,
}

/// What a search has come to.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub runs: u64,
    /// The runs that broke a rule, a known one included.
    pub failed: u64,
    /// The runs that proved nothing, as when the client met no trouble in them.
    pub idle: u64,
    pub coverage: Coverage,
    pub discoveries: Vec<Discovery>,
    /// What ended the search: a run in which the harness broke, or a healthy one that the client failed.
    #[serde(skip)]
    pub obstacle: Option<ScenarioResult>,
}

/// What a search tells as it goes.
pub enum News<'a> {
    Ran(&'a Summary),
    Shrinking { run: u64, rule: &'a RuleId },
    Discovered(&'a Discovery),
}

struct Explorer<'a> {
    harness: &'a Arc<Harness>,
    settings: &'a Settings,
    slots: Slots,
    repertoire: Repertoire<'a>,
}

type Running = JoinHandle<Option<ScenarioRun>>;

/// A run in which the harness broke says nothing of the client, so it ends the search.
#[derive(Debug, thiserror::Error)]
#[error("the harness failed")]
struct HarnessFailed(Box<ScenarioResult>);

/// Waits for a run. None if the search was interrupted.
async fn judged(running: Running) -> Result<Option<ScenarioRun>> {
    match running.await? {
        Some(run) if run.result.verdict == Verdict::Error => {
            Err(HarnessFailed(Box::new(run.result)).into())
        }
        run => Ok(run),
    }
}

/// Searches until a limit of `settings` is reached or the harness is interrupted.
pub async fn explore(
    harness: &Arc<Harness>,
    settings: &Settings,
    tell: impl FnMut(News<'_>),
) -> Result<Summary> {
    let mut explorer = Explorer {
        harness,
        settings,
        slots: Slots::new(settings.jobs, harness.client().profile.serial),
        repertoire: Repertoire {
            client: harness.client(),
            https: !harness.options.plain_http,
            paths: Vec::new(),
        },
    };
    let mut summary = Summary {
        obstacle: explorer.find_paths().await?,
        ..Summary::default()
    };
    if summary.obstacle.is_some() || explorer.repertoire.paths.is_empty() {
        return Ok(summary);
    }
    summary.coverage.kinds = explorer.repertoire.kinds();
    let mut under_way = VecDeque::new();
    let searched = explorer.search(&mut summary, &mut under_way, tell).await;
    // Each has processes to end.
    for (.., running) in under_way {
        let _ = running.await;
    }
    if let Err(error) = searched {
        summary.obstacle = Some(*error.downcast::<HarnessFailed>()?.0);
    }
    Ok(summary)
}

impl Explorer<'_> {
    /// Tries a login and a call on each path. Returns the result that rules a search out, if one does.
    async fn find_paths(&mut self) -> Result<Option<ScenarioResult>> {
        (self.harness.survey_fully(self.settings.seed, &self.slots)).await;
        for via in [Via::Host, Via::Bridge] {
            for has_store in [true, false] {
                let mut healthy = ScenarioFile::healthy(via);
                healthy.auth.endpoint_prefix = Some(String::new());
                healthy.needs.push(Ability::Connect);
                healthy.needs.extend(has_store.then_some(Ability::Store));
                let loaded = Loaded::generated("healthy-stage", &healthy)?;
                let plan = Plan::new(
                    &loaded.scenario,
                    self.harness.client(),
                    self.repertoire.https,
                    &Habits::default(),
                );
                if !plan.is_ok_and(|plan| plan.via == via) {
                    continue;
                }
                let Some(ScenarioRun { result, .. }) = self.start(loaded).await? else {
                    return Ok(None);
                };
                let is_stuck = result
                    .findings
                    .iter()
                    .any(|it| is_healthy_step_rule(&it.rule));
                if is_stuck || result.verdict == Verdict::Error {
                    return Ok(Some(result));
                }
                if result.verdict != Verdict::Skip {
                    self.repertoire.paths.push((via, has_store));
                    break;
                }
            }
        }
        Ok(None)
    }

    /// Takes results in the order drawn, so that what is found does not depend on `jobs`.
    async fn search(
        &self,
        summary: &mut Summary,
        under_way: &mut VecDeque<(Case, Script, Vec<RuleId>, Running)>,
        mut tell: impl FnMut(News<'_>),
    ) -> Result<()> {
        let (settings, started) = (self.settings, Instant::now());
        let mut numbers = 1..=settings.runs.unwrap_or(u64::MAX);
        let is_enough = |summary: &Summary| {
            (settings.stop_after).is_some_and(|most| summary.discoveries.len() >= most)
        };
        while !is_enough(summary) {
            while under_way.len() < settings.jobs * RUNS_FOR_EACH_JOB
                && (settings.duration).is_none_or(|limit| started.elapsed() < limit)
                && let Some(number) = numbers.next()
            {
                let case = self.repertoire.case(settings.seed, number);
                let script = (self.repertoire.script(&case))
                    .ok_or_else(|| anyhow::anyhow!("run {number} does not fit the client"))?;
                let loaded = file::load(&script, "", Path::new(&format!("run-{number}.toml")))?;
                let named = Vec::from_iter(loaded.scenario.named_rules().into_iter().cloned());
                under_way.push_back((case, script, named, self.start(loaded)));
            }
            let Some((case, script, named, running)) = under_way.pop_front() else {
                break;
            };
            let Some(ran) = judged(running).await? else {
                break;
            };
            let rules = broken_rules(&ran.result, &named);
            summary.count(&script, &ran, !rules.is_empty());
            tell(News::Ran(summary));
            for rule in &rules {
                let (run, known) = (summary.runs, &mut summary.discoveries);
                let failing = discovery::cut(&case, &script, &ran.result, rule);
                let Some(failing) = failing.filter(|_| !self.harness.interrupt().is_cancelled())
                else {
                    continue;
                };
                if let Some(same) = known.iter_mut().find(|it| it.explains(rule, &failing)) {
                    same.seen += 1;
                    continue;
                }
                tell(News::Shrinking { run, rule });
                let found = self.pursue(run, rule, failing, &ran.result, known);
                if let Some(discovery) = found.await? {
                    tell(News::Discovered(&discovery));
                    known.push(discovery);
                }
                if is_enough(summary) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Runs a scenario as soon as a job slot is free. It gives None if the search is interrupted.
    fn start(&self, loaded: Loaded) -> Running {
        let (harness, slots) = (self.harness.clone(), self.slots.clone());
        let seed = self.settings.seed;
        tokio::spawn(async move {
            let slot = harness
                .interrupt()
                .run_until_cancelled(slots.take())
                .await?;
            let context = RunContext {
                keep: harness.options.keep,
                ..RunContext::plain(seed, &slot)
            };
            harness.run(&loaded, context).await
        })
    }
}

impl Summary {
    fn count(&mut self, script: &Script, ran: &ScenarioRun, has_failed: bool) {
        let met = coverage::met(script, ran);
        self.runs += 1;
        self.failed += u64::from(has_failed);
        if ran.result.verdict == Verdict::Skip || met.is_empty() {
            self.idle += u64::from(!has_failed);
        } else {
            self.coverage.add(&met);
        }
    }
}

/// The rules that a run broke, each once and the gravest first. A cause that the judge added
/// is left out: its symptom is what a saved scenario can name.
fn broken_rules(result: &ScenarioResult, named: &[RuleId]) -> Vec<RuleId> {
    let mut rules = Vec::new();
    for finding in result.findings.iter().filter(|it| it.level != Level::Note) {
        let rule = RuleId::from(finding.rule.as_str());
        let is_judged = named.contains(&rule) || is_judged_everywhere(rule.as_str());
        if is_judged && !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    rules
}
