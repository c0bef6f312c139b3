//! Judging a stage that runs no scenario: `serve`, `exec` and the library.

pub mod recent;
mod refusals;
mod review;
mod steps;

pub use refusals::ended_grant;
pub use review::{Review, WINDOW, counts_loop, judge_whole};
pub use steps::{Milestone, StepCounter};
