//! A record and its scenario, written together so that the two cannot disagree.
//!
//! A method that begins no step adds to the latest one.

use std::time::Duration;

use authstage_judge::Store;
use authstage_judge::record::{
    Aim, CommandRecord, Ending, Page, Proof, RunRecord, StepRecord, Stop, TaskOutput, Verb,
};
use authstage_wire::{
    Actor, Change, Effect, Event, EventKind, FaultId, RECORDED_BODY_LIMIT, RequestId, SecretKind,
};

use super::{SECRETS, STORE, Sent, URL, authorize, redeem, refresh, tool_call};

pub const HUNG: Stop = Stop::TimedOut(Duration::from_secs(30));

#[derive(Clone)]
pub struct Run {
    pub record: RunRecord,
    /// The scenario's own keys, and those of each step, as TOML.
    pub(super) keys: String,
    pub(super) steps: Vec<String>,
    now: Duration,
    /// The number of the newest access token.
    newest: u32,
}

impl Run {
    pub fn new() -> Self {
        let mut record = RunRecord::new(Vec::new(), SECRETS.clone());
        record.values = record.values.with("url", URL).with("server", "stage");
        let store = STORE.trim_start_matches("home/").to_owned();
        record.store = Store::new(Some(vec![store]), Vec::new()).unwrap();
        Self {
            record,
            keys: String::new(),
            steps: Vec::new(),
            now: Duration::ZERO,
            newest: 0,
        }
    }

    /// Adds a line of TOML to the top of the scenario.
    pub fn scenario(mut self, line: &str) -> Self {
        self.keys += &format!("{line}\n");
        self
    }

    /// Begins a step, by its `do`, in which the client has sent nothing yet.
    pub fn step(mut self, kind: &str) -> Self {
        let position = self.steps.len();
        self.steps.push(format!("do = '{kind}'\n"));
        self.record.steps.push(StepRecord {
            position,
            first_seq: self.next_seq(),
            ..StepRecord::default()
        });
        match kind {
            "login" => self.command(Verb::Login),
            "call" => self.command(Verb::Call).shows(Proof::Receipt, 0),
            _ => self,
        }
    }

    /// Adds a line of TOML to the step.
    pub fn with(mut self, line: &str) -> Self {
        *self.steps.last_mut().unwrap() += &format!("{line}\n");
        self
    }

    pub fn may_fail(self) -> Self {
        self.with("outcome = 'any'")
    }

    /// A step that the client does not need, which the engine leaves blank.
    pub fn left_out(self, kind: &str) -> Self {
        self.step(kind).ends(Ending::LeftOut)
    }

    /// A `login` step that works.
    pub fn login(self) -> Self {
        self.step("login").logs_in()
    }

    /// A `call` step that works.
    pub fn call(self) -> Self {
        self.step("call").calls()
    }

    pub fn expire(self) -> Self {
        self.change(Change::ExpireAccessToken)
    }

    /// A step that changes the servers.
    pub fn change(self, change: Change) -> Self {
        let step = self.step(&change.to_string());
        step.event(EventKind::Changed(change))
    }

    pub fn logs_in(self) -> Self {
        let next = self.newest + 1;
        self.send(authorize(next)).send(redeem(next))
    }

    pub fn refreshes(self) -> Self {
        let newest = self.newest;
        self.send(refresh(newest).gives(newest + 1))
    }

    pub fn calls(self) -> Self {
        let newest = self.newest;
        self.send(tool_call(newest))
    }

    pub fn send(self, sent: Sent) -> Self {
        self.send_at_once([sent])
    }

    /// All of the requests arrive before any is answered.
    pub fn send_at_once<const N: usize>(mut self, all: [Sent; N]) -> Self {
        let ids = all.each_ref().map(|sent| self.arrive(sent));
        for (id, sent) in ids.into_iter().zip(all) {
            self.answer(id, sent);
        }
        self
    }

    pub fn after_ms(mut self, ms: u64) -> Self {
        self.now += Duration::from_millis(ms);
        self
    }

    pub fn event(mut self, kind: EventKind) -> Self {
        self.push(Actor::Runner, kind);
        self
    }

    /// More of the reply to the request of this number.
    pub fn streams(self, request: u64, text: &str) -> Self {
        let (request, chunk) = (RequestId(request), text.to_owned().into());
        self.event(EventKind::Streamed { request, chunk })
    }

    pub fn killed(self) -> Self {
        self.event(EventKind::ClientKilled)
    }

    pub fn opens(self, url: &str) -> Self {
        let (url, visited) = (url.into(), true);
        self.event(EventKind::BrowserOpened { url, visited })
    }

