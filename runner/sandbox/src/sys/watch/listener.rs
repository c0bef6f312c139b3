//! Answers the calls that the filter stops.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, OnceLock, mpsc};

use parking_lot::Mutex;

use super::calls::{Caller, Does, WATCHED};
use super::event::{Event, Watch};
use super::filter::{self, ARCHITECTURE};
use super::seccomp::{self, Listener};
use super::written::Written;

/// The first that can let a stopped call go on.
const OLDEST_LINUX: [u32; 2] = [5, 5];
/// How many bytes of distinct command lines and addresses are told.
const MAX_TOLD_BYTES: usize = 16 << 20;

pub(crate) struct Watcher(Arc<Mutex<State>>);

struct State {
    written: Written,
    offline: bool,
    /// The hashes of the events that are told only once.
    told: (RandomState, HashSet<u64>, usize),
}

/// Why there can be no watch here, if there cannot.
pub fn probe() -> Result<(), String> {
    static OUTCOME: OnceLock<Result<(), String>> = OnceLock::new();
    let try_it = || {
        let release = std::fs::read_to_string("/proc/sys/kernel/osrelease")
            .map_err(|_| "this system has no /proc")?;
        let version = Vec::from_iter(
            release
                .split(['.', '-'])
                .take(2)
                .flat_map(str::parse::<u32>),
        );
        if ARCHITECTURE.is_none() || version[..] < OLDEST_LINUX[..] {
            return Err("it needs Linux 5.5 on x86-64 or 64-bit Arm".into());
        }
        // The filter ends with its thread, which makes none of the calls.
        let installed = std::thread::spawn(|| install(false).map(drop)).join();
        let installed = installed.unwrap_or_else(|_| Err(io::ErrorKind::Other.into()));
        installed.map_err(|why| format!("a seccomp listener was refused: {why}"))
    };
    OUTCOME.get_or_init(try_it).clone()
}

fn install(follows_reads: bool) -> io::Result<Listener> {
    let program = filter::program(follows_reads);
    // With this flag, from Linux 5.19, a signal does not interrupt a call that is being looked at.
    let install = || {
        seccomp::install(&program, libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
            .or_else(|_| seccomp::install(&program, 0))
    };
    // Only root may have a filter and still gain privileges.
    install().or_else(|_| {
        rustix::thread::set_no_new_privs(true)?;
        install()
    })
}

impl Watcher {
    /// Watches all that this thread starts from now on.
    pub fn start(watch: Watch) -> io::Result<Self> {
        let state = State {
            written: Written::new(&watch)?,
            offline: watch.offline,
            told: Default::default(),
        };
        let (state, (sender, receiver)) = (Arc::new(Mutex::new(state)), mpsc::channel());
        let shared = state.clone();
        // It is started first, so that it is not under the filter itself.
        std::thread::spawn(move || receiver.recv().map(|listener| listen(&listener, &shared)));
        let _ = sender.send(install(watch.follows_reads)?);
        Ok(Self(state))
    }

    pub fn end_step(&self, next: Option<usize>) {
        self.0.lock().written.end_step(next);
    }
}

fn listen(listener: &Listener, state: &Mutex<State>) {
    loop {
        let Ok(call) = listener.receive() else {
            continue;
        };
        // One of the supervisor's own threads may be holding the state.
        let is_own = Path::new(&format!("/proc/self/task/{}", call.pid)).exists();
        let watched = WATCHED
            .iter()
            .find(|(number, _)| *number == i64::from(call.data.nr) && !is_own);
        let errno =
            watched.and_then(|(_, does)| state.lock().take(*does, call.pid, call.data.args));
        listener.answer(call.id, errno);
    }
}

impl State {
    /// The error to fail the call with, if it is refused.
    fn take(&mut self, does: Does, thread: u32, args: [u64; 6]) -> Option<i32> {
        if let Does::UseKeyring = does {
            self.tell_once(Event::KeyringRefused);
            return Some(libc::ENOSYS);
        }
        match Caller::of(thread, args) {
            // A call that cannot be read has a bad argument, or a caller that has died.
            Ok(caller) => self.look(does, &caller).ok().flatten(),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                self.written
                    .miss("the files and connections of a process that hides its memory");
                self.offline
                    .then_some(does)
                    .filter(|it| matches!(it, Does::Connect(_)))
                    .map(|_| libc::EACCES)
            }
            Err(_) => None,
        }
    }

    fn look(&mut self, does: Does, caller: &Caller) -> io::Result<Option<i32>> {
        let (args, written) = (caller.args, &mut self.written);
        let masked = |mode: u64| move || Ok(mode as u32 & !caller.umask()?);
        match does {
            Does::Open(place, flags) => written.open(
                caller.path(place)?,
                args[flags] as i32,
                masked(args[flags + 1]),
            )?,
            Does::OpenHow(place, how) => {
                let (flags, mode) = (
                    caller.word(args[how])?,
                    caller.word(args[how].wrapping_add(8))?,
                );
                written.open(caller.path(place)?, flags as i32, masked(mode))?;
            }
            #[cfg(target_arch = "x86_64")]
            Does::Create(place) => {
                let flags = libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC;
                written.open(caller.path(place)?, flags, masked(args[1]))?;
            }
            Does::Remove(place) => written.remove(&caller.path(place)?),
            Does::Truncate(place) => written.truncate(&caller.path(place)?),
            Does::Rename(from, to) => written.rename(&caller.path(from)?, caller.path(to)?),
            Does::SetMode(place, mode) => written.set_mode(&caller.path(place)?, args[mode] as u32),
            Does::Execute(place, list) => {
                let mode = caller.path(place)?.metadata()?.mode();
                if mode & (libc::S_ISUID | libc::S_ISGID) != 0 {
                    self.tell_once(Event::Hindered);
                }
                self.tell_once(Event::Started(caller.arguments(args[list])?));
            }
            Does::Connect(address) => {
                let address = caller.address(args[address])?;
                if let Some(far) =
                    address.filter(|it| !it.ip().is_loopback() && !it.ip().is_unspecified())
                {
                    self.tell_once(Event::Connected(far));
                    return Ok(self.offline.then_some(libc::ENETUNREACH));
                }
            }
            Does::Listen(_) => self.tell_once(Event::Hindered),
            Does::UseKeyring => {}
        }
        Ok(None)
    }

    fn tell_once(&mut self, event: Event) {
        let (hasher, told, bytes) = &mut self.told;
        let text = serde_json::to_vec(&event).unwrap_or_default();
        if *bytes > MAX_TOLD_BYTES {
            self.written
                .miss("the arguments of some processes, or some connections: there were too many");
        } else if told.insert(hasher.hash_one(&text)) {
            *bytes += text.len();
            self.written.tell(&event);
        }
    }
}
