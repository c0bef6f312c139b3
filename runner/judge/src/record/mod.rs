//! The raw facts of one run, as a plain value. Nothing here is a verdict, and little is redacted.

mod lack;
mod page;
mod process;
mod run;
mod step;
mod watch;

pub use authstage_sandbox::{Exit, Stream};
pub use lack::Lack;
pub use page::Page;
pub use process::{CommandRecord, ExposedArgument, Exposure, Output, Verb};
pub use run::RunRecord;
pub use step::{
    Aim, Answer, ArmedFault, Browsing, CALL_TEXT, Config, ConfigChange, Ending, Planned, Proof,
    ServiceTrouble, StepRecord, Stop,
};

pub use watch::{Unwatched, Watched, WrittenFile};

pub use crate::disk::{SecretFile, Snapshot, shown_path};
