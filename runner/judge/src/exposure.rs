//! Whether a failed step met what its scenario is about, and so may take the scenario's rule.

use authstage_scenarios::model::{Action, Count, RuleId, Scenario, ServerAction, Task, Test};
use authstage_wire::placeholder::Fill;
use authstage_wire::{EventKind, Party};

use crate::evidence::{Evidence, TakenStep};
use crate::model::Conduct;

/// False if nothing that sets the scenario apart can have reached the client, or if the step sent
/// the very request whose absence `rule` is about.
pub fn has_met_difference(
    scenario: &Scenario,
    evidence: &Evidence<'_>,
    conduct: &Conduct<'_>,
    step: &TakenStep<'_>,
    rule: &RuleId,
) -> bool {
    let has_cause = (conduct.step(step.position)).is_some_and(|seen| seen.cause.is_some());
    // A rule that the file defines means whatever its author says of this step.
    if has_cause || scenario.rules.contains_key(rule) || !step.kind().reaches_stage() {
        return true;
    }
    if let Some(Test::Count(count)) = scenario.rule(rule).and_then(|rule| rule.test())
        && has_sent_enough(count, evidence, step)
    {
        return false;
    }
    has_reached_stage(evidence, step)
        || (has_odd_settings(scenario) && !step.start_failed)
        || has_ended_earlier_process(evidence, step)
        || has_met_earlier(scenario, evidence, step)
}

fn has_sent_enough(count: &Count, evidence: &Evidence<'_>, step: &TakenStep<'_>) -> bool {
    let pattern = evidence.run.values.fill_pattern(&count.pattern);
    let here = (evidence.exchanges.iter()).filter(|sent| sent.step == Some(step.position));
    let sent = here.filter(|sent| pattern.matches(sent)).count();
    count.max.is_none() && count.min.is_some_and(|min| sent >= min)
}

fn has_reached_stage(evidence: &Evidence<'_>, step: &TakenStep<'_>) -> bool {
    let mut here = (evidence.run.events.iter()).filter(|event| event.step == Some(step.position));
    here.any(|event| match &event.kind {
        EventKind::Arrived(request) => request.party != Party::Model,
        kind => matches!(kind, EventKind::HandshakeFailed { .. }),
    })
}

/// One process may take several steps, and what it met in one may end it in the next.
fn has_ended_earlier_process(evidence: &Evidence<'_>, step: &TakenStep<'_>) -> bool {
    let mut commands = evidence.run.commands.iter();
    step.exit.is_some() && commands.all(|command| command.step != Some(step.position))
}

/// Whether the client is told something unusual before it sends anything.
fn has_odd_settings(scenario: &Scenario) -> bool {
    let usual = <Scenario>::default();
    scenario.given != usual.given
        || scenario.network != usual.network
        || scenario.mcp.path != usual.mcp.path
        || scenario.grant.is_some()
        || scenario.second.is_some()
        || scenario.auth.pre_registered.is_some()
}

/// Whether anything since the last call that worked can have left its mark on the client.
fn has_met_earlier(scenario: &Scenario, evidence: &Evidence<'_>, step: &TakenStep<'_>) -> bool {
    let usual = <Scenario>::default();
    let has_odd_tokens = scenario.auth != usual.auth || scenario.tokens != usual.tokens;
    let earlier = (evidence.performed().rev()).filter(|other| other.position < step.position);
    for other in earlier {
        let mut sent = (evidence.exchanges.iter()).filter(|sent| sent.step == Some(other.position));
        let is_unusual = match &other.step().action {
            // The client learns of these only by asking.
            Action::Server(ServerAction::Change(_) | ServerAction::AdvanceClock { .. }) => false,
            Action::Server(ServerAction::ProvokeRefresh) => has_odd_tokens,
            Action::Run(Task::Login(_) | Task::Call(_), _) => {
                has_odd_tokens
                    || other.failure.is_some()
                    || other.step().users() != step.step().users()
                    || sent.any(|sent| !sent.faults.is_empty())
            }
            Action::Run(Task::Status { .. } | Task::Capabilities, _) => false,
            _ => true,
        };
        if is_unusual {
            return true;
        }
        if other.kind() == step.kind() && other.step().call().is_some() {
            break;
        }
    }
    false
}
