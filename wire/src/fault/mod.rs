//! Things that go wrong on cue.

mod armed;
mod build;
mod check;
mod describe;
mod matching;
mod pattern;
mod rewrite;
mod rule;
mod template;

pub(crate) use armed::Armed;
pub use armed::{Faults, Holds};
pub use check::PLAIN_GRANTS;
pub(crate) use matching::spelled;
pub use pattern::{Pattern, Wanted};
pub use rule::{Change, Fault, FaultId, Hold, Moment, Patch, ScriptedReply, Stream, Trigger};
pub(crate) use template::Template;
