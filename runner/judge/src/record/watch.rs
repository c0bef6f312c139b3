//! What the watch saw of the client's system calls.

use std::net::SocketAddr;
use std::path::PathBuf;

use crate::disk::SecretFile;

#[derive(Debug, Clone, Default)]
pub struct Watched {
    /// Why there was no watch, where one is usual.
    pub absent: Option<String>,
    /// What a watch that was there could not see, through no fault of the client's.
    pub unwatched: Vec<Unwatched>,
    pub files: Vec<WrittenFile>,
    /// The same for the store, where no secret can be read in it.
    pub sealed: Vec<WrittenFile>,
    /// To anything but loopback.
    pub connections: Vec<SocketAddr>,
    /// True if connections beyond loopback were refused.
    pub offline: bool,
    pub keyring_refused: bool,
    /// The client did something that a watch can keep from working.
    pub was_hindered: bool,
    /// True if a signal interrupted a call that the watch kept waiting, which may have failed it.
    pub was_interrupted: bool,
    /// The files that it had written and opened again to read, each with the step. Only the survey asks.
    pub read_back: Vec<(PathBuf, Option<usize>)>,
    pub wrote: Vec<(PathBuf, Option<usize>)>,
}

/// A part of the client's conduct that the watch could not see.
#[derive(Debug, Clone, Copy)]
pub struct Unwatched {
    pub what: &'static str,
    pub why: &'static str,
}

/// A file that held a secret outside the sandbox, or that others could read for a time.
#[derive(Debug, Clone)]
pub struct WrittenFile {
    pub file: SecretFile,
    pub step: Option<usize>,
    /// It was deleted, emptied or replaced.
    pub is_gone: bool,
    /// It was private by then. Its mode is the one that it had before.
    pub was_readable_before: bool,
}
