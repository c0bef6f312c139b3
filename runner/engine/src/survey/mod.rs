//! Learns a client's habits by trying it on healthy stages. Each question is put once a run, and
//! only when a scenario has given cause for it.

pub mod trials;

use std::collections::BTreeSet;

use authstage_judge::record::{Ending, RunRecord, Stop};
use authstage_judge::traffic::{is_refresh, issued, issued_token};
use authstage_judge::{Judgement, Role, is_healthy_step_rule};
use authstage_report::{StepOutcome, Verdict};
use authstage_scenarios::model::{Ability, Action, Scenario, StepKind, Via};
use authstage_wire::{Endpoint, Exchange, SecretKind};
use tokio::sync::{Mutex, MutexGuard};

use crate::machine::slot::Slot;
use crate::plan::habits::{Habit, Habits};
use crate::profile::spec::ClientSpec;
use crate::recording::recorder::{NoRecord, Recorder, RunContext};
use crate::survey::trials::Trials;

/// In the order that they must be answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// Does it need a callback port that another run may have taken?
    Port,
    /// On which stage does a login and a call work?
    Reach,
    /// What makes it refresh, and how long does it pause?
    Refresh,
    /// Does its login outlast a restart?
    Store,
    /// From which files does it read its login back?
    StoreFiles,
}

/// The questions whose answers could change what a run says of the client.
pub fn questions(
    spec: &ClientSpec,
    scenario: &Scenario,
    record: &RunRecord,
    judgement: &Judgement,
) -> Vec<Question> {
    let exchanges = Exchange::collect(&record.events);
    let needs = |ability| scenario.needs.contains(&ability);
    let failed_early = judgement
        .findings()
        .any(|it| is_healthy_step_rule(&it.rule));

    let can_refresh = exchanges
        .iter()
        .flat_map(issued)
        .any(|it| it.kind == SecretKind::RefreshToken);
    let refreshed = exchanges
        .iter()
        .any(|it| is_refresh(it) && it.request.endpoint == Endpoint::Token);
    let wanted_refresh = scenario.has_step(StepKind::ProvokeRefresh);
    let rests_on_401 = needs(Ability::RefreshOn401) && judgement.verdict != Verdict::Pass;
    let rests_on_silence = record.steps.iter().any(|it| {
        it.ending == Ending::Stopped(Stop::OutOfPatience)
            || it.planned.step.action == Action::Wait { seconds: None }
    });

    let may_have_no_store =
        spec.profile.credentials.is_none() && !spec.keeps_nothing() && !record.has_store();
    let step_needs_store = scenario
        .steps
        .iter()
        .any(|it| it.needs().contains(&Ability::Store));
    let uses_store =
        needs(Ability::Store) || step_needs_store || Habit::MemoryOnly.bears_on(scenario);
    let had_failure = (record.steps.iter().zip(&judgement.steps)).any(|(step, result)| {
        step.planned.step.kind().reaches_stage()
            && !matches!(result.outcome, StepOutcome::Succeeded | StepOutcome::NotRun)
    });
    let is_only_assumed =
        scenario.has_step(StepKind::DamageStore) && spec.profile.credentials.is_none();
    let is_store_unknown = (is_only_assumed || (uses_store && !record.has_store()))
        && exchanges.iter().any(issued_token);
    let causes = [
        (
            Question::Port,
            had_failure
                && judgement.verdict != Verdict::Pass
                && !spec.profile.serial
                && !spec.profile.is_web(),
        ),
        (Question::Reach, failed_early),
        (
            Question::Refresh,
            rests_on_silence || rests_on_401 || (wanted_refresh && can_refresh && !refreshed),
        ),
        (
            Question::Store,
            uses_store && may_have_no_store && exchanges.iter().any(issued_token),
        ),
        (
            Question::StoreFiles,
            record.watched.absent.is_none()
                && !spec.keeps_nothing()
                && (is_store_unknown || is_store_unclear(spec, record)),
        ),
    ];
    // A client that sends nothing has no habit to find, unless the proxy or the watch was in its way.
    let can_reach = !exchanges.is_empty() || scenario.network.proxy || record.watched.was_hindered;
    let raised = causes
        .into_iter()
        .filter(|(question, has_cause)| *has_cause && (*question == Question::Port || can_reach));
    raised.map(|(question, _)| question).collect()
}

