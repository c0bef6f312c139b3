//! Turns what was done by hand into a scenario that `scenario run` replays.

mod acts;
mod faults;
mod steps;

use authstage_fake_as::Consent;
use authstage_judge::live::{StepCounter, ended_grant, recent, whole_run_expect};
use authstage_report::{Finding, Redacted};
use authstage_scenarios::model::{Loaded, Scenario, ScenarioFile};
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
    let mut rules: Vec<_> = findings.iter().map(|it| it.rule.as_str()).collect();
    rules.push("refresh/reused-token");
    rules.extend(
        exchanges
            .iter()
            .any(ended_grant)
            .then_some("refresh/dead-token-kept"),
    );
    rules.sort_unstable();
    rules.dedup();
    scenario.expects = rules.into_iter().filter_map(whole_run_expect).collect();
    let loaded = Loaded::generated("saved", &scenario).map_err(|it| it.to_string())?;
    let text = format!("{HEADER}{}", loaded.source.text);
    Ok(recent::redact(stage.ledger(), text))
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
