//! The system calls that are watched, and how to read their arguments out of the caller.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use libc::c_long;

const PAGE: u64 = 4096;
const MAX_TEXT: usize = 128 << 10;
const MAX_ARGUMENTS: u64 = 4096;

/// The numbers of the arguments that name a file: a descriptor, and a path from there.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place(Option<usize>, Option<usize>);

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
    Truncate(Place),
    Rename(Place, Place),
    SetMode(Place, usize),
    Execute(Place, usize),
    /// The address, which may be null.
    Connect(usize),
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
    (libc::SYS_fchmod, Does::SetMode(DESCRIPTOR, 1)),
    (libc::SYS_fchmodat, Does::SetMode(at(0), 2)),
    (SYS_FCHMODAT2, Does::SetMode(at(0), 2)),
    (libc::SYS_execve, Does::Execute(path(0), 1)),
    (libc::SYS_execveat, Does::Execute(at(0), 2)),
    (libc::SYS_connect, Does::Connect(1)),
    (libc::SYS_sendto, Does::Connect(4)),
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
    (libc::SYS_chmod, Does::SetMode(path(0), 1)),
];

/// A thread that is stopped in a call. It may die at any moment.
pub(super) struct Caller {
    pub args: [u64; 6],
    folder: PathBuf,
    memory: File,
}

impl Caller {
    pub fn of(thread: u32, args: [u64; 6]) -> io::Result<Self> {
        let folder = PathBuf::from(format!("/proc/{thread}"));
        Ok(Self {
            args,
            memory: File::open(folder.join("mem"))?,
            folder,
        })
    }

    /// With the links in its folders resolved.
    pub fn path(&self, Place(descriptor, text): Place) -> io::Result<PathBuf> {
        let text = text.map(|index| self.text(self.args[index])).transpose()?;
        let given = PathBuf::from(OsString::from_vec(text.unwrap_or_default()));
        let base = match descriptor.map(|index| self.args[index] as i32) {
            _ if given.is_absolute() => PathBuf::new(),
            None | Some(libc::AT_FDCWD) => fs::read_link(self.folder.join("cwd"))?,
            Some(fd) => fs::read_link(self.folder.join(format!("fd/{fd}")))?,
        };
        let whole = base.join(given);
        let (folder, name) = whole
            .parent()
            .zip(whole.file_name())
            .ok_or(io::ErrorKind::NotFound)?;
        Ok(folder.canonicalize()?.join(name))
    }

    /// As `/proc/PID/cmdline` would have them.
    pub fn arguments(&self, list: u64) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        for index in 0..MAX_ARGUMENTS {
            match self.word(list.wrapping_add(8 * index))? {
                0 => break,
                address => line.extend(self.text(address)?.into_iter().chain([0])),
            }
            if line.len() > 16 * MAX_TEXT {
                break;
            }
        }
        Ok(line)
    }

    /// None for any family but those of the Internet.
    pub fn address(&self, at: u64) -> io::Result<Option<SocketAddr>> {
        let [family_a, family_b, high, low] = self.bytes(at)?;
        let ip = match i32::from(u16::from_ne_bytes([family_a, family_b])) {
            libc::AF_INET => IpAddr::from(self.bytes::<4>(at.wrapping_add(4))?),
            libc::AF_INET6 => IpAddr::from(self.bytes::<16>(at.wrapping_add(8))?),
            _ => return Ok(None),
        };
        Ok(Some(SocketAddr::new(
            ip.to_canonical(),
            u16::from_be_bytes([high, low]),
        )))
    }

    pub fn umask(&self) -> io::Result<u32> {
        let status = fs::read(self.folder.join("status"))?;
        let status = String::from_utf8_lossy(&status);
        let mask = status.lines().find_map(|line| line.strip_prefix("Umask:"));
        Ok(mask
            .and_then(|it| u32::from_str_radix(it.trim(), 8).ok())
            .ok_or(io::ErrorKind::NotFound)?)
    }

    pub fn word(&self, at: u64) -> io::Result<u64> {
        self.bytes(at).map(u64::from_ne_bytes)
    }

    fn bytes<const N: usize>(&self, at: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, at).map(|()| bytes)
    }

    /// A page at a time, since the next may not be there.
    fn text(&self, mut at: u64) -> io::Result<Vec<u8>> {
        let (mut text, mut page) = (Vec::new(), [0; PAGE as usize]);
        while text.len() < MAX_TEXT {
            let rest = &mut page[..(PAGE - at % PAGE) as usize];
            self.memory.read_exact_at(rest, at)?;
            let end = memchr::memchr(0, rest);
            text.extend_from_slice(&rest[..end.unwrap_or(rest.len())]);
            if end.is_some() {
                break;
            }
            at = at.wrapping_add(rest.len() as u64);
        }
        Ok(text)
    }
}
