//! The folders, the environment and the processes that a client runs in. It knows nothing of OAuth.
//! Internal to Authstage: its API may change at any time.

mod contents;
mod environment;
mod home;
mod json_lines;
mod processes;
mod scan;
mod screen;
mod shell_line;
mod spool;
pub mod standin;
pub mod sys;
mod trust;
mod watched;

pub use environment::{Environment, ProxyHints, bus_address};
pub use home::{Sandbox, is_below, private_folder};
pub use json_lines::JsonLines;
pub use processes::{Arguments, Launch, Process, Processes, Stdin};
pub use scan::{Budget, FoundFile, Scan};
pub use shell_line::shell_line;
pub use spool::{MAX_LINE, Spool};
pub use sys::{Exit, Program, Stream};
pub use trust::Trust;
pub use watched::{FoundCopy, Watched};
