//! Turns what was done by hand into a scenario that `scenario run` replays.

mod acts;
mod faults;
mod steps;

use std::collections::BTreeSet;

use authstage_fake_as::Consent;
use authstage_judge::live::{StepCounter, recent};
use authstage_report::{Finding, Level, Redacted};
use authstage_scenarios::model::{
    Expect, Loaded, Prerequisite, Rule, Scenario, ScenarioFile, Test, built_in_rule,
};
use authstage_stage::Stage;
use authstage_wire::placeholder::Values;
use authstage_wire::{Actor, Exchange};

use super::control_log::ControlLog;

const HEADER: &str = "\
# Saved from a live stage. The client's steps were inferred from its requests.
# Where `outcome` is \"any\", say what should happen.
";

/// The text of a scenario file, or why there can be none.
pub fn scenario_text(
    stage: &Stage,
    served: &Scenario,
    log: &ControlLog,
    findings: &[Finding],
) -> Result<Redacted, String> {
    if stage.journal().dropped() > 0 || log.is_full() {
        return Err("too much has happened to replay: reset, and do it again".into());
    }
    if log.spared_a_grant {
        return Err(
            "a change to one of several grants cannot be replayed: write steps that name a `user`"
                .into(),
        );
    }
    let mut counter = StepCounter::default();
    let events: Vec<_> = stage
        .journal()
        .events()
        .iter()
        .map(|it| counter.number(it))
        .collect();
    let mut exchanges = Exchange::collect(&events);
    exchanges.retain(|exchange| exchange.actor != Actor::Runner);
    let mut scenario = bare_scenario(served);
    let acts = acts::infer(&exchanges, log, Values(stage.placeholders()));
    scenario.steps = steps::write(acts, &scenario.auth);
    if !scenario.steps.iter().any(|it| it.kind.reaches_stage()) {
        return Err("there is nothing to save until a client has logged in or called".into());
    }
    scenario.expects = findings_to_expect(findings);
    scenario.strict = findings.iter().any(|it| it.level == Level::Warning);
    let loaded = Loaded::generated("saved", &scenario).map_err(|it| it.to_string())?;
    let text = format!("{HEADER}{}", loaded.source.text);
    Ok(recent::redact(stage.ledger(), text))
}

/// A replay reports whatever the wire shows. Expecting a rule also makes it the scenario's own.
fn findings_to_expect(findings: &[Finding]) -> Vec<Expect> {
    let rules = BTreeSet::from_iter(findings.iter().map(|finding| finding.rule.as_str()));
    let holds_throughout = |id: &&str| {
        let test = built_in_rule(&(*id).into()).and_then(Rule::test);
        match test {
            Some(Test::Check(check)) => check.prerequisite() != Some(Prerequisite::Call),
            Some(Test::Each(_)) => true,
            Some(Test::Count(count)) => count.pattern.deviation.is_some(),
            None => false,
        }
    };
    rules
        .into_iter()
        .filter(holds_throughout)
        .map(Expect::new)
        .collect()
}

/// The stage's settings, less what only a person at the keyboard can supply.
fn bare_scenario(served: &Scenario) -> ScenarioFile {
    let mut auth = served.auth.clone();
    // A denial is a step of its own.
    auth.consent = Consent::Approve;
    if let Some(client) = &mut auth.pre_registered {
        client.secret = None;
    }
    let mut network = served.network.clone();
    network.cors = None;
    ScenarioFile {
        summary: "What was done by hand goes as it should".into(),
        needs: served.needs.clone(),
        grant: served.grant.clone(),
        mcp: served.mcp.clone(),
        tls: served.tls.clone(),
        network,
        tokens: served.tokens.clone(),
        auth,
        ..ScenarioFile::default()
    }
}
