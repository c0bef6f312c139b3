//! The runs on healthy stages by which the survey answers each of its questions.

use std::path::PathBuf;
use std::time::Duration;

use authstage_judge::record::{Ending, RunRecord, Watched};
use authstage_judge::traffic::{is_login, is_refresh, issued_token, receipts, served};
use authstage_judge::{LearnedStore, every_step_worked, generalised};
use authstage_scenarios::model::{Ability, StepKind, Via};
use authstage_wire::{Endpoint, Exchange};

use crate::plan::habits::{Habit, Habits};
use crate::recording::recorder::{NoRecord, RunContext};
use crate::recording::subject::Subject;
use crate::step_loop::stage_steps::HeldPorts;

/// What follows the login in the trial that shows the most of a client.
pub const REFRESH_STEPS: &[StepKind] = &[StepKind::ProvokeRefresh, StepKind::Call];
/// A shorter pause makes no difference to how long a client is waited for.
const NOTABLE_PAUSE: Duration = Duration::from_millis(600);
/// Each costs a run.
const MAX_SUSPECTS: usize = 3;

/// The runs on healthy stages that answer one question.
pub struct Trials<'a> {
    pub subject: &'a Subject,
    pub via: Via,
    pub context: RunContext<'a>,
    /// The answers to the question's premises.
    pub known: Habits,
    /// The answer to the question.
    pub found: Habits,
}

/// What one of them showed. It is empty if the client cannot take the steps.
#[derive(Default)]
pub struct Trial {
    pub callback_port: Option<u16>,
    worked: bool,
    has_store: bool,
    /// The longest silence in a step that the client ended by itself.
    pause: Duration,
    exchanges: Vec<Exchange>,
    watched: Watched,
    /// The files in which a token was seen.
    token_files: Vec<PathBuf>,
}

impl Trial {
    pub fn of(record: &RunRecord) -> Self {
        let on_disk = record.disks().flat_map(|(_, disk)| &disk.files);
        let files = on_disk.chain(record.watched.files.iter().map(|written| &written.file));
        let token_files = files.filter(|file| file.holds_token());
        let done = (record.steps.iter()).filter(|step| step.ending == Ending::Done);
        let mut watched = record.watched.clone();
        // A result names the store's files, so a name that holds a secret must not be learned.
        (watched.read_back)
            .retain(|(path, _)| record.secrets.find(path.display().to_string()).is_empty());
        Self {
            callback_port: (record.steps.iter()).find_map(|step| step.browsing.callback_port),
            worked: every_step_worked(record),
            has_store: record.has_store(),
            pause: done
                .map(|step| step.longest_pause)
                .max()
                .unwrap_or_default(),
            exchanges: Exchange::collect(&record.events),
            watched,
            token_files: token_files.map(|file| file.path.clone()).collect(),
        }
    }

    fn any(&self, test: impl Fn(&Exchange) -> bool) -> bool {
        self.exchanges.iter().any(test)
    }

    /// Whether one login served all its steps.
    fn kept_login(&self) -> bool {
        self.worked
            && self
                .exchanges
                .iter()
                .filter(|exchange| is_login(exchange))
                .count()
                == 1
    }

    fn found_endpoints(&self) -> bool {
        self.any(|exchange| exchange.request.endpoint == Endpoint::Token)
    }

    fn began_login(&self) -> bool {
        use Endpoint::{Authorize, Device, Register};
        self.any(|exchange| matches!(exchange.request.endpoint, Register | Authorize | Device))
    }

    fn asked_in_vain(&self) -> bool {
        self.any(|exchange| exchange.status() == Some(404))
    }
}

