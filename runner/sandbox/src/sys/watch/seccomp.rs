//! The kernel's interface for a filter with a listener. All the unsafe code of the watch is here.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use libc::{seccomp_notif, seccomp_notif_resp, sock_filter, sock_fprog};

pub(super) struct Listener(OwnedFd);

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
    /// Waits for a call. It fails if the caller has died or been interrupted meanwhile.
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

    /// Lets a call go on, or fails it. A caller that has died needs no answer.
    pub fn answer(&self, id: u64, errno: Option<i32>) {
        let flags = if errno.is_some() {
            0
        } else {
            libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32
        };
        let mut answer = seccomp_notif_resp {
            id,
            val: 0,
            error: -errno.unwrap_or(0),
            flags,
        };
        // SAFETY: this request reads a `seccomp_notif_resp`.
        unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &raw mut answer,
            )
        };
    }
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
