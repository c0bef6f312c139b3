//! Reads what a client gave back for a task out of what its commands printed.

use authstage_judge::record::{Ending, ModelUse, Page, Proof, StepRecord, TaskOutput, Verb};
use authstage_judge::traffic::receipts;
use authstage_scenarios::model::Task;
use authstage_wire::{Effect, Exchange};

use crate::profile::Command;
use crate::testbed::Testbed;

/// `exchanges` are those of the task.
pub fn read(
    bed: &Testbed,
    task: &Task,
    record: &StepRecord,
    proof: Proof,
    exchanges: &[Exchange],
) -> TaskOutput {
    match task {
        Task::Call(_) => TaskOutput::Called {
            proof,
            receipts_shown: receipts_shown(bed, &record.browsing.pages, exchanges),
        },
        Task::Status { .. } => TaskOutput::Connected(says_connected(bed, record)),
        Task::Capabilities => {
            let process = bed.processes().latest(Verb::Capabilities);
            TaskOutput::Printed(
                process
                    .map(|it| it.outputs[0].text_since(0))
                    .unwrap_or_default(),
            )
        }
        Task::Login(_) | Task::Logout | Task::Setup { .. } | Task::Disconnect => TaskOutput::None,
    }
}

/// How far an agent came with its model, in a step whose command has the prompt.
pub fn model_use(bed: &Testbed, record: &StepRecord) -> ModelUse {
    let has_prompt = || (bed.profile().list(Verb::Call).iter()).any(|it| it.mentions("prompt"));
    if bed.stage.model_url().is_none() || record.planned.step.call().is_none() || !has_prompt() {
        return ModelUse::Needless;
    }
    let exchanges = Exchange::with_model(&bed.stage.journal().events_from(record.first_seq));
    let turns = (exchanges.iter().flat_map(|it| &it.effects)).filter_map(|effect| match effect {
        Effect::ModelTurn(turn) => Some(*turn),
        _ => None,
    });
    turns.max().map_or(ModelUse::Unasked, ModelUse::Asked)
}

fn receipts_shown(bed: &Testbed, pages: &[Page], exchanges: &[Exchange]) -> usize {
    let mut callers = bed.processes().started();
    callers.retain(|process| matches!(process.tag, Verb::Call | Verb::Bridge));
    let outputs = || callers.iter().rev().flat_map(|process| &process.outputs);
    let earned = exchanges.iter().flat_map(receipts);
    earned
        .filter(|receipt| {
            pages.iter().any(|it| it.body.contains(receipt))
                || outputs().any(|output| output.contains(receipt))
        })
        .count()
}

fn says_connected(bed: &Testbed, record: &StepRecord) -> bool {
    let status = bed.profile().list(Verb::Status);
    let Some(pattern) = status.iter().rev().find_map(|it| it.connected.as_ref()) else {
        return record.ending == Ending::Done;
    };
    let said = match status.last().is_some_and(Command::is_web) {
        true => record.browsing.pages.last().map(|it| it.body.clone()),
        false => bed
            .processes()
            .latest(Verb::Status)
            .map(|it| it.recent_text()),
    };
    said.is_some_and(|text| pattern.0.is_match(&text))
}
