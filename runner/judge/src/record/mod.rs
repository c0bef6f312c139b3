//! The raw facts of one run, as a plain value. Nothing here is a verdict, and little is redacted.

mod page;
mod process;
mod run;
mod skip_reason;
mod step;
mod verb;
mod watch;

pub use authstage_sandbox::{Exit, Stream};
pub use page::Page;
pub use process::{CommandRecord, ExposedArgument, Exposure, Output};
pub use run::RunRecord;
pub use skip_reason::SkipReason;
pub use step::{
    Aim, ArmedFault, Browsing, CALL_TEXT, Config, ConfigChange, Ending, ModelUse, Planned, Proof,
    ServiceTrouble, StepRecord, Stop, TaskOutput,
};
pub use verb::Verb;

pub use watch::{Unwatched, Watched, WrittenFile};

pub use crate::disk::{Holder, SecretFile, Snapshot, shown_path};
