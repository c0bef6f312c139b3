//! Moves the wall clock of the programs that preload our library.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::environment::Environment;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/clock.so"));
const LIBRARY_NAME: &str = "libauthstage-clock.so";
const SHARED_NAME: &str = "offset";
/// The layout of the shared file is that of `Shared` in preload/clock.rs.
const OFFSET_BYTES: u64 = 8;
const MAX_PID: u64 = 1 << 22;

pub struct ClientClock {
    folder: PathBuf,
    shared: File,
}

impl ClientClock {
    /// Makes `folder`, with the clock's files in it. None on a system where no clock can be moved.
    pub fn create(folder: PathBuf) -> io::Result<Option<Self>> {
        if LIBRARY.is_empty() {
            return Ok(None);
        }
        fs::create_dir(&folder)?;
        fs::write(folder.join(LIBRARY_NAME), LIBRARY)?;
        let shared = File::create_new(folder.join(SHARED_NAME))?;
        shared.set_len(OFFSET_BYTES + MAX_PID)?;
        Ok(Some(Self { folder, shared }))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn offer(&self, environment: &mut Environment) {
        environment.set("AUTHSTAGE_CLOCK", self.folder.join(SHARED_NAME));
        // The loader splits LD_PRELOAD at spaces, but not its path of folders.
        if self.folder.to_string_lossy().contains(' ') {
            environment.prepend("LD_LIBRARY_PATH", &self.folder);
            environment.prepend("LD_PRELOAD", Path::new(LIBRARY_NAME));
        } else {
            environment.prepend("LD_PRELOAD", &self.folder.join(LIBRARY_NAME));
        }
    }

    /// Sets how far the clock is ahead of the real one, for processes that are running too.
    pub fn set_offset(&self, seconds: i64) -> io::Result<()> {
        self.shared.write_all_at(&seconds.to_ne_bytes(), 0)
    }

    /// Takes a running process's mark away if the library is no longer in it: a launcher may read the
    /// time, and then become a static program.
    pub fn recheck(&self, pid: u32) {
        let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        if !maps.is_empty() && !String::from_utf8_lossy(&maps).contains(LIBRARY_NAME) {
            let _ = self
                .shared
                .write_all_at(&[0], OFFSET_BYTES + u64::from(pid));
        }
    }

    /// Whether a process has read the time from this clock. A static program never does.
    pub fn was_read_by(&self, pid: u32) -> bool {
        let mut mark = [0];
        let read = self
            .shared
            .read_exact_at(&mut mark, OFFSET_BYTES + u64::from(pid));
        read.is_ok() && mark != [0]
    }
}
