//! The process that starts a scenario's commands and adopts their orphans.
//!
//! As a subreaper it stays the ancestor of anything that daemonises. When its socket closes, even
//! because the runner was killed, it ends them all.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};

use super::limits::{is_shortage, set_open_file_limit};
use super::privilege::heed_modes;
use super::protocol::{self, Exit, GRACE, Notice, Order, OrderError, Program, Ticket};
use super::tree;
use super::watch::Watcher;

/// How long to keep killing a process that will not go.
const GIVE_UP: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Supervisor {
    state: Mutex<State>,
    /// Signalled when a command starts, and when a process is reaped.
    changed: Condvar,
    /// The limit on open files that commands get. The supervisor keeps the higher one of the runner.
    open_files: Option<u64>,
}

#[derive(Default)]
struct State {
    /// Each command leads its own session and process group.
    leaders: HashMap<Ticket, Pid>,
    running: HashMap<Pid, Ticket>,
    signalled: HashSet<Pid>,
}

/// Serves the runner on stdin and stdout until it hangs up.
pub fn supervise() -> ExitCode {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let open_files = std::env::args().nth(2).and_then(|limit| limit.parse().ok());
    let Ok(socket) = io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .map(UnixStream::from)
    else {
        return ExitCode::FAILURE;
    };

    let supervisor = Arc::new(Supervisor {
        open_files,
        ..Supervisor::default()
    });
    let reaper = supervisor.clone();
    if thread::Builder::new().spawn(move || reaper.reap()).is_err() {
        return ExitCode::FAILURE;
    }
    let mut watcher = None;
    while let Ok((ticket, order, streams)) = protocol::receive(&socket) {
        let end =
            |command, first, grace| supervisor.end_in_background(ticket, command, first, grace);
        match order {
            Order::Spawn(program) => supervisor.spawn(ticket, program, streams, watcher.as_ref()),
            Order::Watch(watch) => {
                let started = Watcher::start(watch).map(|started| watcher = Some(started));
                let started = started.map_err(|error| OrderError::Own(error.to_string()));
                notify(&Notice::Done(ticket, started));
            }
            Order::Step(next) => {
                watcher.iter().for_each(|watcher| watcher.end_step(next));
                notify(&Notice::Done(ticket, Ok(())));
            }
            Order::End(command, grace) => end(Some(command), Signal::TERM, grace),
            Order::KillAll => end(None, Signal::KILL, GRACE),
        }
    }
    supervisor.end(None, Signal::TERM, GRACE);
    watcher.iter().for_each(Watcher::finish);
    ExitCode::SUCCESS
}

impl Supervisor {
    fn spawn(
        &self,
        ticket: Ticket,
        program: Program,
        streams: Vec<OwnedFd>,
        watcher: Option<&Watcher>,
    ) {
        // The kernel drops the streams of an order if this process has no descriptors for them.
        let Ok(streams) = <[OwnedFd; 3]>::try_from(streams) else {
            let why = io::Error::from(Errno::MFILE).to_string();
            return notify(&Notice::Done(ticket, Err(OrderError::Own(why))));
        };
        let open_files = self.open_files;
        let work = move || start(&program, streams, open_files);
        // Held so that the reaper cannot take a child that failed to exec away from `spawn`.
        let mut state = self.state.lock();
        let started = match watcher {
            Some(watcher) => watcher.under_filter(work),
            None => work(),
        };
        let started = started.map(|pid| {
            state.leaders.insert(ticket, pid);
            state.running.insert(pid, ticket);
        });
        let blame = |error: io::Error| match is_shortage(&error) {
            true => OrderError::Own(error.to_string()),
            false => OrderError::Program(error.to_string()),
        };
        notify(&Notice::Done(ticket, started.map_err(blame)));
        self.changed.notify_all();
    }

