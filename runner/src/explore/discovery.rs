//! From a run that broke a rule to a small file that breaks it again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use authstage_report::{Finding, Repeats, ScenarioResult, is_leak_rule};
use authstage_scenarios::model::RuleId;
use serde::Serialize;

use super::case::{Case, Kind, Quirk};
use super::script::Script;
use super::shrink::shrink;
use super::{Explorer, file, judged};
use authstage_judge::Everywhere;

/// How many runs the shrinking of one case may take.
const SHRINK_RUNS: u32 = 150;
/// How many kinds of trouble a file is named after.
const KINDS_IN_NAME: usize = 4;

/// One distinct violation.
#[derive(Debug, Serialize)]
pub struct Discovery {
    pub rule: RuleId,
    /// The first run that showed it, counted from 1.
    pub run: u64,
    /// How many runs showed it.
    pub seen: u64,
    pub file: PathBuf,
    pub steps: usize,
    /// What it takes: the servers' quirks, and then the trouble in order.
    pub causes: Vec<Kind>,
    /// How many replays of the file broke the rule.
    pub replays: Repeats,
    /// A run that broke it.
    #[serde(skip)]
    pub result: ScenarioResult,
    /// The shrunk case, and those that shrank to it.
    #[serde(skip)]
    cases: Vec<Case>,
}

impl Discovery {
    /// Whether a case has all that this violation needs, and so is taken for another sight of it.
    pub(super) fn explains(&self, rule: &RuleId, case: &Case) -> bool {
        self.rule == *rule && self.cases.iter().any(|known| case.contains(known))
    }
}

/// The case up to the move that first broke the rule. None if the run did not break it.
pub(super) fn cut(
    case: &Case,
    script: &Script,
    result: &ScenarioResult,
    rule: &RuleId,
) -> Option<Case> {
    // These name the step that started a process, which may live long before it goes wrong.
    let is_dated = !is_leak_rule(rule.as_str()) && rule.as_str() != Everywhere::Crashed.id();
    let moves = |finding: &Finding| {
        let step = finding.step.filter(|_| is_dated);
        let note = step.and_then(|step| script.notes.get(step));
        note.map_or(case.moves.len(), |(moves, _)| *moves)
    };
    let mut shorter = case.clone();
    shorter
        .moves
        .truncate(findings(result, rule).map(moves).min()?);
    Some(shorter)
}

fn findings<'a>(result: &'a ScenarioResult, rule: &RuleId) -> impl Iterator<Item = &'a Finding> {
    (result.findings.iter()).filter(move |finding| finding.rule == rule.as_str())
}

