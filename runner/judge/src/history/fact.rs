//! The facts of a history.

use std::collections::HashSet;

use authstage_scenarios::model::{Action, Damage, ServerAction, Task};
use authstage_wire::{Change, GrantId, SecretId};

use super::account::Account;
use super::request::Request;

#[derive(Debug, Clone)]
pub enum Fact {
    Began(StepStart),
    Sent(Box<Request>),
    Happened(Happening, Whom),
    Ended(StepEnd),
}

/// What the user asked of the client in a step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    Login,
    Call,
    /// Another task, or a step that does not run the client.
    Other,
    /// The step was inferred from traffic, so nobody knows what was asked or how it ended.
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Default)]
pub struct StepStart {
    pub position: usize,
    pub purpose: Purpose,
    /// Whose task it is. Empty for a step that does not run the client.
    pub accounts: Vec<Account>,
    /// How many calls each account makes at once.
    pub callers: usize,
    /// True if the user does something odd in the browser, such as leaving the login.
    pub user_interferes: bool,
}

#[derive(Debug, Clone, Default)]
pub struct StepEnd {
    /// True if the task fell short of its goal. The scenario may well want it to.
    pub failed: bool,
    /// True if the runner ended a client that was still waiting or working.
    pub was_cut_off: bool,
    pub has_exited: bool,
    pub opened_browser: bool,
    pub store: StoreLook,
    pub claims: Vec<Claim>,
}

/// The tokens that were in the client's store after a step.
#[derive(Debug, Clone, Default)]
pub struct StoreLook {
    pub tokens: HashSet<SecretId>,
    /// True if a token that is not among `tokens` is known not to be in the store.
    pub is_whole: bool,
}

impl StoreLook {
    /// None if it could not be seen.
    pub fn has(&self, token: SecretId) -> Option<bool> {
        let is_there = self.tokens.contains(&token);
        (is_there || self.is_whole).then_some(is_there)
    }
}

/// A way in which the client told its user of a success.
#[derive(Debug, Clone)]
pub enum Claim {
    /// The page that answered a callback. `was_denied` is true if that callback had an error.
    Page { text: String, was_denied: bool },
    /// The `login` command exited with 0.
    ExitCode,
    /// `status` said that the client is connected.
    Status,
}

/// Something that the stage or the user does to a login.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Happening {
    /// The access token stopped working.
    Expired,
    /// The server ended the grant or the registration.
    Revoked,
    /// The user logged out, or spoilt the store.
    Removed,
    /// Time, or a command of the user's, may have ended the login.
    Doubted,
    Restarted,
    Killed,
    /// The store can be read, and not written.
    StoreLocked,
    /// The store keeps what it has, but can be neither read nor written.
    StoreShut,
    StoreUnlocked,
}

/// The logins that a [`Happening`] touches.
#[derive(Debug, Clone)]
pub enum Whom {
    Everyone,
    Accounts(Vec<Account>),
    Grants(Vec<GrantId>),
}

impl Happening {
    pub fn of_change(change: Change) -> Option<Self> {
        match change {
            Change::EndSession => None,
            Change::ExpireAccessToken => Some(Self::Expired),
            Change::RevokeGrant
            | Change::ForgetClient
            | Change::ExpireClientSecret
            | Change::MoveToSecondAs => Some(Self::Revoked),
        }
    }

    pub fn of_action(action: &Action) -> Option<Self> {
        match action {
            Action::Server(ServerAction::Change(change)) => Self::of_change(*change),
            Action::Server(
                ServerAction::WaitForExpiry
                | ServerAction::ProvokeRefresh
                | ServerAction::Sleep { .. }
                | ServerAction::AdvanceClock { .. },
            ) => Some(Self::Expired),
            Action::Command(..) => Some(Self::Doubted),
            Action::Restart => Some(Self::Restarted),
            Action::DamageStore(Some(Damage::Unwritable)) => Some(Self::StoreLocked),
            Action::DamageStore(Some(Damage::Locked | Damage::Gone)) => Some(Self::StoreShut),
            Action::RepairStore => Some(Self::StoreUnlocked),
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
}
