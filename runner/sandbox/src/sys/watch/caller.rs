//! Reads the arguments of a stopped call out of the process that made it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::calls::Place;
use super::paths;

const PAGE: u64 = 4096;
/// Linux's own limits: a call with a longer text, more arguments or more links to follow fails.
const MAX_TEXT: usize = 128 << 10;
const MAX_ARGUMENT_BYTES: usize = 6 << 20;
const MAX_LINKS: usize = 40;

/// The memory of each process that has turned dumps off, by its id. Linux asks who may read a
/// process only when its memory is opened, so this was opened just before.
#[derive(Default)]
pub(super) struct KeptMemories(HashMap<u32, Arc<File>>);

impl KeptMemories {
    pub fn keep(&mut self, caller: &Caller) -> io::Result<()> {
        self.0
            .retain(|process, _| Path::new(&format!("/proc/{process}")).exists());
        if let Some(memory) = &caller.memory {
            self.0.insert(caller.process()?, memory.clone());
        }
        Ok(())
    }
}

/// A thread that is stopped in a call. It may die at any moment.
pub(super) struct Caller {
    pub args: [u64; 6],
    /// True if Linux lets nobody inspect it. What cannot be read then gives `PermissionDenied`.
    pub is_hidden: bool,
    folder: PathBuf,
    memory: Option<Arc<File>>,
}

impl Caller {
    pub fn of(thread: u32, args: [u64; 6], kept: &KeptMemories) -> io::Result<Self> {
        let mut caller = Self {
            args,
            is_hidden: false,
            folder: format!("/proc/{thread}").into(),
            memory: None,
        };
        match File::open(caller.folder.join("mem")) {
            Ok(memory) => caller.memory = Some(memory.into()),
            // Where `/proc` is mounted with `hidepid`, such a process has no folder there.
            Err(error) if matches!(error.kind(), PermissionDenied | NotFound) => {
                caller.is_hidden = true;
                caller.memory = (caller.process().ok()).and_then(|id| kept.0.get(&id).cloned());
            }
            Err(error) => return Err(error),
        }
        Ok(caller)
    }

    /// A path by which the watch gets to what the caller names. It lasts only as long as the call.
    pub fn route(&self, place: Place) -> io::Result<PathBuf> {
        let (base, given) = self.named(place)?;
        Ok(match given.as_os_str().is_empty() {
            true => base,
            false => self.as_its_own(base.join(given)),
        })
    }

    /// The whole path of what the caller names, with the links in its folders resolved.
    pub fn path(&self, place: Place) -> io::Result<PathBuf> {
        let (base, given) = self.named(place)?;
        if given.as_os_str().is_empty() {
            return fs::read_link(&base).or_else(|error| match error.kind() {
                io::ErrorKind::InvalidFilename => {
                    paths::real_folder(&base).map_err(|_| io::Error::other(error))
                }
                _ => Err(error),
            });
        }
        self.resolve(&base, &given)
    }

    /// Like [`path`](Self::path), and where that is a link, the file that it leads to or would make.
    pub fn target(&self, place: Place) -> io::Result<PathBuf> {
        let mut path = self.path(place)?;
        for _ in 0..MAX_LINKS {
            let Ok(next) = paths::reach(&path, Path::read_link) else {
                break;
            };
            path.pop();
            path = self.resolve(&path, &next)?;
        }
        Ok(path)
    }

    /// The folder or descriptor that a place starts from, and the path from there.
    fn named(&self, Place(descriptor, text): Place) -> io::Result<(PathBuf, PathBuf)> {
        let text = text.map(|index| self.text(self.args[index])).transpose()?;
        let base = match descriptor.map(|index| self.args[index] as i32) {
            None | Some(libc::AT_FDCWD) => self.folder.join("cwd"),
            Some(fd) => self.folder.join(format!("fd/{fd}")),
        };
        Ok((base, OsString::from_vec(text.unwrap_or_default()).into()))
    }

    fn resolve(&self, base: &Path, given: &Path) -> io::Result<PathBuf> {
        let real = |folder| paths::real_folder(&self.as_its_own(base.join(folder)));
        match given.parent().zip(given.file_name()) {
            Some((folder, name)) => Ok(real(folder)?.join(name)),
            None => real(given),
        }
    }

    /// Respells a path that means something else to each process.
    fn as_its_own(&self, path: PathBuf) -> PathBuf {
        let own = [
            ("/proc/self", ""),
            ("/proc/thread-self", ""),
            ("/dev/fd", "fd"),
        ];
        let respelled = own.iter().find_map(|(prefix, inside)| {
            let rest = path.strip_prefix(prefix).ok()?;
            Some(self.folder.join(inside).join(rest))
        });
        respelled.unwrap_or(path)
    }

    /// A list of arguments, as `/proc/PID/cmdline` would have them.
    pub fn arguments(&self, mut list: u64) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        while line.len() <= MAX_ARGUMENT_BYTES {
            match self.word(list)? {
                0 => break,
                address => line.extend(self.text(address)?.into_iter().chain([0])),
            }
            list = list.wrapping_add(8);
        }
        Ok(line)
    }

    /// Whether an address is that of the Unix socket at `path`.
    pub fn is_socket(&self, at: u64, path: &str) -> bool {
        let family = self.bytes(at).map(u16::from_ne_bytes);
        family.is_ok_and(|family| i32::from(family) == libc::AF_UNIX)
            && (self.text(at.wrapping_add(2))).is_ok_and(|name| name.starts_with(path.as_bytes()))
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
        self.status("Umask:", 8)
    }

    fn process(&self) -> io::Result<u32> {
        self.status("Tgid:", 10)
    }

    fn status(&self, key: &str, radix: u32) -> io::Result<u32> {
        let status = fs::read(self.folder.join("status"))?;
        let status = String::from_utf8_lossy(&status);
        let value = status.lines().find_map(|line| line.strip_prefix(key));
        u32::from_str_radix(value.unwrap_or_default().trim(), radix).map_err(io::Error::other)
    }

    pub fn word(&self, at: u64) -> io::Result<u64> {
        self.bytes(at).map(u64::from_ne_bytes)
    }

    fn bytes<const N: usize>(&self, at: u64) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read(&mut bytes, at).map(|()| bytes)
    }

    /// Reads a page at a time, since the next may not be there.
    fn text(&self, mut at: u64) -> io::Result<Vec<u8>> {
        let (mut text, mut page) = (Vec::new(), [0; PAGE as usize]);
        while text.len() < MAX_TEXT {
            let rest = &mut page[..(PAGE - at % PAGE) as usize];
            self.read(rest, at)?;
            let end = memchr::memchr(0, rest);
            text.extend_from_slice(&rest[..end.unwrap_or(rest.len())]);
            if end.is_some() {
                break;
            }
            at = at.wrapping_add(rest.len() as u64);
        }
        Ok(text)
    }

    fn read(&self, into: &mut [u8], at: u64) -> io::Result<()> {
        let memory = (self.memory.as_ref()).ok_or(PermissionDenied)?;
        memory
            .read_exact_at(into, at)
            .map_err(|error| match error.kind() {
                // Memory that was kept is empty once the process has become another program.
                io::ErrorKind::UnexpectedEof => PermissionDenied.into(),
                _ => error,
            })
    }
}
