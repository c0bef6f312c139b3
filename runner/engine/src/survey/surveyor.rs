//! Surveys one program of a client: a first look that spares what trials it can, and then the rest.

use std::sync::Arc;
use std::time::{Duration, Instant};

use authstage_judge::record::RunRecord;
use authstage_report::trace::Entry;
use authstage_scenarios::model::{Action, Loaded, Patience, Step, StepKind, Via};

use super::answers::Answers;
use super::evidence::Evidence;
use super::question::{Question, Questions};
use super::trials::{REFRESH_STEPS, Trial, Trials};
use crate::machine::slot::{Slot, Slots};
use crate::plan::habits::Habits;
use crate::plan::{holds_usual_port, stated_wait};
use crate::recording::follow::Follower;
use crate::recording::recorder::{NoRecord, Recorded, RunContext};
use crate::recording::subject::{Fitted, Subject};

/// In a longer run, one more trial is not noticed, and no scenario should wait for another.
const MOST_WITH_OPENING: usize = 8;

/// What a survey is doing.
pub enum News<'a> {
    Asking(&'static str),
    /// The scenario of this name has begun, as the survey's first look.
    Opening(&'a str),
    Traced(&'a str, &'a Entry),
}

/// A selected scenario, fitted to no habit yet.
pub struct Case {
    pub fitted: Fitted,
    pub questions: Questions,
}

/// The run of a scenario that served as the survey's first look. It is also that scenario's own
/// record, unless the survey goes on to find a habit that could have changed it.
pub struct Opening {
    loaded: Loaded,
    pub took: Duration,
    /// The questions whose answers could make a difference to this run.
    pub hangs_on: Questions,
    recorded: Option<Result<Recorded, NoRecord>>,
}

impl Opening {
    pub fn is_of(&self, written: &Loaded) -> bool {
        (&self.loaded.name, &self.loaded.path) == (&written.name, &written.path)
    }

    /// None if the survey has found a habit that this run should have been fitted to.
    pub fn into_record(mut self, answers: &Answers) -> Option<Result<Recorded, NoRecord>> {
        let stands = answers.to(&self.hangs_on).is_empty();
        self.recorded.take_if(|_| stands)
    }

    fn record(&self) -> Option<&Recorded> {
        self.recorded.as_ref()?.as_ref().ok()
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        if let Some(Ok(unused)) = self.recorded.take() {
            unused.discard();
        }
    }
}

/// What holds for every run of one survey.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub seed: u64,
    /// Leaves the sandbox of an opening in place.
    pub keep: bool,
    /// Tells the trace of an opening.
    pub traced: bool,
    pub tell: &'a (dyn Fn(News<'_>) + Sync),
}

impl Setting<'static> {
    /// For a survey that nobody follows.
    pub fn silent(seed: u64) -> Self {
        Self {
            seed,
            keep: false,
            traced: false,
            tell: &|_| {},
        }
    }
}

pub struct Surveyor<'a> {
    subject: &'a Arc<Subject>,
    via: Via,
    setting: Setting<'a>,
    pub answers: Answers,
    /// True once any run has shown that the client can get a token.
    got_token: bool,
    /// The trial that both the pause and the refresh are read from, once it has been made.
    refresh_trial: Option<Trial>,
}

impl<'a> Surveyor<'a> {
    pub fn new(
        subject: &'a Arc<Subject>,
        via: Via,
        setting: Setting<'a>,
        answers: Answers,
    ) -> Self {
        Self {
            subject,
            via,
            setting,
            answers,
            got_token: false,
            refresh_trial: None,
        }
    }

    /// The first look for several scenarios is two runs side by side. For a client with no odd
    /// habit and a known store they answer every question, that of the port by using two.
    pub async fn look_at_several(
        &mut self,
        cases: &[Case],
        slots: &Slots,
    ) -> Result<Option<Opening>, NoRecord> {
        (self.setting.tell)(News::Asking(
            "does the client have any habit that is in the way?",
        ));
        let (subject, via, seed) = (self.subject.clone(), self.via, self.setting.seed);
        let Some(trial) = subject.trial(via, REFRESH_STEPS, &Habits::default()) else {
            return Ok(None);
        };
        // A run blocks its task at times, so each needs one of its own.
        let beside = tokio::spawn({
            let (trial, slots) = (trial.clone(), slots.clone());
            async move {
                let slot = slots.take().await;
                subject.record(&trial, RunContext::plain(seed, &slot)).await
            }
        });
        let first = cases
            .first()
            .filter(|case| cases.len() <= MOST_WITH_OPENING && is_brisk(case));
        let (opening, other_port) = match first {
            Some(case) => {
                let opening = self.open_with(case, slots).await;
                let port = opening
                    .record()
                    .and_then(|recorded| callback_port(&recorded.record));
                (Some(opening), Ok(port))
            }
            None => {
                let slot = slots.take().await;
                let login = self.trials(&[], &slot).run(&[StepKind::Call], &[]).await;
                (None, login.map(|trial| trial.callback_port))
            }
        };
        let recorded = beside.await.map_err(|_| NoRecord::panicked())??;
        self.read(&trial, &recorded);
        let ports = callback_port(&recorded.record).zip(other_port?);
        // Otherwise the two may have been in each other's way, so that only a success counts.
        if ports.is_some_and(|(one, other)| one != other) {
            self.answers.add(Question::Port, Habits::default());
            self.refresh_trial = Some(Trial::of(&recorded.record));
        }
        Ok(opening)
    }

