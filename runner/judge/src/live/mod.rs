//! Judging a stage that runs no scenario: `serve`, `exec` and the library.

mod callers;
pub mod recent;
mod refusals;
mod review;
mod steps;

pub use refusals::{callback_of, ended_grant};
pub use review::{Review, WINDOW, counts_loop, judge_whole, whole_run_expect};
pub use steps::{Milestone, StepCounter};
