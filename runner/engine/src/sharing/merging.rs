//! Makes one scenario of several, and gives each its own view of the record.

use authstage_judge::record::{ArmedFault, Planned, RunRecord};
use authstage_scenarios::model::{Action, Goal};
use authstage_wire::Fault;

use crate::recording::subject::Fitted;

/// What a client finds in `AUTHSTAGE_SCENARIO` during a shared run.
const NAME: &str = "shared";

/// The steps without the rules that one scenario hangs on them.
pub fn plain_steps(steps: &[Planned]) -> Vec<Planned> {
    let mut steps = steps.to_vec();
    for planned in &mut steps {
        if let Action::Run(_, terms) = &mut planned.step.action {
            terms.goal = Goal::Success {
                rule: None,
                if_waiting: None,
            };
            terms.expects.clear();
        }
    }
    steps
}

/// One scenario with the edits of all. None if their settings do not go together.
pub fn merged(members: &[Fitted]) -> Option<Fitted> {
    let mut whole = members.first()?.clone();
    let (scenario, settings) = (&mut whole.loaded.scenario, &mut whole.loaded.settings);
    scenario.faults.clear();
    for member in members.iter().map(|member| &member.loaded) {
        for fault in member.scenario.faults.iter().map(optional) {
            if !scenario.faults.contains(&fault) {
                scenario.faults.push(fault);
            }
        }
        scenario.needs.extend(&member.scenario.needs);
        scenario.grant = scenario.grant.take().or(member.scenario.grant.clone());
        settings.fill_from(member.settings.clone());
    }
    if scenario.combines {
        scenario.set_settings(settings).ok()?;
        scenario.check_settings().ok()?;
    }
    (scenario.expects, scenario.meets, scenario.applies_if) = Default::default();
    whole.loaded.name = NAME.into();
    whole.plan.steps = plain_steps(&whole.plan.steps);
    Some(whole)
}

fn optional(fault: &Fault) -> Fault {
    Fault {
        optional: true,
        ..fault.clone()
    }
}

/// Makes the record of a shared run read as if `member` had planned it. `armed` are the run's faults.
pub fn view_as(member: &Fitted, record: &mut RunRecord, armed: &[ArmedFault]) {
    for (taken, planned) in record.steps.iter_mut().zip(&member.plan.steps) {
        taken.planned = planned.clone();
    }
    let own = |fault: &Fault| {
        let armed = armed.iter().find(|armed| armed.fault == optional(fault))?;
        Some(ArmedFault {
            fault: fault.clone(),
            ..armed.clone()
        })
    };
    record.faults = member
        .loaded
        .scenario
        .faults
        .iter()
        .filter_map(own)
        .collect();
}
