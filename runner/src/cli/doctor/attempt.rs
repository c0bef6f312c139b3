//! One run along the chain: how far the client got, and where it broke.

use std::path::PathBuf;
use std::time::Duration;

use authstage_engine::Recorded;
use authstage_judge::record::{Exit, RunRecord, StepRecord, Verb};
use authstage_judge::{Diagnosis, Judgement, Link, diagnose, judge};
use authstage_report::{StepOutcome, Trace, is_leak_rule};
use authstage_scenarios::model::Scenario;
use strum::VariantArray;

use super::chain::EXITS;

pub struct Attempt {
    pub record: RunRecord,
    /// The furthest link that the client passed.
    pub passed: Option<Link>,
    pub breakage: Option<Breakage>,
    pub notes: Vec<String>,
    pub kept_sandbox: Option<PathBuf>,
    took: Duration,
}

pub struct Breakage {
    /// None if the traffic was in order, and a command still failed or never ended.
    pub diagnosis: Option<Diagnosis>,
    /// The step that failed, and how.
    pub detail: Option<String>,
    /// The command that was at work then.
    pub verb: Option<Verb>,
}

impl Attempt {
    /// `bypass` is the engine's diagnosis of a client that went around the proxy.
    pub fn new(
        scenario: &Scenario,
        recorded: Recorded,
        bypass: Option<&Diagnosis>,
        took: Duration,
    ) -> Self {
        let record = recorded.record;
        let judgement = judge(scenario, &record, None);
        let diagnosis = bypass.cloned().or_else(|| diagnose(&record));
        let breakage = Breakage::of(&record, &judgement, diagnosis);
        let leaks = judgement
            .findings()
            .filter(|found| is_leak_rule(&found.rule));
        let leaks =
            leaks.map(|leak| format!("every scenario will report {}: {}", leak.rule, leak.message));
        let notes = leaks.chain(judgement.notes.iter().map(ToString::to_string));
        Self {
            passed: furthest_link(&record, breakage.as_ref()),
            notes: notes.collect(),
            breakage,
            record,
            kept_sandbox: recorded.kept_sandbox,
            took,
        }
    }

    pub fn is_further_than(&self, other: &Self) -> bool {
        (self.breakage.is_none(), self.passed) > (other.breakage.is_none(), other.passed)
    }

    /// True if the runner gave up waiting for the client.
    pub fn was_stopped(&self) -> bool {
        let record = &self.record;
        let is_preparing = record.unprepared.is_some()
            && (record.commands.last()).is_some_and(|command| command.exit == Some(Exit::Ended));
        is_preparing || record.stop_at_end.is_some() || self.stopped_step().is_some()
    }

    /// How long the client took, without the silence in which it was waited for in vain.
    pub fn time_at_work(&self) -> Duration {
        match self.stopped_step() {
            Some(step) => self.took.saturating_sub(step.longest_pause),
            None if self.was_stopped() => Duration::ZERO,
            None => self.took,
        }
    }

    fn stopped_step(&self) -> Option<&StepRecord> {
        (self.record.steps.iter()).find(|step| step.ending.stop().is_some())
    }
}

impl Breakage {
    fn of(record: &RunRecord, judgement: &Judgement, diagnosis: Option<Diagnosis>) -> Option<Self> {
        let mut steps = record.steps.iter().zip(&judgement.steps);
        let failed = steps.find_map(|(step, result)| {
            let why = match (step.ending.stop(), &result.detail) {
                (_, Some(detail)) if result.outcome == StepOutcome::Failed => detail.to_string(),
                (Some(_), _) => step.complaint()?,
                (None, _) => return None,
            };
            Some((step.position, format!("{}: {why}", result.title)))
        });
        let (position, detail) = failed.unzip();
        let detail = detail.or(record.stop_at_end.map(|stop| format!("stop: {stop}")));
        if diagnosis.is_none() && detail.is_none() {
            return None;
        }
        // `stop` runs after a failed step, and outside any.
        let at_work = record.commands.iter().rfind(|command| match position {
            Some(_) => command.step.is_some() && command.step <= position,
            None => true,
        });
        Some(Self {
            diagnosis,
            detail,
            verb: at_work.map(|command| command.verb),
        })
    }

    pub fn link(&self) -> Option<Link> {
        self.diagnosis.as_ref().map(|diagnosis| diagnosis.link)
    }

    /// The words for what did not happen.
    pub fn title(&self) -> String {
        self.link().map_or(EXITS.into(), |link| link.to_string())
    }
}

fn furthest_link(record: &RunRecord, breakage: Option<&Breakage>) -> Option<Link> {
    let mut links = Link::VARIANTS.iter().copied();
    match breakage.map(Breakage::link) {
        None => links.next_back(),
        // A daemon or a command can fail at any point, so only the traffic says which that was.
        Some(None | Some(Link::Daemon)) => {
            let trace = Trace::from_events(&record.events, record.secrets.scanner());
            trace.entries.iter().filter_map(Link::passed_in).max()
        }
        Some(Some(broken)) => links.rfind(|link| *link < broken),
    }
}
