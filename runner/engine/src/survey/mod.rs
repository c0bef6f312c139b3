//! Learns a client's habits before its scenarios are planned, by trying it on healthy stages.
//!
//! Each [`question`] is asked at most once a run, and only if it bears on a selected scenario.

pub mod answers;
pub mod evidence;
pub mod question;
pub mod surveyor;
mod trials;
