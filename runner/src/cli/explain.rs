//! `scenario explain`.

use anyhow::anyhow;
use authstage_judge::Kind;
use authstage_report::is_judged_everywhere;
use authstage_scenarios::model::{
    Catalogue, Entry, Goal, Loaded, Rule, RuleId, Step, built_in_rule, built_in_rule_ids, providers,
};
use authstage_scenarios::text::did_you_mean;
use clap::Args;

use super::failure::{Failure, Outcome};
use super::{Folders, print};

/// How many of the scenarios that judge a rule are named.
const MOST_OWNERS: usize = 30;

#[derive(Debug, Args)]
pub struct Explain {
    /// A scenario's name or file, or a rule's id
    #[arg(value_name = "SCENARIO|RULE")]
    name: String,
    #[command(flatten)]
    folders: Folders,
}

impl Explain {
    pub fn execute(self) -> Outcome {
        let catalogue = self.folders.catalogue()?;
        let id = RuleId::from(self.name.as_str());
        let mut pages = Vec::new();
        if let Some(entry) = catalogue.get(&self.name) {
            pages.push(scenario_page(&entry.load().map_err(Failure::usage)?));
        } else if std::path::Path::new(&self.name).is_file() {
            for entry in Entry::all_in(self.name.as_ref()) {
                pages.push(scenario_page(&entry.load().map_err(Failure::usage)?));
            }
        }
        pages.extend(built_in_rule(&id).map(|rule| rule_page(&id, rule, &catalogue)));
        if pages.is_empty() {
            let names = catalogue
                .entries()
                .into_iter()
                .map(|entry| entry.name.as_str())
                .chain(built_in_rule_ids());
            let is_suite = catalogue
                .entries()
                .iter()
                .any(|entry| entry.suites.contains(&self.name));
            let suite_hint =
                is_suite.then(|| format!("`scenario list {}` shows that suite", self.name));
            let hint = suite_hint
                .or_else(|| did_you_mean(&self.name, names))
                .unwrap_or_else(|| "see `scenario list` and `scenario list --rules`".into());
            return Err(Failure::usage(anyhow!(
                "`{}` is neither a scenario nor a rule; {hint}",
                self.name
            )));
        }
        print(&pages.join("\n"))?;
        Ok(0)
    }
}

fn scenario_page(loaded: &Loaded) -> String {
    let scenario = &loaded.scenario;
    let mut lines = vec![
        format!("scenario {}", loaded.name),
        format!("  {}", scenario.summary),
    ];
    if !scenario.needs.is_empty() {
        lines.push(format!(
            "  needs: {}",
            scenario
                .needs
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        ));
    }
    if !scenario.builds_on.is_empty() {
        lines.push(format!("  builds on: {}", scenario.builds_on.join(", ")));
    }
    if let Some(provider) = scenario
        .provider
        .as_ref()
        .and_then(|name| providers().get(name))
    {
        lines.push(format!("  modelled on {}:", provider.modelled_on));
        lines.extend(
            provider
                .quirks
                .iter()
                .map(|quirk| format!("    {} ({})", quirk.what, quirk.evidence)),
        );
    }
    lines.extend(
        scenario
            .faults
            .iter()
            .map(|fault| format!("  fault: {}", fault.describe())),
    );
    lines.push("\nsteps".into());
    for (index, step) in scenario.steps.iter().enumerate() {
        lines.push(format!("  {}. {}", index + 1, step_line(step)));
        lines.extend(
            step.terms()
                .faults
                .iter()
                .map(|fault| format!("     fault: {}", fault.describe())),
        );
    }
    lines.push("\nrules, besides `leak/…` and `client/…`, which are judged everywhere".into());
    for (id, rule) in scenario
        .named_rules()
        .into_iter()
        .filter_map(|id| Some((id, scenario.rule(id)?)))
    {
        lines.push(format!(
            "  {id} ({}, {}): {}",
            rule.level, rule.basis, rule.summary
        ));
    }
    let source = &loaded.source;
    if source.is_derived() {
        let (line, _) = source.line("name");
        lines.push(format!(
            "\n{}:{line}, written out\n{}",
            source.name,
            source.text.trim_end()
        ));
    } else {
        lines.push(format!("\n{}", source.name));
        let numbered = |(number, line)| format!("{number:4} | {line}").trim_end().to_owned();
        lines.extend((1..).zip(source.text.lines()).map(numbered));
    }
    lines.join("\n") + "\n"
}

fn step_line(step: &Step) -> String {
    let remarks = [
        step.repeat.map(|times| format!("{times} times")),
        (step.terms().goal == Goal::Any).then(|| "may fail".into()),
        matches!(step.terms().goal, Goal::Failure { .. }).then(|| "must fail".into()),
        step.only_if.map(|ability| format!("only with `{ability}`")),
    ];
    [step.title()]
        .into_iter()
        .chain(remarks.into_iter().flatten())
        .collect::<Vec<_>>()
        .join(", ")
}

fn rule_page(id: &RuleId, rule: &Rule, catalogue: &Catalogue) -> String {
    let names_it = |loaded: &Loaded| loaded.scenario.named_rules().contains(&id);
    let owners: Vec<String> = catalogue
        .entries()
        .iter()
        .filter_map(|entry| entry.load().ok())
        .filter(names_it)
        .map(|loaded| loaded.name)
        .collect();
    let is_everywhere =
        is_judged_everywhere(id.as_str()) || Kind::breaking(id.as_str()).any(Kind::can_be_proved);
    let elsewhere = match (
        is_everywhere,
        Kind::breaking(id.as_str()).next(),
        &owners[..],
    ) {
        (true, _, []) => Some("every scenario"),
        (true, ..) => Some("and any other scenario whose traffic shows it"),
        (false, Some(_), _) => Some("any scenario in which it causes a failure"),
        (false, None, _) => None,
    };
    let more = format!(
        "{} more (`scenario list --rule {id}`)",
        owners.len().saturating_sub(MOST_OWNERS)
    );
    let more = (owners.len() > MOST_OWNERS).then_some(more.as_str());
    let named = owners.iter().take(MOST_OWNERS).map(String::as_str);
    let places = Vec::from_iter(named.chain(more).chain(elsewhere));
    let lines = [
        Some(format!("rule {id}\n  {}", rule.summary)),
        Some(format!("  level: {}", rule.level)),
        Some(format!(
            "  basis: {}{}",
            rule.basis,
            rule.clause
                .as_ref()
                .map(|clause| format!(", {clause}"))
                .unwrap_or_default()
        )),
        rule.since.as_ref().map(|since| {
            format!("  since: {since}; a client that speaks an older revision gets a warning")
        }),
        Some(format!("  hint: {}", rule.hint)),
        Some(format!("  judged in: {}", places.join(", "))),
    ];
    lines
        .into_iter()
        .flatten()
        .map(|line| line + "\n")
        .collect()
}