impl Trials<'_> {
    pub async fn port(&mut self) -> Result<(), NoRecord> {
        let usual = self.run(&[], &[]).await?;
        let Some(port) = usual.callback_port.filter(|_| usual.any(issued_token)) else {
            return Ok(());
        };
        let mut taken = HeldPorts::default();
        if taken.hold(Some(port), false).await.is_ok()
            && !self.run(&[], &[]).await?.any(issued_token)
        {
            self.found.found.insert(Habit::FixedPort);
        }
        taken.release().await;
        Ok(())
    }

    /// Returns whether the client got a token on any stage.
    pub async fn reach(&mut self) -> Result<bool, NoRecord> {
        use Habit::{LegacySse, Stateless};
        let steps = [StepKind::Call];
        let got_token = |trial: &Trial| trial.any(issued_token);
        let mut trial = self.run(&steps, &[]).await?;
        // Without the watch, a client that wants the keyring would get the user's own.
        let watched = &trial.watched;
        if !trial.worked
            && watched.was_hindered
            && !watched.keyring_refused
            && self.subject.common().watching.is_optional
        {
            trial = self
                .first_that_helps(&steps, &[&[Habit::Unwatchable]], |trial| trial.worked)
                .await?
                .unwrap_or(trial);
        }
        if !trial.found_endpoints() && trial.asked_in_vain() {
            trial = self.layout(&steps, trial).await?;
        }
        // One whose tool ran has no trouble with the revision.
        if got_token(&trial)
            && !trial.worked
            && !trial.any(|exchange| receipts(exchange).next().is_some())
        {
            // Another bug may fail the call on any stage, so being served at all can be the difference.
            let is_served = |trial: &Trial| trial.any(|exchange| served(exchange, None));
            let was_served = is_served(&trial);
            let gets_further = |trial: &Trial| trial.worked || (!was_served && is_served(trial));
            self.first_that_helps(&steps, &[&[Stateless], &[LegacySse]], gets_further)
                .await?;
        }
        Ok(got_token(&trial))
    }

    /// Adopts the layout in which the client gets furthest, and returns its trial. Another bug may
    /// end the login in every layout, and must not be hidden behind a failed discovery.
    async fn layout(&mut self, steps: &[StepKind], usual: Trial) -> Result<Trial, NoRecord> {
        use Habit::{DefaultPaths, ResourceOrigin, RootMetadata};
        let layouts: [&[_]; 4] = [
            &[RootMetadata],
            &[DefaultPaths],
            &[ResourceOrigin],
            &[ResourceOrigin, DefaultPaths],
        ];
        let mut next_best = None;
        for habits in layouts {
            let adapted = self.run(steps, habits).await?;
            if adapted.found_endpoints() {
                return self
                    .adopt(steps, habits, adapted, Trial::found_endpoints)
                    .await;
            }
            if adapted.began_login() && !usual.began_login() {
                next_best.get_or_insert((habits, adapted));
            }
        }
        match next_best {
            Some((habits, adapted)) => self.adopt(steps, habits, adapted, Trial::began_login).await,
            None => Ok(usual),
        }
    }

    /// `shared` is the trial of [`REFRESH_STEPS`], which is made if it has not been.
    pub async fn pause(&mut self, shared: &mut Option<Trial>) -> Result<(), NoRecord> {
        let pause = self.refresh_trial(shared).await?.pause;
        if pause >= NOTABLE_PAUSE {
            self.found.pause_ms = pause.as_millis() as u32;
        }
        Ok(())
    }

    pub async fn refresh(&mut self, shared: &mut Option<Trial>) -> Result<(), NoRecord> {
        use Habit::{ClockRefresh, GuessedRefreshUrl};
        if !self.refreshes() {
            return Ok(());
        }
        let refreshed = |trial: &Trial| {
            trial.any(|exchange| {
                exchange.step == Some(2) && is_refresh(exchange) && issued_token(exchange)
            })
        };
        let trial = self.refresh_trial(shared).await?;
        if trial.any(issued_token) && !refreshed(trial) {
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
            self.first_that_helps(REFRESH_STEPS, candidates, refreshed)
                .await?;
        }
        Ok(())
    }

    pub async fn store(&mut self) -> Result<(), NoRecord> {
        let trial = self.run(&[StepKind::Restart, StepKind::Call], &[]).await?;
        let logins = trial
            .exchanges
            .iter()
            .filter(|exchange| is_login(exchange))
            .count();
        if logins > 0 && !trial.has_store {
            let was_kept = trial.worked && logins == 1;
            self.found.found.insert(if was_kept {
                Habit::UnreadableStore
            } else {
                Habit::MemoryOnly
            });
        }
        Ok(())
    }

    /// The store is what a new process reads back in order to use the login.
    pub async fn store_files(&mut self) -> Result<(), NoRecord> {
        let steps: &[_] = match self.refreshes() {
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
            self.found.store.files = holding.map(|path| generalised(path)).collect();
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
            self.found.store = sealed(vec![generalised(suspect)]);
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
        self.found.store = sealed(proven);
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
            if is_good(&adapted) {
                return self.adopt(steps, habits, adapted, is_good).await.map(Some);
            }
        }
        Ok(None)
    }

    /// Adopts the habits with which a trial was good, unless the failure without them was chance.
    async fn adopt(
        &mut self,
        steps: &[StepKind],
        habits: &[Habit],
        adapted: Trial,
        is_good: impl Fn(&Trial) -> bool,
    ) -> Result<Trial, NoRecord> {
        let plain = self.run(steps, &[]).await?;
        if is_good(&plain) {
            return Ok(plain);
        }
        self.found.found.extend(habits);
        Ok(adapted)
    }

    /// A login and then `steps`, as if the client also had the `supposed` habits.
    pub async fn run(&self, steps: &[StepKind], supposed: &[Habit]) -> Result<Trial, NoRecord> {
        self.run_following(steps, supposed, false).await
    }

    async fn run_following(
        &self,
        steps: &[StepKind],
        supposed: &[Habit],
        follows_reads: bool,
    ) -> Result<Trial, NoRecord> {
        let mut habits = self.known.clone().and(&self.found);
        habits.found.extend(supposed);
        let Some(mut fitted) = self.subject.trial(self.via, steps, &habits) else {
            return Ok(Trial::default());
        };
        fitted.plan.follows_reads = follows_reads;
        let record = self.subject.record(&fitted, self.context).await?.record;
        let trial = Trial::of(&record);
        if steps == [StepKind::Call] {
            self.subject.offer_as_control(&fitted, record);
        }
        Ok(trial)
    }

    async fn refresh_trial<'t>(
        &self,
        shared: &'t mut Option<Trial>,
    ) -> Result<&'t Trial, NoRecord> {
        let trial = match shared.take() {
            Some(trial) => trial,
            None => self.run(REFRESH_STEPS, &[]).await?,
        };
        Ok(shared.insert(trial))
    }

    fn refreshes(&self) -> bool {
        let profile = &self.subject.common().spec.profile;
        !profile.lacks.contains(&Ability::Refresh)
    }
}
