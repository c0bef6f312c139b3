//! The watch's two threads: one is under the filter and starts the commands, and the other answers
//! the calls that the filter stops.
//!
//! A signal that reaches a caller before its call has been received interrupts that call, which
//! then fails with `EINTR` unless the handler restarts it. Linux offers no way to prevent that, but
//! it does tell the listener, so the watch writes down that it may have disturbed the run.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;

use parking_lot::Mutex;
use rustix::process::Pid;

use super::calls::WATCHED;
use super::event::{Event, Watch};
use super::filter::{self, ARCHITECTURE};
use super::inspector::Inspector;
use super::seccomp::{self, Decision, Listener};
use crate::sys::activity::fields;

/// The first that can let a stopped call go on.
const OLDEST_LINUX: [u32; 2] = [5, 5];

type Work = Box<dyn FnOnce() + Send>;

pub(crate) struct Watcher {
    shared: Arc<Shared>,
    to_filtered_thread: mpsc::Sender<Work>,
}

struct Shared {
    inspector: Mutex<Inspector>,
    was_interrupted: AtomicBool,
    listening_thread: OnceLock<Pid>,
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
        let trial = thread::Builder::new().spawn(|| install(&Watch::default()).map(drop));
        let installed = trial.and_then(|trial| trial.join().unwrap_or_else(|_| Err(gone())));
        installed.map_err(|why| format!("a seccomp listener was refused: {why}"))
    };
    OUTCOME.get_or_init(try_it).clone()
}

fn install(watch: &Watch) -> io::Result<Listener> {
    let program = filter::program(watch);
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
    pub fn start(watch: Watch) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            inspector: Inspector::new(&watch)?.into(),
            was_interrupted: false.into(),
            listening_thread: OnceLock::new(),
        });
        let (to_filtered_thread, orders) = mpsc::channel::<Work>();
        thread::Builder::new().spawn(move || orders.into_iter().for_each(|work| work()))?;
        let watcher = Self {
            shared: shared.clone(),
            to_filtered_thread,
        };
        let listener = watcher.under_filter(move || install(&watch))?;
        listener.wake_at_once();
        thread::Builder::new().spawn(move || shared.listen(&listener))?;
        Ok(watcher)
    }

    /// Does `work` on the filtered thread, so that every process that it starts is watched.
    pub fn under_filter<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (done, outcome) = mpsc::channel();
        let work = Box::new(move || drop(done.send(work())));
        self.to_filtered_thread.send(work).map_err(|_| gone())?;
        outcome.recv().map_err(|_| gone())?
    }

    pub fn end_step(&self, next: Option<usize>) {
        self.shared.inspector.lock().written.end_step(next);
    }

    /// Completes the log, once every process has ended.
    pub fn finish(&self) {
        self.end_step(None);
        // The listener may not yet have heard of the last call that was interrupted.
        if let Some(thread) = self.shared.listening_thread.get() {
            let folder = format!("/proc/self/task/{}", thread.as_raw_pid());
            while fields(folder.as_ref()).starts_with('R') {
                thread::sleep(std::time::Duration::from_micros(200));
            }
        }
        let was_interrupted = self.shared.was_interrupted.load(Ordering::SeqCst);
        let log = &mut self.shared.inspector.lock().written.log;
        log.tell(&Event::Finished { was_interrupted });
        log.flush();
    }
}

impl Shared {
    fn listen(&self, listener: &Listener) {
        self.listening_thread.get_or_init(rustix::thread::gettid);
        loop {
            let answered = listener.receive().and_then(|call| {
                let watched = WATCHED
                    .iter()
                    .find(|(number, _)| *number == i64::from(call.data.nr));
                let answer = watched.map_or(Decision::GoOn, |(_, does)| {
                    self.inspector.lock().decide(*does, &call, listener)
                });
                listener.answer(call.id, answer)
            });
            match answered.map_err(|error| error.kind()) {
                Ok(()) | Err(io::ErrorKind::Interrupted) => {}
                Err(io::ErrorKind::NotFound) => self.was_interrupted.store(true, Ordering::SeqCst),
                // With the listener closed, calls fail at once, where they would have hung.
                Err(kind) => {
                    let failed = Event::Failed(format!("its listener broke: {kind}"));
                    return self.inspector.lock().written.log.tell(&failed);
                }
            }
        }
    }
}

fn gone() -> io::Error {
    io::Error::other("a thread of the watch is gone")
}
