//! What the watch saw of the client's system calls.

use std::net::SocketAddr;
use std::path::PathBuf;

use crate::disk::SecretFile;

#[derive(Debug, Clone, Default)]
pub struct Watched {
    /// Why there was no watch, where one is usual.
    pub absent: Option<String>,
    pub files: Vec<WrittenFile>,
    /// The same for the store, where no secret can be read in it.
    pub sealed: Vec<WrittenFile>,
    /// To anything but loopback.
    pub connections: Vec<SocketAddr>,
    /// Those were refused.
    pub offline: bool,
    pub keyring_refused: bool,
    /// The client did something that a watch can keep from working.
    pub was_hindered: bool,
    /// The files that it had written and opened again to read, each with the step. Only the survey asks.
    pub read_back: Vec<(PathBuf, Option<usize>)>,
    pub wrote: Vec<(PathBuf, Option<usize>)>,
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
