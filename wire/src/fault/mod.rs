//! Things that go wrong on cue.

mod pattern;
mod rule;

pub use pattern::*;
pub use rule::*;
