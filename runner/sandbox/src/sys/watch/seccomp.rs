//! The kernel's interface for a filter with a listener. All the unsafe code of the watch is here.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp, sock_filter, sock_fprog};

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, which libc does not name.
const SYNC_WAKE_UP: libc::c_ulong = 1;

pub(super) struct Listener(OwnedFd);

/// What becomes of a stopped call.
#[derive(Debug, Clone, Copy)]
pub(super) enum Decision {
    GoOn,
    /// The call is not made, and fails with this error number.
    Fail(i32),
    /// The call is not made, and returns this value.
    Return(i32),
}

/// Puts this thread, and all that it starts from now on, under a filter.
pub(super) fn install(program: &[sock_filter], flags: libc::c_ulong) -> io::Result<Listener> {
    let program = sock_fprog {
        len: program.len() as u16,
        filter: program.as_ptr().cast_mut(),
    };
    let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: the kernel copies the program, which is alive and as long as it says, and changes nothing in it.
    let fd = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &raw const program,
        )
    };
    // SAFETY: a result that is no error is a new descriptor, which nothing else owns.
    checked(fd as i32).map(|fd| Listener(unsafe { OwnedFd::from_raw_fd(fd) }))
}

impl Listener {
    /// Waits for a call. It fails with `NotFound`, once, for each that a signal has interrupted.
    pub fn receive(&self) -> io::Result<seccomp_notif> {
        // SAFETY: it is all integers, and the kernel demands that they are zero.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills in a `seccomp_notif`.
        let result = unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_RECV,
                &raw mut call,
            )
        };
        checked(result).map(|_| call)
    }

    /// Fails with `NotFound` if a signal has interrupted the call or killed its caller.
    pub fn answer(&self, id: u64, answer: Decision) -> io::Result<()> {
        let (val, error, flags) = match answer {
            Decision::GoOn => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Decision::Fail(errno) => (0, -errno, 0),
            Decision::Return(value) => (value.into(), 0, 0),
        };
        let answer = seccomp_notif_resp {
            id,
            val,
            error,
            flags,
        };
        let (fd, request) = (self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND);
        // SAFETY: this request reads a `seccomp_notif_resp`.
        checked(unsafe { libc::ioctl(fd, request, &raw const answer) }).map(drop)
    }

    /// Whether a call that was received still waits for its answer.
    pub fn is_waiting(&self, id: u64) -> bool {
        let (fd, request) = (self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID);
        // SAFETY: this request reads a `u64`.
        let valid = checked(unsafe { libc::ioctl(fd, request, &raw const id) });
        // The first kernels with a listener know the request by another number, and refuse this one.
        !valid.is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// Gives a caller a copy of a descriptor, and returns its number there. It needs Linux 5.9.
    pub fn hand_over(&self, id: u64, given: &OwnedFd, closes_on_exec: bool) -> io::Result<i32> {
        let addition = seccomp_notif_addfd {
            id,
            flags: 0,
            srcfd: given.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC } else { 0 } as u32,
        };
        let (fd, request) = (self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD);
        // SAFETY: this request reads a `seccomp_notif_addfd`.
        checked(unsafe { libc::ioctl(fd, request, &raw const addition) })
    }

    /// Has a caller hand its core straight to the listener, which shortens the time in which a
    /// signal can interrupt the call. Before Linux 6.6 this does nothing.
    pub fn wake_at_once(&self) {
        let (fd, request) = (self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS);
        // SAFETY: this request takes its flags by value.
        unsafe { libc::ioctl(fd, request, SYNC_WAKE_UP) };
    }
}

/// Makes the socket that a caller has asked for with these arguments.
pub(super) fn socket(family: i32, kind: i32, protocol: i32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes only integers.
    let fd = checked(unsafe { libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol) })?;
    // SAFETY: a result that is no error is a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// Lets a socket use no device but loopback. An ordinary user cannot undo that.
pub(super) fn tie_to_loopback(socket: &OwnedFd) -> io::Result<()> {
    let (fd, device) = (socket.as_raw_fd(), b"lo");
    let (name, length) = (device.as_ptr().cast(), device.len() as libc::socklen_t);
    // SAFETY: the kernel reads the name, which is as long as it is said to be.
    checked(unsafe { libc::setsockopt(fd, libc::SOL_SOCKET, libc::SO_BINDTODEVICE, name, length) })
        .map(drop)
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
