//! Looks at each stopped call, and decides whether it may go on.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use libc::seccomp_notif;

use super::caller::{Caller, KeptMemories};
use super::calls::{Does, Place};
use super::event::{Blindness, Event, Watch};
use super::paths;
use super::seccomp::{self, Decision, Listener};
use super::written::Written;
use crate::environment::NO_BUS;
use crate::sys::limits::is_shortage;

/// How a 32-bit program's file begins.
const ELF_32: [u8; 5] = *b"\x7fELF\x01";

pub(super) struct Inspector {
    pub written: Written,
    offline: bool,
    memories: KeptMemories,
}

impl Inspector {
    pub fn new(watch: &Watch) -> io::Result<Self> {
        Ok(Self {
            written: Written::new(watch)?,
            offline: watch.offline,
            memories: KeptMemories::default(),
        })
    }

    pub fn decide(&mut self, does: Does, call: &seccomp_notif, listener: &Listener) -> Decision {
        self.written.sweep();
        let caller = Caller::of(call.pid, call.data.args, &self.memories);
        let is_hidden = caller.as_ref().is_ok_and(|caller| caller.is_hidden);
        let looked = match does {
            Does::UseKeyring => {
                self.tell(Event::KeyringRefused);
                Ok(Decision::Fail(libc::ENOSYS))
            }
            Does::MakeSocket if is_hidden => Ok(self.confine_socket(call, listener)),
            _ => caller.and_then(|caller| self.look(does, &caller)),
        };
        looked.unwrap_or_else(|error| {
            if !listener.is_waiting(call.id) {
                return Decision::GoOn;
            }
            if is_hidden && error.kind() == io::ErrorKind::PermissionDenied {
                self.tell(Event::Blind(Blindness::HiddenProcess));
            } else if !fails_the_call_too(&error) {
                (self.written.log).miss_for("one of the client's calls", &error);
                if self.offline && matches!(does, Does::Connect(_) | Does::MakeSocket) {
                    return Decision::Fail(libc::ENETUNREACH);
                }
            }
            Decision::GoOn
        })
    }

    fn look(&mut self, does: Does, caller: &Caller) -> io::Result<Decision> {
        let (args, written) = (caller.args, &mut self.written);
        let masked = |mode: u64| move || Ok(mode as u32 & !caller.umask()?);
        match does {
            Does::Open(place, flags) => written.open(
                caller.target(place)?,
                args[flags] as i32,
                masked(args[flags + 1]),
            )?,
            Does::OpenHow(place, how) => {
                let (flags, mode) = (
                    caller.word(args[how])?,
                    caller.word(args[how].wrapping_add(8))?,
                );
                written.open(caller.target(place)?, flags as i32, masked(mode))?;
            }
            #[cfg(target_arch = "x86_64")]
            Does::Create(place) => {
                let flags = libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC;
                written.open(caller.target(place)?, flags, masked(args[1]))?;
            }
            Does::Remove(place) => written.remove(&caller.path(place)?),
            Does::Truncate(place) => written.truncate(&caller.target(place)?, args[1]),
            Does::Rename(from, to) => written.rename(&caller.path(from)?, caller.path(to)?)?,
            Does::Link(from, to) => written.link(&caller.target(from)?, caller.path(to)?),
            Does::SetMode(place, mode) => {
                written.set_mode(&caller.target(place)?, args[mode] as u32);
            }
            Does::Execute(place, list) => self.execute(caller, place, args[list])?,
            Does::Connect(address) if caller.is_socket(args[address], NO_BUS) => {
                self.tell(Event::SoughtBus);
            }
            Does::Connect(address) => {
                if let Some(far) = caller.address(args[address])?
                    && !far.ip().is_loopback()
                    && !far.ip().is_unspecified()
                {
                    self.tell(Event::Connected(far));
                    if self.offline {
                        return Ok(Decision::Fail(libc::ENETUNREACH));
                    }
                }
            }
            Does::SetDumpable => self.memories.keep(caller)?,
            Does::Listen(_) => self.tell(Event::Hindered),
            Does::UseKeyring | Does::MakeSocket => {}
        }
        Ok(Decision::GoOn)
    }

    fn execute(&mut self, caller: &Caller, place: Place, list: u64) -> io::Result<()> {
        let route = caller.route(place)?;
        let program = paths::metadata(&route)?;
        if program.mode() & (libc::S_ISUID | libc::S_ISGID) != 0 {
            self.tell(Event::Hindered);
        }
        if program.is_file() && is_32_bit(&route) {
            self.tell(Event::Blind(Blindness::ForeignProgram));
        }
        self.tell(Event::Started(caller.arguments(list)?));
        Ok(())
    }

    /// The watch may be unable to read where a hidden process connects to. So it makes the
    /// process's socket itself, as one that the kernel lets reach nothing but this machine.
    fn confine_socket(&mut self, call: &seccomp_notif, listener: &Listener) -> Decision {
        let [family, kind, protocol, ..] = call.data.args.map(|argument| argument as i32);
        let socket = match seccomp::socket(family, kind, protocol) {
            Ok(socket) => socket,
            // The process would have got the same error, as for a family that the system lacks.
            Err(error) if !is_shortage(&error) => {
                return Decision::Fail(error.raw_os_error().unwrap_or(libc::EINVAL));
            }
            Err(error) => return self.cannot_confine(&error),
        };
        let closes_on_exec = kind & libc::SOCK_CLOEXEC != 0;
        let handed = seccomp::tie_to_loopback(&socket)
            .and_then(|()| listener.hand_over(call.id, &socket, closes_on_exec));
        match handed {
            Ok(descriptor) => Decision::Return(descriptor),
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) => {
                Decision::Fail(libc::EMFILE)
            }
            Err(error) if listener.is_waiting(call.id) => self.cannot_confine(&error),
            Err(_) => Decision::Fail(libc::EINTR),
        }
    }

    fn cannot_confine(&mut self, error: &io::Error) -> Decision {
        self.tell(Event::Failed(format!(
            "a process that hides its memory cannot be kept to loopback, which needs Linux 5.9: {error}"
        )));
        Decision::Fail(libc::EACCES)
    }

    fn tell(&mut self, event: Event) {
        self.written.log.tell_once(&event);
    }
}

/// Whether an error comes of a bad path or pointer, for which the kernel will refuse the call.
fn fails_the_call_too(error: &io::Error) -> bool {
    use libc::{EACCES, EINVAL, EIO, ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR, EPERM, EROFS, ETXTBSY};
    let of_paths = [ENOENT, ENOTDIR, ELOOP, ENAMETOOLONG];
    let (of_rights, of_pointers) = ([EACCES, EPERM, EROFS, ETXTBSY], [EIO, EINVAL]);
    error.raw_os_error().is_some_and(|code| {
        of_paths.contains(&code) || of_rights.contains(&code) || of_pointers.contains(&code)
    })
}

fn is_32_bit(program: &Path) -> bool {
    let mut head = [0; ELF_32.len()];
    let read = paths::reach(program, |path| {
        std::fs::File::open(path)?.read_exact(&mut head)
    });
    read.is_ok() && head == ELF_32
}
