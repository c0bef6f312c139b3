//! The one model of a login.
//!
//! [`Logins`] takes the facts of a history in order, and keeps a state for each account: where a
//! correct client would stand. A move that no correct client makes from that state is a departure,
//! and the cause of a failure is the first departure since the account last stood well.

mod authorizations;
mod claims;
mod conduct;
mod counts;
mod forecast;
mod grant;
mod logins;
mod omissions;
mod refreshes;
mod store;
mod track;

pub use conduct::{Conduct, SeenLogin, SeenStep};
pub use forecast::{fault_may_cost_login, step_may_cost_login};
pub use grant::Loss;
pub use logins::Logins;
