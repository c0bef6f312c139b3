//! The model of a grant: whether a correct client could still call without the user.
//!
//! Wherever a correct client might have lost its login, the model says that it has. The judge feeds
//! it what the journal shows; whoever writes a scenario asks it what a step or a fault may cost.

use authstage_scenarios::model::{Action, Damage, ServerAction, Task};
use authstage_wire::{Change, Endpoint, Fault, Moment};

/// Why a correct client may need a new login.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub(crate) enum Loss {
    #[strum(serialize = "there was no login yet")]
    NoLogin,
    #[strum(serialize = "the server ended the grant")]
    Revoked,
    #[strum(serialize = "the user removed the login")]
    Removed,
    #[strum(serialize = "the access token ran out, and there was no refresh token")]
    Expired,
    #[strum(serialize = "new tokens were in a reply that did not arrive whole")]
    ReplyLost,
    #[strum(serialize = "the client was killed, maybe before it had stored its new tokens")]
    Killed,
    #[strum(serialize = "the resource refused a token that a refresh could not better")]
    Refused,
    #[strum(serialize = "the client has no store that would outlast the trouble")]
    NoStore,
}

/// Something that happens to a grant, and may cost the client its login.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum GrantEvent {
    LoggedIn {
        can_refresh: bool,
    },
    Refreshed,
    /// New tokens were issued, and did not reach the client.
    ReplyLost,
    /// The access token stopped working.
    Expired,
    /// The resource refused a token in a way that a refresh cannot mend.
    Refused,
    Revoked,
    Removed,
    /// A fault fired, which may end the client's process.
    Faulted,
    Restarted,
    Killed,
}

impl GrantEvent {
    pub(crate) fn of_change(change: Change) -> Option<Self> {
        match change {
            Change::EndSession => None,
            Change::ExpireAccessToken => Some(Self::Expired),
            Change::RevokeGrant
            | Change::ForgetClient
            | Change::ExpireClientSecret
            | Change::MoveToSecondAs => Some(Self::Revoked),
        }
    }

    pub(crate) fn of_action(action: &Action) -> Option<Self> {
        match action {
            Action::Server(ServerAction::Change(change)) => Self::of_change(*change),
            Action::Server(
                ServerAction::WaitForExpiry
                | ServerAction::ProvokeRefresh
                | ServerAction::AdvanceClock { .. },
            ) => Some(Self::Expired),
            Action::Restart => Some(Self::Restarted),
            Action::DamageStore(Some(Damage::Unwritable)) | Action::RepairStore => None,
            Action::Run(Task::Logout | Task::Disconnect, _)
            | Action::DamageStore(_)
            | Action::EditUrl => Some(Self::Removed),
            Action::Run(
                Task::Login(_)
                | Task::Call(_)
                | Task::Status { .. }
                | Task::Capabilities
                | Task::Setup { .. },
                _,
            )
            | Action::Wait { .. }
            | Action::HoldPort
            | Action::ReleasePort
            | Action::EditConfig { .. } => None,
        }
    }

    /// The worst that the journal could show of a step in which the fault fires.
    fn of_fault(fault: &Fault) -> Vec<Self> {
        let on = &fault.on.pattern;
        let spoils_reply = fault.drop == Some(Moment::After)
            || fault.stream.is_some()
            || fault.patch.as_ref().is_some_and(|it| it.truncate.is_some());
        let is_on_refresh = on.grant.as_deref() == Some("refresh_token");
        let is_on_call = (on.rpc.is_some() || on.endpoint == Some(Endpoint::Mcp))
            && on.method.as_deref() != Some("GET");
        let is_401 = fault.reply.as_ref().is_some_and(|it| it.status == 401);
        let follows_refresh = fault
            .kill
            .is_some_and(|at| at == Moment::After || !is_on_refresh);
        let events = [
            follows_refresh.then_some(Self::Refreshed),
            fault.change.and_then(Self::of_change),
            (is_on_refresh && spoils_reply).then_some(Self::ReplyLost),
            (is_on_call && is_401).then_some(Self::Refused),
            fault.kill.map(|_| Self::Killed),
        ];
        events.into_iter().flatten().collect()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Grant {
    has_store: bool,
    can_refresh: bool,
    /// With the step that brought it.
    loss: Option<(Loss, Option<usize>)>,
    /// The step in which the client was last given a token that it must store.
    last_issue: Option<usize>,
}

impl Grant {
    pub fn new(has_store: bool) -> Self {
        Self {
            has_store,
            can_refresh: false,
            loss: Some((Loss::NoLogin, None)),
            last_issue: None,
        }
    }

    pub fn loss(&self) -> Option<Loss> {
        self.loss.map(|(loss, _)| loss)
    }

    pub fn take(&mut self, event: GrantEvent, step: Option<usize>) {
        let loss = match event {
            GrantEvent::LoggedIn { can_refresh } => {
                (self.loss, self.can_refresh, self.last_issue) = (None, can_refresh, step);
                None
            }
            GrantEvent::Refreshed => {
                // Within the step of the loss, a sibling may still be acting on it.
                self.loss.take_if(|(_, lost_in)| *lost_in < step);
                self.last_issue = step;
                None
            }
            GrantEvent::ReplyLost => {
                self.last_issue = step;
                Some(Loss::ReplyLost)
            }
            GrantEvent::Expired | GrantEvent::Refused if !self.can_refresh => Some(Loss::Expired),
            GrantEvent::Refused => Some(Loss::Refused),
            GrantEvent::Revoked => Some(Loss::Revoked),
            GrantEvent::Removed => Some(Loss::Removed),
            GrantEvent::Faulted | GrantEvent::Restarted | GrantEvent::Killed if !self.has_store => {
                Some(Loss::NoStore)
            }
            GrantEvent::Killed => (self.last_issue == step).then_some(Loss::Killed),
            GrantEvent::Expired | GrantEvent::Faulted | GrantEvent::Restarted => None,
        };
        if let Some(loss) = loss {
            self.loss = Some((loss, step));
        }
    }
}

/// Whether a step may cost a correct client, which keeps a store, its login.
pub fn step_may_cost_login(action: &Action, can_refresh: bool) -> bool {
    is_lost_after(GrantEvent::of_action(action), can_refresh)
}

/// The same for a fault that fires during a call.
pub fn fault_may_cost_login(fault: &Fault, can_refresh: bool) -> bool {
    is_lost_after(GrantEvent::of_fault(fault), can_refresh)
}

fn is_lost_after(events: impl IntoIterator<Item = GrantEvent>, can_refresh: bool) -> bool {
    let mut grant = Grant::new(true);
    grant.take(GrantEvent::LoggedIn { can_refresh }, Some(0));
    events
        .into_iter()
        .for_each(|event| grant.take(event, Some(1)));
    grant.loss().is_some()
}