    /// Takes the answers that a run gives for nothing.
    fn read<'r>(&mut self, fitted: &'r Fitted, recorded: &'r Recorded) -> Evidence<'r>
    where
        'a: 'r,
    {
        let profile = &self.subject.common().spec.profile;
        let healthy = self.subject.trial(self.via, &[], &Habits::default());
        let healthy = healthy.as_ref().map(|healthy| &healthy.loaded.scenario);
        let evidence = Evidence::new(profile, &fitted.loaded, recorded, healthy);
        self.got_token |= evidence.got_token();
        for question in Question::all_for(self.subject.common(), &fitted.plan) {
            if evidence.clears(question) {
                self.answers.add(question, Habits::default());
            }
        }
        evidence
    }

    /// Answers by trials those of `questions` that are still open, one trial at a time.
    pub async fn ask(&mut self, questions: &Questions, slot: &Slot) -> Result<(), NoRecord> {
        let open = (questions.iter()).filter(|question| !self.answers.has(**question));
        let premises = open.clone().flat_map(|question| question.premises());
        let mut open = Questions::from_iter(open.chain(premises).copied());
        open.retain(|question| !self.answers.has(*question));
        let mut is_hopeless = false;
        for question in open {
            if is_hopeless {
                self.answers.add(question, Habits::default());
                continue;
            }
            (self.setting.tell)(News::Asking(question.text()));
            let mut trials = self.trials(question.premises(), slot);
            match question {
                Question::Reach => {
                    // A client that gets no token has no more habits to find, and each try may
                    // take a whole timeout.
                    is_hopeless = !(trials.reach().await? || self.got_token);
                    self.refresh_trial.take_if(|_| !trials.found.is_empty());
                }
                Question::Port => trials.port().await?,
                Question::Pause => trials.pause(&mut self.refresh_trial).await?,
                Question::Refresh => trials.refresh(&mut self.refresh_trial).await?,
                Question::Store => trials.store().await?,
                Question::StoreFiles => trials.store_files().await?,
            }
            self.answers.add(question, trials.found);
        }
        Ok(())
    }

    fn trials<'s>(&self, premises: &[Question], slot: &'s Slot) -> Trials<'s>
    where
        'a: 's,
    {
        Trials {
            subject: self.subject,
            via: self.via,
            context: RunContext::plain(self.setting.seed, slot),
            known: self.answers.to(premises),
            found: Habits::default(),
        }
    }

    /// Records a scenario as a first look at the client.
    pub async fn open_with(&mut self, case: &Case, slots: &Slots) -> Opening {
        let fitted = &case.fitted;
        let Setting {
            seed,
            keep,
            traced,
            tell,
        } = self.setting;
        let (slot, name) = (slots.take().await, &fitted.loaded.name);
        tell(News::Opening(name));
        let pass_on = |entry: &Entry| tell(News::Traced(name, entry));
        let context = RunContext {
            follower: traced.then_some(&pass_on as Follower<'_>),
            keep,
            ..RunContext::plain(seed, &slot)
        };
        let started = Instant::now();
        let recorded = self.subject.record(fitted, context).await;
        let (took, mut hangs_on) = (started.elapsed(), case.questions.clone());
        if let Ok(recorded) = &recorded {
            let evidence = self.read(fitted, recorded);
            hangs_on.retain(|question| evidence.hangs_on(*question));
        }
        Opening {
            loaded: fitted.loaded.clone(),
            took,
            hangs_on,
            recorded: Some(recorded),
        }
    }
}

/// Whether a correct client gets through a scenario with no waiting, and with others beside it.
fn is_brisk(case: &Case) -> bool {
    let scenario = &case.fitted.loaded.scenario;
    let ends_by_itself = |step: &Step| {
        let terms = step.terms();
        let may_await_user = step.kind() == StepKind::Login && !terms.goal.is_success();
        !may_await_user
            && !matches!(step.action, Action::Wait { .. })
            && !matches!(terms.patience, Patience::AtLeast(_))
    };
    let mut faults = scenario.all_faults();
    scenario.steps.iter().all(ends_by_itself)
        && faults.all(|fault| fault.hold.is_none() && fault.stream.is_none())
        && stated_wait(scenario) == 0
        && !holds_usual_port(scenario)
}

fn callback_port(record: &RunRecord) -> Option<u16> {
    (record.steps.iter()).find_map(|step| step.browsing.callback_port)
}
