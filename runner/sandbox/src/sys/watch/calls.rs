//! The system calls that are watched.

use libc::c_long;

/// The numbers of the arguments that name a file: a descriptor, and a path from there.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place(pub Option<usize>, pub Option<usize>);

const fn at(first: usize) -> Place {
    Place(Some(first), Some(first + 1))
}

const fn path(index: usize) -> Place {
    Place(None, Some(index))
}

const DESCRIPTOR: Place = Place(Some(0), None);

/// What a call does. A number is that of an argument.
#[derive(Debug, Clone, Copy)]
pub(super) enum Does {
    /// The mode follows the flags.
    Open(Place, usize),
    /// Both are in a struct.
    OpenHow(Place, usize),
    #[cfg(target_arch = "x86_64")]
    Create(Place),
    Remove(Place),
    /// The new length is the second argument.
    Truncate(Place),
    Rename(Place, Place),
    Link(Place, Place),
    SetMode(Place, usize),
    Execute(Place, usize),
    /// The address, which may be null.
    Connect(usize),
    MakeSocket,
    /// May turn dumps off, after which Linux lets no ordinary user inspect the process.
    SetDumpable,
    UseKeyring,
    /// Asks for a listener of its own, if the flags say so. A process can have only one.
    Listen(usize),
}

/// New in Linux 6.6, and the same on every architecture.
const SYS_FCHMODAT2: c_long = 452;
/// Arm has it too, though libc does not name it there.
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};

pub(super) const WATCHED: &[(c_long, Does)] = &[
    (libc::SYS_openat, Does::Open(at(0), 2)),
    (libc::SYS_openat2, Does::OpenHow(at(0), 2)),
    (libc::SYS_unlinkat, Does::Remove(at(0))),
    (libc::SYS_truncate, Does::Truncate(path(0))),
    (libc::SYS_ftruncate, Does::Truncate(DESCRIPTOR)),
    (SYS_RENAMEAT, Does::Rename(at(0), at(2))),
    (libc::SYS_renameat2, Does::Rename(at(0), at(2))),
    (libc::SYS_linkat, Does::Link(at(0), at(2))),
    (libc::SYS_fchmod, Does::SetMode(DESCRIPTOR, 1)),
    (libc::SYS_fchmodat, Does::SetMode(at(0), 2)),
    (SYS_FCHMODAT2, Does::SetMode(at(0), 2)),
    (libc::SYS_execve, Does::Execute(path(0), 1)),
    (libc::SYS_execveat, Does::Execute(at(0), 2)),
    (libc::SYS_connect, Does::Connect(1)),
    (libc::SYS_sendto, Does::Connect(4)),
    (libc::SYS_socket, Does::MakeSocket),
    (libc::SYS_prctl, Does::SetDumpable),
    (libc::SYS_add_key, Does::UseKeyring),
    (libc::SYS_request_key, Does::UseKeyring),
    (libc::SYS_keyctl, Does::UseKeyring),
    (libc::SYS_seccomp, Does::Listen(1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Does::Open(path(0), 1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Does::Create(path(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Does::Remove(path(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Does::Rename(path(0), path(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Does::Link(path(0), path(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Does::SetMode(path(0), 1)),
];
