//! What the watch is asked to do, and what it writes down.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// In the sandbox: the events as JSON lines, and the blocks of the copies end to end.
pub(crate) const EVENTS: &str = "output/watch.jsonl";
pub(crate) const COPIES: &str = "output/watch.bin";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Watch {
    pub sandbox: OsString,
    /// Folders whose files are not followed.
    pub passed_over: Vec<OsString>,
    /// Refuses connections to anything but loopback.
    pub offline: bool,
    /// Also tells which files are read back. That slows the client, since it stops at every `open`.
    pub follows_reads: bool,
    /// Stops only the calls that it may have to refuse, so that no signal can fail the others.
    pub only_refuses: bool,
}

/// A path is relative to the sandbox if it is in it.
#[derive(Debug, Hash, Serialize, Deserialize)]
pub(crate) enum Event {
    /// All that follows is of this step.
    Step(Option<usize>),
    Started(Vec<u8>),
    Copied(Copied),
    Touched(OsString, Touch),
    Connected(SocketAddr),
    KeyringRefused,
    /// A process tried the dead address that stands in for the session bus.
    SoughtBus,
    /// The client did something that the watch may have kept from working.
    Hindered,
    /// Something that the client wrote is past a limit, or could not be read.
    Unseen(String),
    Blind(Blindness),
    /// The watch had trouble of its own, so the run proves nothing.
    Failed(String),
    /// The last event of a log that is whole.
    Finished {
        /// True if a signal reached a process while the watch kept one of its calls waiting.
        was_interrupted: bool,
    },
}

/// Why the watch cannot see what one of the client's processes does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Blindness {
    /// It has turned dumps off, or the system lets no process inspect another.
    HiddenProcess,
    /// It is a 32-bit program, whose calls have other numbers.
    ForeignProgram,
}

/// What a client wrote to a file that a scan of the sandbox would miss, or take for private.
#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub struct Copied {
    pub path: OsString,
    /// The one under which others could read it, if they ever could, and else its last.
    pub mode: u32,
    pub is_readable: bool,
    /// It is private, but was not always.
    pub was_readable_before: bool,
    /// It was about to be deleted, emptied or replaced.
    pub is_gone: bool,
    /// Where the copies have the parts that changed since it was last told of.
    pub pieces: Vec<Range<u64>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Touch {
    Read,
    Wrote,
}
