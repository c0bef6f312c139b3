//! The runs on healthy stages by which the survey answers each of its questions.

use std::path::PathBuf;
use std::time::Duration;

use authstage_judge::record::{Ending, Watched};
use authstage_judge::traffic::{is_login, is_refresh, issued_token, receipts, served};
use authstage_judge::{ControlRun, LearnedStore, generalised};
use authstage_scenarios::model::{Ability, Loaded, ScenarioFile, StepKind, StepTable, Via};
use authstage_wire::{Endpoint, Exchange};

use crate::plan::Plan;
use crate::plan::adapt::Layers;
use crate::plan::habits::{Habit, Habits};
use crate::recording::recorder::{NoRecord, Recorder, RunContext};
use crate::step_loop::stage_steps::HeldPorts;

/// A shorter pause makes no difference to how long a client is waited for.
const NOTABLE_PAUSE: Duration = Duration::from_millis(600);
/// Each costs a run.
const MAX_SUSPECTS: usize = 3;

/// Runs of one client on healthy stages.
pub struct Trials<'a> {
    pub recorder: &'a Recorder,
    pub via: Via,
    pub context: RunContext<'a>,
    pub habits: Habits,
}

/// What one of them showed. It is empty if the client cannot take the steps.
#[derive(Default)]
pub struct Trial {
    worked: bool,
    has_store: bool,
    exchanges: Vec<Exchange>,
    callback_port: Option<u16>,
    watched: Watched,
    /// The files in which a token was seen.
    token_files: Vec<PathBuf>,
}

impl Trial {
    /// The port to hold against the client. If it failed, any will do: its failure is what matters.
    pub fn usual_port(&self) -> Option<u16> {
        self.callback_port.or((!self.worked).then_some(0))
    }

    fn any(&self, test: impl Fn(&Exchange) -> bool) -> bool {
        self.exchanges.iter().any(test)
    }

    /// Whether one login served all its steps.
    fn kept_login(&self) -> bool {
        self.worked && self.exchanges.iter().filter(|it| is_login(it)).count() == 1
    }

    fn asked_in_vain(&self) -> bool {
        self.any(|it| it.status() == Some(404))
    }
}