    fn reap(&self) {
        loop {
            let known = self.state.lock().leaders.len();
            let waited =
                rustix::process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let mut state = self.state.lock();
            if matches!(waited, Err(Errno::CHILD)) {
                self.changed
                    .wait_while(&mut state, |state| state.leaders.len() == known);
            }
            while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                if let Some(ticket) = state.running.remove(&pid) {
                    notify(&Notice::Exited(
                        ticket,
                        exit_of(status, state.signalled.contains(&pid)),
                    ));
                }
            }
            self.changed.notify_all();
        }
    }

    fn end_in_background(
        self: &Arc<Self>,
        ticket: Ticket,
        command: Option<Ticket>,
        first: Signal,
        grace: Duration,
    ) {
        let supervisor = self.clone();
        let work = move || {
            supervisor.end(command, first, grace);
            notify(&Notice::Done(ticket, Ok(())));
        };
        // Where no thread can be had, other orders wait: ending processes is what makes room.
        if thread::Builder::new().spawn(work.clone()).is_err() {
            work();
        }
    }

    /// Ends one command, or everything, and returns when it is gone.
    fn end(&self, command: Option<Ticket>, first: Signal, grace: Duration) {
        let started = Instant::now();
        let mut state = self.state.lock();
        let mut targets = Vec::new();
        let mut asked = false;
        loop {
            targets = state.targets(command, &targets);
            if targets.is_empty() || started.elapsed() > grace + GIVE_UP {
                return;
            }
            let signal = if started.elapsed() > grace {
                Signal::KILL
            } else {
                first
            };
            if signal == Signal::KILL || !asked {
                targets.iter().for_each(|pid| state.signal(*pid, signal));
                asked = true;
            }
            self.changed.wait_for(&mut state, Duration::from_millis(10));
        }
    }
}

impl State {
    /// What is left of a command: its session, its descendants, and what was among those earlier.
    fn targets(&self, command: Option<Ticket>, earlier: &[Pid]) -> Vec<Pid> {
        let below = |root: u32| {
            tree::descendants(root)
                .into_iter()
                .filter_map(|pid| Pid::from_raw(pid.cast_signed()))
        };
        let mut alive: HashSet<Pid> = below(std::process::id())
            .chain(self.running.keys().copied())
            .collect();
        if !tree::is_visible() {
            let has_members =
                |leader: &&Pid| rustix::process::test_kill_process_group(**leader).is_ok();
            alive.extend(self.leaders.values().filter(has_members));
        }
        if let Some(ticket) = command {
            let Some(&leader) = self.leaders.get(&ticket) else {
                return Vec::new();
            };
            let family: Vec<Pid> = below(leader.as_raw_pid().cast_unsigned())
                .chain([leader])
                .collect();
            alive.retain(|pid| {
                family.contains(pid)
                    || earlier.contains(pid)
                    || rustix::process::getsid(Some(*pid)) == Ok(leader)
            });
        }
        alive.into_iter().collect()
    }

    fn signal(&mut self, pid: Pid, signal: Signal) {
        // A wrapper such as npx dies of the signal that its child got, so every command is marked.
        let session = rustix::process::getsid(Some(pid)).unwrap_or(pid);
        self.signalled.extend([pid, session]);
        let _ = if tree::is_visible() {
            rustix::process::kill_process(pid, signal)
        } else {
            rustix::process::kill_process_group(pid, signal)
        };
    }
}

fn start(program: &Program, streams: [OwnedFd; 3], open_files: Option<u64>) -> io::Result<Pid> {
    let [stdin, stdout, stderr] = streams;
    let (name, arguments) = (program.argv.split_first()).ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(name);
    command
        .args(arguments)
        .env_clear()
        .envs(program.env.iter().cloned())
        .current_dir(&program.cwd);
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    let (pty, heeds_modes) = (program.pty, program.heeds_modes);
    // A session of its own keeps a client off the user's terminal, and marks its descendants.
    let detach = move || {
        rustix::process::setsid()?;
        if let Some(limit) = open_files {
            set_open_file_limit(limit);
        }
        if heeds_modes {
            heed_modes()?;
        }
        if pty {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        Ok(())
    };
    // SAFETY: `detach` makes only async-signal-safe system calls, and neither allocates nor locks.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(detach)
    };
    Ok(Pid::from_child(&command.spawn()?))
}

fn exit_of(status: WaitStatus, was_signalled: bool) -> Exit {
    let is_ours = |signal| {
        was_signalled
            && [Signal::TERM, Signal::KILL, Signal::PIPE, Signal::HUP]
                .iter()
                .any(|ours| ours.as_raw() == signal)
    };
    match status.terminating_signal() {
        Some(signal) if is_ours(signal) => Exit::Ended,
        Some(signal) => Exit::Crashed(signal),
        None => Exit::Code(status.exit_status().unwrap_or(-1)),
    }
}

fn notify(notice: &Notice) {
    // If the runner is gone, the closed socket ends the main loop.
    if let Ok(line) = serde_json::to_string(notice) {
        let _ = writeln!(io::stdout(), "{line}");
    }
}
