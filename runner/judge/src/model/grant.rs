//! Where a correct client stands with one grant: whether it could still call without its user.
//!
//! Wherever a correct client might have lost its login, the state says that it may have.

use authstage_wire::RequestId;

use crate::history::Happening;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Login {
    None,
    Good,
    /// The access token is dead. `after` is the request that told the client so, if one has.
    MustRefresh {
        after: Option<RequestId>,
    },
    /// A correct client may go on, or may need its user.
    MaybeLost(Loss),
    /// No client can go on without its user.
    Ended(Loss),
}

/// Why a correct client may need a new login.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Loss {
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
    #[strum(serialize = "the resource refused a token, and a refresh could not have helped")]
    Refused,
    #[strum(serialize = "a refresh was refused for good")]
    RefreshRefused,
    #[strum(serialize = "the client has no store that would outlast the trouble")]
    NoStore,
    #[strum(serialize = "time or the user's own command may have ended the login")]
    Doubted,
}

/// Something that moves a grant from one state to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    LoggedIn {
        can_refresh: bool,
    },
    Refreshed,
    /// The resource said that the access token is dead.
    Challenged(RequestId),
    /// A request ended in a way that may cost a correct client its login.
    Lost(Loss),
    /// A fault fired, which may end the client's process.
    Faulted,
    Happened(Happening),
}

#[derive(Debug, Clone)]
pub struct Grant {
    pub login: Login,
    has_store: bool,
    can_refresh: bool,
    /// The step in which the login was last lost.
    lost_in: Option<usize>,
    /// The step in which the client was last given a token that it must store.
    last_issue: Option<usize>,
}

impl Grant {
    pub fn new(has_store: bool) -> Self {
        Self {
            login: Login::None,
            has_store,
            can_refresh: false,
            lost_in: None,
            last_issue: None,
        }
    }

    pub fn loss(&self) -> Option<Loss> {
        match self.login {
            Login::None => Some(Loss::NoLogin),
            Login::Good | Login::MustRefresh { .. } => None,
            Login::MaybeLost(loss) | Login::Ended(loss) => Some(loss),
        }
    }

    /// Whether every client needs a new login.
    pub fn is_over(&self) -> bool {
        matches!(self.login, Login::None | Login::Ended(_))
    }

    pub fn make(&mut self, next: Move, step: Option<usize>) {
        match next {
            Move::LoggedIn { can_refresh } => {
                (self.login, self.can_refresh, self.last_issue) = (Login::Good, can_refresh, step);
            }
            Move::Refreshed => {
                // Within the step of a loss, a sibling may still be acting on it.
                if self.loss().is_none() || self.lost_in < step {
                    self.login = Login::Good;
                }
                (self.can_refresh, self.last_issue) = (true, step);
            }
            Move::Challenged(request) => self.expire(Some(request), step),
            Move::Happened(Happening::Expired) => self.expire(None, step),
            Move::Lost(Loss::Refused) if !self.can_refresh => self.lose(Loss::Expired, step),
            Move::Lost(loss) => self.lose(loss, step),
            Move::Happened(Happening::Doubted) => self.lose(Loss::Doubted, step),
            Move::Happened(Happening::Revoked) => self.end(Loss::Revoked, step),
            Move::Happened(Happening::Removed) => self.end(Loss::Removed, step),
            Move::Faulted | Move::Happened(Happening::Restarted | Happening::Killed)
                if !self.has_store =>
            {
                self.lose(Loss::NoStore, step);
            }
            Move::Happened(Happening::Killed) if self.last_issue == step => {
                self.lose(Loss::Killed, step);
            }
            Move::Faulted
            | Move::Happened(
                Happening::Restarted
                | Happening::Killed
                | Happening::StoreLocked
                | Happening::StoreShut
                | Happening::StoreUnlocked,
            ) => {}
        }
    }

    fn expire(&mut self, after: Option<RequestId>, step: Option<usize>) {
        if !self.can_refresh {
            self.lose(Loss::Expired, step);
        } else if self.loss().is_none() {
            self.login = Login::MustRefresh { after };
        }
    }

    fn lose(&mut self, loss: Loss, step: Option<usize>) {
        self.lost_in = step;
        if !self.is_over() {
            self.login = Login::MaybeLost(loss);
        }
    }

    fn end(&mut self, loss: Loss, step: Option<usize>) {
        (self.login, self.lost_in) = (Login::Ended(loss), step);
    }
}
