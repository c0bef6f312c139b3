//! Everything that depends on the operating system. A port to another one starts and ends here.

mod activity;
mod clock;
pub mod files;
mod limits;
mod link;
mod privilege;
mod process;
mod protocol;
mod sockets;
mod streams;
mod supervisor;
mod tasks;
pub mod tree;
pub mod watch;

pub use activity::Activity;
pub use clock::ClientClock;
pub(crate) use limits::is_shortage;
pub use limits::{check_descriptors, open_file_limit, raise_open_file_limit};
pub(crate) use link::Link;
pub use link::SUPERVISE;
pub use privilege::{can_bind_modes, is_root};
pub(crate) use process::exec;
pub use process::{on_quit, on_termination};
pub use protocol::{Exit, Program};
pub(crate) use protocol::{GRACE, Order, OrderError, Ticket};
pub use sockets::listeners;
pub(crate) use sockets::owner_of;
pub use streams::Stream;
pub(crate) use streams::{Input, Output, Streams, TERMINAL_COLUMNS, TERMINAL_ROWS};
pub use supervisor::supervise;
pub use tasks::task_room;
