//! Learns a client's habits by trying it on healthy stages. Each question is put once a run, and
//! only when a scenario has given cause for it.

use std::collections::BTreeSet;
use std::time::Duration;

use authstage_judge::record::{Ending, RunRecord, Stop};
use authstage_judge::traffic::{is_login, is_refresh, issued, issued_token, served};
use authstage_judge::{ControlRun, Judgement, is_healthy_step_rule};
use authstage_report::Verdict;
use authstage_scenarios::model::{
    Ability, Action, Loaded, Scenario, ScenarioFile, StepKind, StepTable, Via,
};
use authstage_wire::{Endpoint, Exchange, SecretKind};
use tokio::sync::{Mutex, MutexGuard};

use crate::adapt::Layers;
use crate::habits::{Habit, Habits};
use crate::plan::Plan;
use crate::recorder::{NoRecord, Recorder, Turn};
use crate::slot::Slot;
use crate::spec::ClientSpec;

/// A shorter pause makes no difference to how long a client is waited for.
const NOTABLE_PAUSE: Duration = Duration::from_millis(600);

/// In the order that they must be answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// On which stage does a login and a call work?
    Reach,
    /// What makes it refresh, and how long does it pause?
    Refresh,
    /// Does its login outlast a restart?
    Store,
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
    let causes = [
        (Question::Reach, failed_early),
        (
            Question::Refresh,
            rests_on_silence || rests_on_401 || (wanted_refresh && can_refresh && !refreshed),
        ),
        (
            Question::Store,
            uses_store && may_have_no_store && exchanges.iter().any(issued_token),
        ),
    ];
    let raised = causes
        .into_iter()
        .filter(|(_, has_cause)| *has_cause && !exchanges.is_empty());
    raised.map(|(question, _)| question).collect()
}

#[derive(Default)]
pub struct Survey(Mutex<Known>);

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

    async fn known(&self, slot: Option<&Slot>) -> MutexGuard<'_, Known> {
        if let Ok(known) = self.0.try_lock() {
            return known;
        }
        // Whoever is answering a question may need this slot.
        slot.inspect(|slot| slot.lend());
        self.0.lock().await
    }

    pub async fn answer(
        &self,
        questions: &[Question],
        recorder: &Recorder,
        via: Via,
        turn: Turn<'_>,
    ) -> Result<Habits, NoRecord> {
        let mut known = self.known(Some(turn.slot)).await;
        let mut trials = Trials {
            recorder,
            via,
            turn: turn.aside(),
            habits: known.habits.clone(),
        };
        for question in questions {
            if known.answered.contains(question) {
                continue;
            }
            // The others mean nothing on a stage that the client cannot work with.
            if !known.answered.contains(&Question::Reach) {
                trials.reach().await?;
            }
            match question {
                Question::Reach => {}
                Question::Refresh => trials.refresh().await?,
                Question::Store => trials.store().await?,
            }
            known.answered.extend([Question::Reach, *question]);
            known.habits = trials.habits.clone();
        }
        Ok(known.habits.clone())
    }
}

/// Runs of one client on healthy stages.
pub struct Trials<'a> {
    pub recorder: &'a Recorder,
    pub via: Via,
    pub turn: Turn<'a>,
    pub habits: Habits,
}

/// What one of them showed. It is empty if the client cannot take the steps.
#[derive(Default)]
pub struct Trial {
    worked: bool,
    has_store: bool,
    exchanges: Vec<Exchange>,
    callback_port: Option<u16>,
}

impl Trial {
    /// The port to hold against the client. If it failed, any will do: its failure is what matters.
    pub fn usual_port(&self) -> Option<u16> {
        self.callback_port.or((!self.worked).then_some(0))
    }

    fn any(&self, test: impl Fn(&Exchange) -> bool) -> bool {
        self.exchanges.iter().any(test)
    }

    fn asked_in_vain(&self) -> bool {
        self.any(|it| it.status() == Some(404))
    }
}