/// Whether a login says that its port was taken, in a scenario that takes none. A client that
/// picks a free port and binds it later can lose it to any socket on the machine.
pub fn lost_its_port(scenario: &Scenario, record: &RunRecord, judgement: &Judgement) -> bool {
    let mut steps = record.steps.iter().zip(&judgement.steps);
    !scenario.has_step(StepKind::HoldPort)
        && steps.any(|(step, result)| {
            let said = step.output.to_lowercase().replace(' ', "");
            step.planned.step.kind().reaches_stage()
                && result.outcome != StepOutcome::Succeeded
                && ["addrinuse", "alreadyinuse"]
                    .iter()
                    .any(|it| said.contains(it))
                && step.browsing.callback_port.is_none()
        })
}

/// Whether tokens rest in files that are not plainly one store, in a client whose profile names none.
pub fn is_store_unclear(spec: &ClientSpec, record: &RunRecord) -> bool {
    let on_disk = record
        .disks()
        .flat_map(|(_, disk)| disk.files.iter().map(move |file| (file, disk)));
    let lasting = record.watched.files.iter().filter(|it| !it.is_gone);
    let mut files = on_disk
        .chain(lasting.map(|it| (&it.file, &record.final_disk)))
        .filter(|(file, _)| file.holds_token());
    let mut folders = BTreeSet::new();
    spec.profile.credentials.is_none()
        && files.any(|(file, disk)| {
            folders.insert(file.path.parent());
            folders.len() > 1
                || !file.path.starts_with("home")
                || record.store.role(file, disk) == Role::Other
        })
}

#[derive(Default)]
pub struct Survey {
    known: Mutex<Known>,
    /// The callback ports that the client has used, until there are two.
    ports: parking_lot::Mutex<BTreeSet<u16>>,
}

#[derive(Default)]
struct Known {
    habits: Habits,
    answered: BTreeSet<Question>,
}

impl Survey {
    /// What is known, once any question that is being answered has been.
    pub async fn habits(&self, slot: Option<&Slot>) -> Habits {
        self.known(slot).await.habits.clone()
    }

    pub fn note_ports(&self, record: &RunRecord) {
        let mut ports = self.ports.lock();
        if ports.len() < 2 {
            ports.extend(record.steps.iter().find_map(|it| it.browsing.callback_port));
        }
    }

    async fn known(&self, slot: Option<&Slot>) -> MutexGuard<'_, Known> {
        if let Ok(known) = self.known.try_lock() {
            return known;
        }
        // Whoever is answering a question may need this slot.
        slot.inspect(|slot| slot.lend());
        self.known.lock().await
    }

    pub async fn answer(
        &self,
        questions: &[Question],
        recorder: &Recorder,
        via: Via,
        context: RunContext<'_>,
    ) -> Result<Habits, NoRecord> {
        let mut known = self.known(Some(context.slot)).await;
        let mut trials = Trials {
            recorder,
            via,
            context: context.aside(),
            habits: known.habits.clone(),
        };
        for question in questions {
            // The later ones mean nothing on a stage that the client cannot work with.
            let premise = (*question > Question::Reach).then_some(Question::Reach);
            for question in premise.into_iter().chain([*question]) {
                if known.answered.contains(&question) {
                    continue;
                }
                let has_free_port = self.ports.lock().len() > 1;
                match question {
                    Question::Port if has_free_port || recorder.common.spec.profile.is_web() => {}
                    Question::Port => trials.port().await?,
                    Question::Reach => trials.reach().await?,
                    Question::Refresh => trials.refresh().await?,
                    Question::Store => trials.store().await?,
                    Question::StoreFiles => trials.store_files().await?,
                }
                known.answered.insert(question);
                known.habits = trials.habits.clone();
            }
        }
        Ok(known.habits.clone())
    }
}