impl Explorer<'_> {
    /// Shrinks, replays and writes out a failing case. None if it turns out to be a known one.
    pub(super) async fn pursue(
        &self,
        run: u64,
        rule: &RuleId,
        failing: Case,
        result: &ScenarioResult,
        known: &mut [Discovery],
    ) -> Result<Option<Discovery>> {
        let mut witness = result.clone();
        let mut budget = SHRINK_RUNS;
        let is_known = |case: &Case| known.iter().any(|it| it.explains(rule, case));
        let mut last_unknown = failing.clone();
        let mut failure = None;
        let shrunk = shrink(failing, async |case| {
            let script = self.focused(case, rule)?;
            // A race that is won once may not be won again.
            for _ in 0..1 + u32::from(case.may_race()) {
                budget = budget.checked_sub(1)?;
                match self.breaks(&script, rule).await {
                    Ok(result) => witness = result?,
                    Err(error) => {
                        (failure, budget) = (Some(error), 0);
                        return None;
                    }
                }
            }
            let shorter = cut(case, &script, &witness, rule)?;
            if is_known(&shorter) {
                budget = 0;
            } else {
                last_unknown = shorter.clone();
            }
            Some(shorter)
        })
        .await;
        failure.map_or(Ok(()), Err)?;
        if let Some(same) = known.iter_mut().find(|it| it.explains(rule, &shrunk)) {
            same.seen += 1;
            same.cases.push(last_unknown);
            return Ok(None);
        }
        self.write_up(run, rule, shrunk, witness).await.map(Some)
    }

    async fn write_up(
        &self,
        run: u64,
        rule: &RuleId,
        case: Case,
        mut result: ScenarioResult,
    ) -> Result<Discovery> {
        let script = self.focused(&case, rule);
        let mut script = script.context("the shrunk case does not fit the client")?;
        // Where it can, the file insists on its faults, so that no client passes by missing them.
        let mut insistent = script.clone();
        let steps = insistent.scenario.steps.iter_mut();
        for fault in steps.flat_map(|step| &mut step.faults) {
            fault.optional = false;
        }
        if insistent.scenario != script.scenario && self.breaks(&insistent, rule).await?.is_some() {
            script = insistent;
        }
        if let Some(rule) = script.scenario.rule(rule) {
            script.scenario.summary = rule.summary.trim_end_matches('.').to_owned();
        }

        let quirks = case.quirks.iter().map(<Kind as From<&Quirk>>::from);
        let causes: Vec<Kind> = quirks.chain(case.kinds()).collect();
        let folder = &self.settings.folder;
        let path = file::place(folder, &name(rule, &causes), &script.scenario);
        let heading = format!(
            "Found by `scenario explore --seed {}` in run {run}: {} breaks {rule}.",
            self.settings.seed,
            self.harness.client().name
        );
        let loaded = file::load(&script, &heading, &path)?;
        let running: Vec<_> = (0..self.settings.replays)
            .map(|_| self.start(loaded.clone()))
            .collect();
        let mut replays = Repeats { runs: 0, failed: 0 };
        for replay in running {
            let Some(ran) = judged(replay).await? else {
                continue;
            };
            replays.runs += 1;
            if findings(&ran.result, rule).next().is_some() {
                replays.failed += 1;
                result = ran.result;
            }
        }
        result.name = self.harness.redact(&loaded.name);
        result.repeats = Some(replays).filter(|replays| replays.runs > 0);
        if replays.failed == 0 {
            // The witness is from before the file was written, and points at no line of it.
            (result.findings.iter_mut()).for_each(|finding| finding.location = None);
        }
        let causes_of_rule = findings(&result, rule).filter_map(|finding| finding.cause.clone());
        let causes_of_rule = Vec::from_iter(causes_of_rule);
        (result.findings).retain(|finding| {
            finding.rule == rule.as_str() || causes_of_rule.contains(&finding.rule)
        });
        result.verdict = authstage_report::Verdict::of(&result.findings);

        let message = result.findings.first().map(|it| it.message.as_str());
        let footing = format!(
            "Seen: {}\n{}.",
            message.unwrap_or_default(),
            replayed(replays)
        );
        let text = format!("{}\n{}", loaded.source.text, file::comment(&footing));
        file::write(&path, &text)?;
        Ok(Discovery {
            rule: rule.clone(),
            run,
            seen: 1,
            file: path,
            steps: script.scenario.steps.len(),
            causes,
            replays,
            result,
            cases: vec![case],
        })
    }

    fn focused(&self, case: &Case, rule: &RuleId) -> Option<Script> {
        let mut script = self.repertoire.script(case)?;
        script.focus(rule);
        Some(script)
    }

    /// Runs a script once, and gives the result if it broke the rule.
    async fn breaks(&self, script: &Script, rule: &RuleId) -> Result<Option<ScenarioResult>> {
        let loaded = file::load(script, "", Path::new("shrinking.toml"))?;
        let result = judged(self.start(loaded)).await?.map(|run| run.result);
        Ok(result.filter(|result| findings(result, rule).next().is_some()))
    }
}

/// What the replays of a file showed.
pub fn replayed(replays: Repeats) -> String {
    match replays.runs {
        0 => "Interrupted before it was replayed, and maybe before it was fully shrunk".into(),
        _ => format!("Reran, it {replays}"),
    }
}

/// The rule and its last few causes. Nearly every case has an expiry, so that goes without saying.
fn name(rule: &RuleId, causes: &[Kind]) -> String {
    let telling = causes
        .iter()
        .filter(|it| **it != "expiry" || causes.len() == 1);
    let mut words: Vec<&str> = telling.rev().take(KINDS_IN_NAME).copied().collect();
    words.push(rule.as_str().rsplit('/').next().unwrap_or_default());
    words.reverse();
    words.join("--")
}