impl Trials<'_> {
    async fn reach(&mut self) -> Result<(), NoRecord> {
        use Habit::{DefaultPaths, LegacySse, ResourceOrigin, RootMetadata, Stateless};
        let steps = [StepKind::Call];
        let got_token = |it: &Trial| it.any(issued_token);
        let mut trial = self.run(&steps, &[]).await?;
        if !got_token(&trial) && trial.asked_in_vain() {
            let layouts: [&[_]; 4] = [
                &[RootMetadata],
                &[DefaultPaths],
                &[ResourceOrigin],
                &[ResourceOrigin, DefaultPaths],
            ];
            trial = self
                .first_that_helps(&steps, &layouts, got_token)
                .await?
                .unwrap_or(trial);
        }
        if got_token(&trial) && !trial.worked {
            // Another bug may fail the call on any stage, so being served at all can be the difference.
            let is_served = |it: &Trial| it.any(|it| served(it, None));
            let was_served = is_served(&trial);
            let gets_further = |it: &Trial| it.worked || (!was_served && is_served(it));
            self.first_that_helps(&steps, &[&[Stateless], &[LegacySse]], gets_further)
                .await?;
        }
        Ok(())
    }

    async fn refresh(&mut self) -> Result<(), NoRecord> {
        use Habit::{ClockRefresh, GuessedRefreshUrl};
        if self
            .recorder
            .common
            .spec
            .profile
            .lacks
            .contains(&Ability::Refresh)
        {
            return Ok(());
        }
        let steps = [StepKind::ProvokeRefresh, StepKind::Call];
        let refreshed =
            |it: &Trial| it.any(|it| it.step == Some(2) && is_refresh(it) && issued_token(it));
        let trial = self.run(&steps, &[]).await?;
        if trial.any(issued_token) && !refreshed(&trial) {
            let candidates: [&[_]; 3] = [
                &[ClockRefresh],
                &[GuessedRefreshUrl],
                &[ClockRefresh, GuessedRefreshUrl],
            ];
            // One that tried to refresh has heeded the 401.
            let candidates = if trial.any(is_refresh) {
                &candidates[1..2]
            } else {
                &candidates
            };
            self.first_that_helps(&steps, candidates, refreshed).await?;
        }
        Ok(())
    }

    async fn store(&mut self) -> Result<(), NoRecord> {
        let trial = self.run(&[StepKind::Restart, StepKind::Call], &[]).await?;
        let logins = trial.exchanges.iter().filter(|it| is_login(it)).count();
        if logins > 0 && !trial.has_store {
            let was_kept = trial.worked && logins == 1;
            self.habits.found.insert(if was_kept {
                Habit::UnreadableStore
            } else {
                Habit::MemoryOnly
            });
        }
        Ok(())
    }

    /// Adopts the first habits whose adaptation makes the difference, and returns their trial.
    async fn first_that_helps(
        &mut self,
        steps: &[StepKind],
        candidates: &[&[Habit]],
        is_good: impl Fn(&Trial) -> bool,
    ) -> Result<Option<Trial>, NoRecord> {
        for habits in candidates {
            let adapted = self.run(steps, habits).await?;
            if !is_good(&adapted) {
                continue;
            }
            // The first failure may have been chance.
            let plain = self.run(steps, &[]).await?;
            if is_good(&plain) {
                return Ok(Some(plain));
            }
            self.habits.found.extend(*habits);
            return Ok(Some(adapted));
        }
        Ok(None)
    }

    /// A login and then `steps`, as if the client also had the `supposed` habits.
    pub async fn run(&mut self, steps: &[StepKind], supposed: &[Habit]) -> Result<Trial, NoRecord> {
        let (common, habits) = (&self.recorder.common, self.habits.with(supposed));
        let mut file = ScenarioFile::healthy(self.via);
        let table = |kind: &StepKind| StepTable {
            only_if: Some(Ability::Connect),
            ..StepTable::new(*kind)
        };
        file.steps.splice(1.., steps.iter().map(table));
        let written = Loaded::generated("survey", &file)
            .map_err(|it| NoRecord::broken(&common.secrets, &it.into()))?;
        let layers = Layers {
            profile: &common.spec.profile,
            provider: None,
            habits: &habits,
        };
        let Ok(loaded) = layers.adapt(&written) else {
            return Ok(Trial::default());
        };
        let Ok(plan) = Plan::new(&loaded.scenario, &common.spec, true, &habits) else {
            return Ok(Trial::default());
        };

        let record = self.recorder.record(&loaded, plan, self.turn).await?.record;
        let done = record
            .steps
            .iter()
            .filter(|step| step.ending == Ending::Done);
        let pauses = done
            .map(|step| step.longest_pause)
            .filter(|it| *it >= NOTABLE_PAUSE);
        self.habits.pause = pauses.fold(self.habits.pause, Duration::max);
        Ok(Trial {
            worked: !ControlRun::of(&record).has_failed(),
            has_store: record.has_store(),
            exchanges: Exchange::collect(&record.events),
            callback_port: record
                .steps
                .iter()
                .find_map(|step| step.browsing.callback_port),
        })
    }
}