impl Trials<'_> {
    pub async fn port(&mut self) -> Result<(), NoRecord> {
        let alone = [Habit::FixedPort];
        let usual = self.run(&[], &alone).await?;
        let Some(port) = usual.callback_port.filter(|_| usual.any(issued_token)) else {
            return Ok(());
        };
        let mut taken = HeldPorts::default();
        if taken.hold(Some(port), false).await.is_ok()
            && !self.run(&[], &alone).await?.any(issued_token)
        {
            self.habits.found.extend(alone);
        }
        taken.release().await;
        Ok(())
    }

    pub async fn reach(&mut self) -> Result<(), NoRecord> {
        use Habit::{DefaultPaths, LegacySse, ResourceOrigin, RootMetadata, Stateless};
        let steps = [StepKind::Call];
        let got_token = |it: &Trial| it.any(issued_token);
        let found_endpoints = |it: &Trial| it.any(|it| it.request.endpoint == Endpoint::Token);
        let mut trial = self.run(&steps, &[]).await?;
        // Without the watch, a client that wants the keyring would get the user's own.
        let watched = &trial.watched;
        if !trial.worked
            && watched.was_hindered
            && !watched.keyring_refused
            && self.recorder.common.watching.is_optional
        {
            trial = self
                .first_that_helps(&steps, &[&[Habit::Unwatchable]], |it| it.worked)
                .await?
                .unwrap_or(trial);
        }
        if !found_endpoints(&trial) && trial.asked_in_vain() {
            let layouts: [&[_]; 4] = [
                &[RootMetadata],
                &[DefaultPaths],
                &[ResourceOrigin],
                &[ResourceOrigin, DefaultPaths],
            ];
            trial = self
                .first_that_helps(&steps, &layouts, found_endpoints)
                .await?
                .unwrap_or(trial);
        }
        // One whose tool ran has no trouble with the revision.
        if got_token(&trial) && !trial.worked && !trial.any(|it| receipts(it).next().is_some()) {
            // Another bug may fail the call on any stage, so being served at all can be the difference.
            let is_served = |it: &Trial| it.any(|it| served(it, None));
            let was_served = is_served(&trial);
            let gets_further = |it: &Trial| it.worked || (!was_served && is_served(it));
            self.first_that_helps(&steps, &[&[Stateless], &[LegacySse]], gets_further)
                .await?;
        }
        Ok(())
    }

    pub async fn refresh(&mut self) -> Result<(), NoRecord> {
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

    pub async fn store(&mut self) -> Result<(), NoRecord> {
        let trial = self.run(&[StepKind::Restart, StepKind::Call], &[]).await?;
        let logins = trial.exchanges.iter().filter(|it| is_login(it)).count();
        if logins > 0 && !trial.has_store && !self.recorder.common.spec.keeps_nothing() {
            let was_kept = trial.worked && logins == 1;
            self.habits.found.insert(if was_kept {
                Habit::UnreadableStore
            } else {
                Habit::MemoryOnly
            });
        }
        Ok(())
    }

    /// The store is what a new process reads back in order to use the login.
    pub async fn store_files(&mut self) -> Result<(), NoRecord> {
        let refreshes = !self
            .recorder
            .common
            .spec
            .profile
            .lacks
            .contains(&Ability::Refresh);
        let steps: &[_] = match refreshes {
            true => &[StepKind::Restart, StepKind::ProvokeRefresh, StepKind::Call],
            false => &[StepKind::Restart, StepKind::Call],
        };
        let trial = self.run_following(steps, &[], true).await?;
        let (
            last,
            Watched {
                read_back, wrote, ..
            },
        ) = (Some(steps.len()), &trial.watched);
        let was_written = |path: &PathBuf, step| wrote.contains(&(path.clone(), step));
        let read = read_back
            .iter()
            .filter(|(path, step)| *step == last && was_written(path, Some(0)));
        let read = read.map(|(path, _)| path).filter(|_| trial.kept_login());
        if read_back
            .iter()
            .any(|(path, step)| *step == last && trial.token_files.contains(path))
        {
            let holding = read.filter(|path| trial.token_files.contains(path));
            self.habits.store.files = holding.map(|path| generalised(path)).collect();
            return Ok(());
        }
        // No token can be read in it, so the store is the file whose loss costs the login.
        let is_renewed = |path: &&PathBuf| {
            path.is_relative() && (was_written(path, last) || !trial.any(is_refresh))
        };
        let sealed = |files: Vec<PathBuf>| LearnedStore {
            is_sealed: !files.is_empty(),
            files,
        };
        let mut proven = Vec::new();
        for suspect in read.filter(is_renewed).take(MAX_SUSPECTS) {
            self.habits.store = sealed(vec![generalised(suspect)]);
            let damaged = self
                .run(
                    &[StepKind::Restart, StepKind::DamageStore, StepKind::Call],
                    &[],
                )
                .await?;
            proven.extend(
                (damaged.any(issued_token) && !damaged.kept_login()).then(|| generalised(suspect)),
            );
        }
        self.habits.store = sealed(proven);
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
        self.run_following(steps, supposed, false).await
    }

    async fn run_following(
        &mut self,
        steps: &[StepKind],
        supposed: &[Habit],
        follows_reads: bool,
    ) -> Result<Trial, NoRecord> {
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
            spec: &common.spec,
            provider: None,
            habits: &habits,
        };
        let Ok(loaded) = layers.adapt(&written) else {
            return Ok(Trial::default());
        };
        let Ok(plan) = Plan::new(&loaded.scenario, &common.spec, true, &habits) else {
            return Ok(Trial::default());
        };

        let plan = Plan {
            follows_reads,
            ..plan
        };
        let record = self
            .recorder
            .record(&loaded, plan, self.context)
            .await?
            .record;
        let on_disk = record.disks().flat_map(|(_, disk)| &disk.files);
        let files = on_disk.chain(record.watched.files.iter().map(|it| &it.file));
        let token_files = files
            .filter(|it| it.holds_token())
            .map(|it| it.path.clone())
            .collect();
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
            token_files,
            watched: record.watched.clone(),
            exchanges: Exchange::collect(&record.events),
            callback_port: record
                .steps
                .iter()
                .find_map(|step| step.browsing.callback_port),
        })
    }
}
