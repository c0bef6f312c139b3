//! What the watch saw of the client's system calls.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::disk::SecretFile;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Watched {
    /// Why there was no watch, where one is usual.
    pub absent: Option<String>,
    /// What a watch that was there could not see, through no fault of the client's.
    pub unwatched: Vec<Unwatched>,
    pub files: Vec<WrittenFile>,
    /// The files of an encrypted store that were outside the sandbox, or that others could read.
    pub sealed: Vec<WrittenFile>,
    /// The addresses beyond loopback that the client tried to reach.
    pub connections: Vec<SocketAddr>,
    /// True if connections beyond loopback were refused.
    pub offline: bool,
    pub keyring_refused: bool,
    /// True if the client tried the session bus of a sandbox that has none.
    #[serde(default)]
    pub sought_bus: bool,
    /// The client did something that a watch can keep from working.
    pub was_hindered: bool,
    /// True if a signal interrupted a call that the watch kept waiting, which may have failed it.
    pub was_interrupted: bool,
    /// The files that the client wrote and later read, each with the step. Only the survey records them.
    pub read_back: Vec<(PathBuf, Option<usize>)>,
    pub wrote: Vec<(PathBuf, Option<usize>)>,
}

/// A part of the client's conduct that the watch could not see.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Unwatched {
    /// A process that may not be inspected. `offline` is true if the watch refused connections.
    HiddenProcess { offline: bool },
    /// A 32-bit program.
    ForeignProgram,
    /// All but what the watch refuses, in a run that was made again without the rest of the watch.
    BetweenLooks,
}

impl Unwatched {
    /// What was not seen.
    pub fn what(self) -> &'static str {
        match self {
            Self::HiddenProcess { .. } => {
                "some of the files, arguments and connections of one process"
            }
            Self::ForeignProgram => "the files, arguments and connections of one program",
            Self::BetweenLooks => {
                "what the client did during each step (files outside the sandbox, files and processes that are soon gone, connections)"
            }
        }
    }

    /// Why it was not seen.
    pub fn why(self) -> &'static str {
        match self {
            Self::HiddenProcess { offline: true } => {
                "the system lets no ordinary user inspect it; the sockets that it made while so hidden were kept to loopback, but not any that it inherited"
            }
            Self::HiddenProcess { offline: false } => "the system lets no ordinary user inspect it",
            Self::ForeignProgram => {
                "it is a 32-bit program, whose calls the watch neither sees nor refuses"
            }
            Self::BetweenLooks => {
                "watching its system calls disturbed it, so it was run again without that"
            }
        }
    }
}

/// A file that held a secret outside the sandbox, or that others could read for a time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WrittenFile {
    pub file: SecretFile,
    pub step: Option<usize>,
    /// It was deleted, emptied or replaced.
    pub is_gone: bool,
    /// It was private by then. Its mode is the one that it had before.
    pub was_readable_before: bool,
}
