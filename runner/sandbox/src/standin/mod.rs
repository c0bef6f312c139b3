//! Stand-ins for programs that a client runs, such as the browser.
//!
//! Each is a link to the `scenario` binary. Started under that name, the binary tells a server in
//! the engine how it was called, and does what that says. A file beside the link locates the server,
//! so a stand-in works even for a client that scrubs its children's environment.

mod absent;
mod message;
mod program;
mod server;

pub use absent::path_without_openers;
pub use message::Response;
pub use program::act_if_standing_in;
pub use server::StandIns;