    /// The client answers a callback that has these parameters with this HTML.
    pub fn shows_page(self, params: &[(&str, &str)], body: &str) -> Self {
        let page = Page {
            params: Vec::from_iter(
                params
                    .iter()
                    .map(|&(name, value)| (name.into(), value.into())),
            ),
            is_html: true,
            body: body.into(),
            ..Page::default()
        };
        self.edit_step(|step| step.browsing.pages.push(page))
    }

    /// The step is for this one of two resources.
    pub fn aimed(self, url: &str, other_url: &str) -> Self {
        let (url, other_url) = (url.into(), other_url.into());
        self.edit_step(|step| step.aim = Some(Aim { url, other_url }))
    }

    /// The engine tries the step again, as under `retry_for`.
    pub fn tried_again(self) -> Self {
        let seq = self.next_seq();
        self.edit_step(|step| step.first_seq = seq)
    }

    /// `prepare` failed, so none of the steps so far was taken.
    pub fn unprepared(mut self, why: &str) -> Self {
        self.record.steps.clear();
        self.record.unprepared = Some(why.into());
        self
    }

    pub fn ends(self, ending: Ending) -> Self {
        self.edit_step(|step| step.ending = ending)
    }

    pub fn complains(self, why: &str) -> Self {
        self.ends(Ending::Failed(why.into()))
    }

    pub fn stopped(self, stop: Stop) -> Self {
        self.ends(Ending::Stopped(stop))
    }

    pub fn answers(self, answer: TaskOutput) -> Self {
        self.edit_step(|step| step.answer = answer)
    }

    /// How many receipts the client showed. Otherwise it shows each that it is sent.
    pub fn shows(self, proof: Proof, receipts_shown: usize) -> Self {
        self.answers(TaskOutput::Called {
            proof,
            receipts_shown,
        })
    }

    pub fn command(self, verb: Verb) -> Self {
        let (step, exit) = (self.position(), None);
        self.edit(|run| run.commands.push(CommandRecord { verb, step, exit }))
    }

    pub fn edit(mut self, edit: impl FnOnce(&mut RunRecord)) -> Self {
        edit(&mut self.record);
        self
    }

    pub fn edit_step(self, edit: impl FnOnce(&mut StepRecord)) -> Self {
        self.edit(|run| edit(run.steps.last_mut().unwrap()))
    }

    pub(super) fn position(&self) -> Option<usize> {
        self.steps.len().checked_sub(1)
    }

    fn next_seq(&self) -> u64 {
        self.record.events.len() as u64
    }

    fn push(&mut self, actor: Actor, kind: EventKind) {
        self.record.events.push(Event {
            seq: self.next_seq(),
            at: self.now,
            step: self.position(),
            actor,
            kind,
        });
    }

    /// Requests are numbered from 1. A long body is cut, as the journal cuts it.
    fn arrive(&mut self, sent: &Sent) -> RequestId {
        let is_arrival = |event: &&Event| matches!(event.kind, EventKind::Arrived(_));
        let id = RequestId(self.record.events.iter().filter(is_arrival).count() as u64 + 1);
        let mut request = sent.request.clone();
        request.id = id;
        if request.body.len() > RECORDED_BODY_LIMIT {
            self.record.long_bodies.insert(id, request.body.clone());
            request.body.truncate(RECORDED_BODY_LIMIT);
        }
        self.push(sent.actor, EventKind::Arrived(request.into()));
        id
    }

    fn answer(&mut self, request: RequestId, sent: Sent) {
        if sent.is_faulted {
            let fired = EventKind::FaultFired {
                request,
                fault: FaultId(1),
                description: "a fault".into(),
            };
            self.push(sent.actor, fired);
        }
        for effect in sent.effects {
            self.follow(&effect, sent.is_delivered);
            let request = Some(request);
            self.push(sent.actor, EventKind::Effect { request, effect });
        }
        let (reply, delivered) = (sent.reply.into(), sent.is_delivered);
        self.push(sent.actor, EventKind::Replied { request, reply });
        self.push(sent.actor, EventKind::Ended { request, delivered });
    }

    fn follow(&mut self, effect: &Effect, is_delivered: bool) {
        let answer = self.record.steps.last_mut().map(|step| &mut step.answer);
        match (effect, answer) {
            (Effect::Issued { secret, .. }, _) if secret.kind == SecretKind::AccessToken => {
                self.newest = secret.number;
            }
            (Effect::ToolRan { .. }, Some(TaskOutput::Called { receipts_shown, .. })) => {
                *receipts_shown += usize::from(is_delivered);
            }
            _ => {}
        }
    }
}
