//! The profile format: how to drive one client.

mod command;
mod fixed_url;
mod format;
pub(crate) mod official;
pub(crate) mod placeholders;
mod request;
pub(crate) mod spec;
mod validate;
mod validate_commands;

pub use command::{Answer, Argv, Capture, Command, Commands, Cue, Line, Pattern, StageEvent};
pub use fixed_url::FixedUrl;
pub use format::{BrowserKind, Extras, Profile, Service};
pub(crate) use request::WebRequest;
