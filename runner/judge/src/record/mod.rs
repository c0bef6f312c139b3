//! The raw facts of one run, as a plain value. Nothing here is a verdict, and little is redacted.

mod lack;
mod process;
mod run;
mod step;

pub use lack::Lack;
pub use process::{CommandRecord, Exit, ExposedArgument, Exposure, Output, Stream, Verb};
pub use run::RunRecord;
pub use step::{
    Aim, Answer, ArmedFault, Browsing, CALL_TEXT, Config, ConfigChange, Ending, Page, Planned,
    Proof, StepRecord, Stop,
};

pub use crate::disk::{SecretFile, Snapshot, shown_path};
