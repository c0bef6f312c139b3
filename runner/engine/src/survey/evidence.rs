//! Reads answers out of a run that has been made anyway, to spare the trials for them.
//!
//! A run can only show that a client is free of a habit. Finding one always takes trials.

use std::collections::BTreeSet;
use std::path::Path;

use authstage_judge::record::{RunRecord, Verb};
use authstage_judge::traffic::{is_refresh, issued_token, receipts, served, was_reached};
use authstage_judge::{Role, every_step_worked};
use authstage_scenarios::model::{Ability, Loaded, Scenario, StepKind};
use authstage_wire::{Endpoint, Exchange, Fault};

use super::question::Question;
use crate::plan::habits::Habit;
use crate::profile::Profile;
use crate::recording::recorder::Recorded;

/// A run that was fitted to no habit.
pub struct Evidence<'a> {
    profile: &'a Profile,
    /// With the profile's settings under it.
    loaded: &'a Loaded,
    /// True if the client finds and speaks to the servers just as in a trial.
    has_usual_layout: bool,
    /// True if tokens last as long as in a trial.
    has_usual_lives: bool,
    recorded: &'a Recorded,
    exchanges: Vec<Exchange>,
}

impl<'a> Evidence<'a> {
    /// `healthy` has the stage on which the trials are made.
    pub fn new(
        profile: &'a Profile,
        loaded: &'a Loaded,
        recorded: &'a Recorded,
        healthy: Option<&Scenario>,
    ) -> Self {
        let lives = |stage: &Scenario| (stage.auth.lifetime, stage.auth.advertised_lifetime);
        Self {
            profile,
            loaded,
            has_usual_layout: healthy
                .is_some_and(|healthy| is_laid_out_as(&loaded.scenario, healthy)),
            has_usual_lives: healthy.map(lives) == Some(lives(&loaded.scenario)),
            recorded,
            exchanges: Exchange::collect(&recorded.record.events),
        }
    }

    pub fn got_token(&self) -> bool {
        self.exchanges.iter().any(issued_token)
    }

    /// Whether the run shows that the trials for a question would find no habit.
    pub fn clears(&self, question: Question) -> bool {
        let record = &self.recorded.record;
        match question {
            Question::Reach => self.has_usual_layout && self.got_through(),
            Question::Refresh => {
                self.has_usual_layout && self.has_usual_lives && self.refreshed_on_401()
            }
            Question::Store => record.has_store(),
            Question::StoreFiles => self.profile.credentials.is_some() && record.has_store(),
            Question::Port | Question::Pause => false,
        }
    }

    /// Whether the answer to a question could make any difference to this one run.
    pub fn hangs_on(&self, question: Question) -> bool {
        let record = &self.recorded.record;
        match question {
            // A client that lost its port to another run may have ended before it sent anything.
            Question::Port => true,
            _ if self.sends_nothing() => false,
            Question::Reach => !self.only_logged_in(),
            Question::Refresh | Question::Store => true,
            Question::Pause => self.recorded.ran_out_of_patience,
            Question::StoreFiles => {
                self.loaded.scenario.has_step(StepKind::DamageStore) || leaves_store_open(record)
            }
        }
    }

    /// Whether the client sent nothing, though it was set up as for a trial and nothing was in its way.
    fn sends_nothing(&self) -> bool {
        let (scenario, record) = (&self.loaded.scenario, &self.recorded.record);
        !was_reached(&record.events)
            && !record.watched.was_hindered
            && !scenario.network.proxy
            && scenario.given == Default::default()
            && !scenario.needs.iter().any(|need| need.is_feature())
            && !scenario.has_step(StepKind::HoldPort)
            && !scenario.has_step(StepKind::Setup)
    }

    /// Whether the client found its way to a token, in a scenario to which it makes no difference
    /// what revision or transport the client speaks.
    fn only_logged_in(&self) -> bool {
        let (scenario, record) = (&self.loaded.scenario, &self.recorded.record);
        let is_free_for = |habit: Habit| {
            let wanted = habit.settings().tables();
            wanted.is_ok_and(|wanted| self.loaded.settings.first_conflict(&wanted).is_none())
        };
        self.has_usual_layout
            && self.got_token()
            && !record.watched.was_hindered
            && !scenario.has_step(StepKind::Call)
            && !scenario.needs.contains(&Ability::Handshake)
            && (self.exchanges.iter()).all(|exchange| exchange.request.bearer.is_none())
            && is_free_for(Habit::Stateless)
            && is_free_for(Habit::LegacySse)
    }

