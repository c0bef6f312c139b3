//! From a user's report to a failing test, and on to its fix.

mod debugging;
mod fixing;
mod importing;
mod time;

pub use importing::har_of_outage;
