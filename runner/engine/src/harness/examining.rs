//! What `scenario doctor` asks of the engine: single runs, and the survey a part at a time.

use authstage_judge::record::{RunRecord, SkipReason};
use authstage_scenarios::model::{Loaded, Via};

use super::Harness;
use crate::machine::slot::Slot;
use crate::plan::habits::Habits;
use crate::recording::follow::Follower;
use crate::recording::recorder::{NoRecord, Recorded, RunContext};
use crate::survey::evidence::leaves_store_open;
use crate::survey::question::{Question, Questions};
use crate::survey::surveyor::{Setting, Surveyor};

impl Harness {
    /// Records a scenario under the habits that are known, and does not judge it. If the run is
    /// interrupted, the record has the traffic and the output so far, and no steps.
    pub async fn record(
        &self,
        written: &Loaded,
        slot: &Slot,
        follower: Option<Follower<'_>>,
        keep: bool,
    ) -> Result<Recorded, NoRecord> {
        let context = RunContext {
            follower,
            keep,
            records_interruption: true,
            ..RunContext::plain(0, slot)
        };
        let unfit = |skip: SkipReason| NoRecord::Broken(self.redact(skip.reason));
        let fitted = self.own.fit(written, &self.habits()).map_err(unfit)?;
        self.own.record(&fitted, context).await
    }

    /// Looks for the habits that keep a login and a call from working. Given the record of a run
    /// in which they did work, it looks for all the others too. No question is asked twice.
    pub async fn survey(
        &self,
        via: Via,
        slot: &Slot,
        working: Option<&RunRecord>,
    ) -> Result<Habits, NoRecord> {
        let mut questions = Questions::from([Question::Reach]);
        if let Some((record, login)) = working.zip(self.own.trial(via, &[], &Habits::default())) {
            questions = Question::all_for(self.own.common(), &login.plan);
            if self.client().profile.credentials.is_some() || !leaves_store_open(record) {
                questions.remove(&Question::StoreFiles);
            }
        }
        let known = self.examined.lock().clone();
        let mut surveyor = Surveyor::new(&self.own, via, Setting::silent(0), known);
        let asked = surveyor.ask(&questions, slot).await;
        *self.examined.lock() = surveyor.answers;
        asked.map(|()| self.habits())
    }
}