    fn got_through(&self) -> bool {
        let record = &self.recorded.record;
        let mut exchanges = self.exchanges.iter();
        let ran_tool = (exchanges.clone()).any(|exchange| receipts(exchange).next().is_some());
        let was_served = exchanges.any(|exchange| served(exchange, None));
        self.got_token()
            && ((ran_tool && !record.watched.was_hindered)
                || (was_served && every_step_worked(record)))
    }

    /// A process that stays open may heed a 401 as it starts and not later on, so what it does
    /// after a restart shows nothing. Nor does a 401 that a fault caused, since that may hit a later
    /// request than a trial's expiry does, and a client may heed a 401 to one and not to the other.
    fn refreshed_on_401(&self) -> bool {
        let record = &self.recorded.record;
        let stays_open = (record.commands.iter())
            .any(|command| matches!(command.verb, Verb::Bridge | Verb::Start | Verb::Service));
        let restart = (record.steps.iter())
            .find(|step| stays_open && step.planned.step.kind() == StepKind::Restart);
        let end = restart.map_or(u64::MAX, |step| step.first_seq);
        let mut refused_in = None;
        for exchange in self.exchanges.iter().filter(|exchange| exchange.seq < end) {
            let request = &exchange.request;
            if request.bearer.is_some()
                && exchange.status() == Some(401)
                && exchange.faults.is_empty()
            {
                refused_in = exchange.step;
            }
            let is_answer = refused_in.is_some() && refused_in == exchange.step;
            if is_answer && is_refresh(exchange) && request.endpoint == Endpoint::Token {
                return true;
            }
        }
        false
    }
}

/// Whether a client finds and speaks to the servers of one stage just as to those of the other.
fn is_laid_out_as(scenario: &Scenario, healthy: &Scenario) -> bool {
    let (auth, mcp) = (&scenario.auth, &scenario.mcp);
    let may_serve_metadata = |fault: &Fault| {
        let pattern = &fault.on.pattern;
        pattern.path.is_some()
            || matches!(
                pattern.endpoint,
                Some(Endpoint::ResourceMetadata | Endpoint::AsMetadata | Endpoint::Unknown)
            )
    };
    (&mcp.path, &mcp.metadata) == (&healthy.mcp.path, &healthy.mcp.metadata)
        && (&mcp.revisions, &mcp.transport) == (&healthy.mcp.revisions, &healthy.mcp.transport)
        && auth.endpoint_prefix == healthy.auth.endpoint_prefix
        && auth.on_resource_origin == healthy.auth.on_resource_origin
        && !scenario.all_faults().any(may_serve_metadata)
}

/// Whether a run leaves it open which files the client keeps its login in.
pub fn leaves_store_open(record: &RunRecord) -> bool {
    let got_token = || Exchange::collect(&record.events).iter().any(issued_token);
    is_store_unclear(record) || (!record.has_store() && got_token())
}

/// Whether tokens rest in files that are not plainly one store.
fn is_store_unclear(record: &RunRecord) -> bool {
    let on_disk = record
        .disks()
        .flat_map(|(_, disk)| disk.files.iter().map(move |file| (file, disk)));
    let lasting = record
        .watched
        .files
        .iter()
        .filter(|written| !written.is_gone);
    let mut files = on_disk
        .chain(lasting.map(|written| (&written.file, &record.final_disk)))
        .filter(|(file, _)| file.holds_token());
    let mut places = BTreeSet::new();
    files.any(|(file, disk)| {
        // The home itself is no store's own folder, so each file in it is a place apart.
        let folder = file
            .path
            .parent()
            .filter(|folder| *folder != Path::new("home"));
        places.insert(folder.unwrap_or(&file.path));
        places.len() > 1
            || !file.path.starts_with("home")
            || record.store.role(file, disk) == Role::Other
    })
}
