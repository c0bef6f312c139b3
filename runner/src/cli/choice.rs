//! The options that narrow a selection of scenarios.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use authstage_report::{Finding, RunResult, ScenarioResult};
use authstage_scenarios::model::{
    Catalogue, Loaded, RuleId, Selection, built_in_rule, built_in_rule_ids,
};
use authstage_scenarios::text::did_you_mean;
use clap::Args;

use super::lookout::looks_for;
use super::report::read_stored;

#[derive(Debug, Args)]
pub struct Choice {
    /// Leave out these scenarios; may be repeated
    #[arg(long, value_name = "SELECTOR")]
    exclude: Vec<String>,
    /// Keep only the scenarios that test this rule; with --rerun, those that failed by it
    #[arg(long, value_name = "ID")]
    rule: Vec<String>,
    /// Keep only the scenarios that failed in an earlier run; give its `--out` folder or JSON file
    #[arg(long, value_name = "RESULT")]
    rerun: Option<PathBuf>,
}

pub struct Chosen {
    pub selection: Selection,
    pub excluded: HashSet<String>,
    /// The run that `--rerun` names.
    pub earlier: Option<RunResult>,
}

impl Choice {
    /// The selection is empty only if the earlier run had nothing wrong with it.
    /// Under `strict`, or if that run was strict, its warnings are run again too.
    pub fn apply(
        &self,
        catalogue: &Catalogue,
        selectors: &[String],
        strict: bool,
    ) -> Result<Chosen> {
        let mut earlier = self.earlier()?;
        earlier.iter_mut().for_each(|run| run.info.strict |= strict);
        let chosen_in = |run| match self.rule.is_empty() {
            true => failed_in(run),
            false => breaking(&self.rule, run),
        };
        let failed = earlier.as_ref().map(chosen_in).transpose()?;
        let mut selection = match &failed {
            Some(failed) if failed.is_empty() => Selection::default(),
            Some(failed) => catalogue.select(failed)?,
            None if selectors.is_empty() && !self.rule.is_empty() => {
                catalogue.select(&["all".into()])?
            }
            None => catalogue.select(selectors)?,
        };
        let names = |selectors: &[String]| -> Result<HashSet<String>> {
            let scenarios = catalogue.select(selectors)?.scenarios;
            Ok(scenarios.iter().map(|it| it.name.clone()).collect())
        };
        let had_any = !selection.scenarios.is_empty();
        if failed.is_some() && !selectors.is_empty() {
            let wanted = names(selectors)?;
            selection.scenarios.retain(|it| wanted.contains(&it.name));
        }
        let excluded = match self.exclude.is_empty() {
            true => HashSet::new(),
            false => names(&self.exclude)?,
        };
        if failed.is_none() {
            self.keep_for_rules(&mut selection, catalogue)?;
        }
        selection
            .scenarios
            .retain(|it| !excluded.contains(&it.name));
        ensure!(
            !had_any || !selection.scenarios.is_empty(),
            "no scenario is left: together, the selectors, --rerun, --rule and --exclude rule out every one"
        );
        Ok(Chosen {
            selection,
            excluded,
            earlier,
        })
    }

    pub fn file(&self) -> Option<PathBuf> {
        self.rerun.clone()
    }

    fn earlier(&self) -> Result<Option<RunResult>> {
        let Some(path) = &self.rerun else {
            return Ok(None);
        };
        let mut runs = read_stored(path)?;
        ensure!(
            runs.len() == 1,
            "--rerun takes the result of one run, and {} holds {}",
            path.display(),
            runs.len()
        );
        Ok(runs.pop())
    }

    fn keep_for_rules(&self, selection: &mut Selection, catalogue: &Catalogue) -> Result<()> {
        if self.rule.is_empty() {
            return Ok(());
        }
        let everything = catalogue.select(&["all".into()])?.scenarios;
        let known = everything.iter().chain(&selection.scenarios);
        let named: HashSet<RuleId> = known
            .flat_map(|it| it.scenario.named_rules())
            .cloned()
            .collect();
        let rules: Vec<RuleId> = self.rule.iter().map(|id| id.as_str().into()).collect();
        if let Some(unknown) = rules
            .iter()
            .find(|id| !named.contains(id) && built_in_rule(id).is_none())
        {
            let hint = did_you_mean(unknown.as_str(), built_in_rule_ids());
            let hint = hint.unwrap_or_else(|| "`scenario list --rules` shows them all".into());
            bail!(
                "there is no rule `{}`; {hint}",
                unknown.as_str().escape_debug()
            );
        }
        let is_wanted = |loaded: &Loaded| {
            rules
                .iter()
                .any(|rule| looks_for(loaded, rule, named.contains(rule)))
        };
        selection.scenarios.retain(|it| is_wanted(it));
        Ok(())
    }
}

/// Its file, or the name of a built-in one.
fn selector(scenario: &ScenarioResult) -> String {
    scenario.file.as_ref().unwrap_or(&scenario.name).to_string()
}

/// A selector for each scenario that broke one of the rules.
fn breaking(rules: &[String], run: &RunResult) -> Result<Vec<String>> {
    let mut selectors = Vec::new();
    for rule in rules {
        let is_of_rule = |finding: &Finding| finding.rule == rule.as_str();
        let all = run.scenarios.iter();
        let owners = all.filter(|it| it.findings.iter().any(is_of_rule));
        let found = with_observers(owners.collect(), run, is_of_rule);
        ensure!(
            !found.is_empty(),
            "nothing in that result broke `{}`; its problems are: {}",
            rule.escape_debug(),
            match &run.rules_of_problems()[..] {
                [] => "none".into(),
                known => known.join(", "),
            }
        );
        selectors.extend(found.into_iter().map(selector));
    }
    Ok(selectors)
}

/// Adds a scenario for each wanted breach that only other scenarios showed, in passing. Every
/// scenario may show such a breach, and one is enough to see it again.
fn with_observers<'a>(
    mut chosen: Vec<&'a ScenarioResult>,
    run: &'a RunResult,
    is_wanted: impl Fn(&Finding) -> bool,
) -> Vec<&'a ScenarioResult> {
    let findings = chosen.iter().flat_map(|scenario| scenario.all_findings());
    let mut shown = BTreeSet::from_iter(findings.map(Finding::breach));
    for scenario in &run.scenarios {
        let wanted = scenario.observed.iter().filter(|seen| is_wanted(seen));
        if wanted.filter(|seen| shown.insert(seen.breach())).count() > 0 {
            chosen.push(scenario);
        }
    }
    chosen
}

/// A selector for each scenario that failed the run.
fn failed_in(run: &RunResult) -> Result<Vec<String>> {
    let strict = run.info.strict;
    let failed = run.scenarios.iter().filter(|it| it.fails_run(strict));
    let is_new = |seen: &Finding| seen.fails(strict) && seen.known.is_none();
    let failed = with_observers(failed.collect(), run, is_new);
    let failed = Vec::from_iter(failed.into_iter().map(selector));
    let code = run.exit_code(strict);
    ensure!(
        !failed.is_empty() || code == 0,
        "no scenario failed in that result, but its run ended with status {code}; run it all again"
    );
    Ok(failed)
}
