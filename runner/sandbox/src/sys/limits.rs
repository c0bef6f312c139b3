//! The limit on open files. A run of many scenarios at once needs more than a shell often allows.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::sync::OnceLock;

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// macOS refuses more, whatever its hard limit says.
const PORTABLE_LIMIT: u64 = 10_240;

static INHERITED: OnceLock<u64> = OnceLock::new();

pub fn open_file_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Raises the soft limit as far as it may go. Clients still get the one that was inherited.
pub fn raise_open_file_limit() {
    let hard = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    let inherited = inherited_limit();
    if !set_open_file_limit(hard) {
        set_open_file_limit(PORTABLE_LIMIT.min(hard).max(inherited));
    }
}

/// Fails if this process, or the whole system, has no descriptor left, or hardly `spare` of them.
pub fn check_descriptors(spare: u64) -> io::Result<()> {
    // A new descriptor gets the lowest free number, so all those below it are taken.
    let taken = UnixDatagram::unbound()?.as_raw_fd() as u64;
    match taken + spare <= open_file_limit() {
        true => Ok(()),
        false => Err(Errno::MFILE.into()),
    }
}

/// Whether an error says that the machine has run out of processes, descriptors or memory.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    use Errno as E;
    let shortages = [E::AGAIN, E::MFILE, E::NFILE, E::NOMEM, E::NOBUFS];
    Errno::from_io_error(error).is_some_and(|errno| shortages.contains(&errno))
}

pub(super) fn inherited_limit() -> u64 {
    *INHERITED.get_or_init(open_file_limit)
}

pub(super) fn set_open_file_limit(limit: u64) -> bool {
    let limits = Rlimit {
        current: Some(limit),
        ..getrlimit(Resource::Nofile)
    };
    setrlimit(Resource::Nofile, limits).is_ok()
}
