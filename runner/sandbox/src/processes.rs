//! The processes of one scenario: started, watched and ended through a supervisor.

use std::collections::HashMap;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::sync::watch::Receiver;
use tokio::time::timeout;

use crate::shell_line::shell_line;
use crate::spool::Spool;
use crate::sys::{
    Activity, Exit, GRACE, Input, Link, Order, OrderError, Output, Program, Stream, Streams,
    Ticket, owner_of, tree, watch::Watch,
};

/// How long to wait for output that a command's descendants still hold open.
const PIPE_GRACE: Duration = Duration::from_millis(200);
/// How long a process gets between the end of its stdin and SIGTERM.
const STDIN_GRACE: Duration = Duration::from_millis(300);
/// The same for one that may have a log to flush, and then again before SIGKILL.
const FLUSH_GRACE: Duration = Duration::from_millis(1500);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// Holds a command's name in every process that descends from it, a daemon too.
const NAME_VARIABLE: &str = "AUTHSTAGE_PROCESS";
/// How many bytes of distinct command lines are kept.
const MAX_ARGUMENT_BYTES: usize = 16 << 20;

/// What to start, and for which step. The tag says what it is to the caller.
#[derive(Debug)]
pub struct Launch<Tag> {
    pub program: Program,
    pub tag: Tag,
    pub step: Option<usize>,
    pub stdin: Stdin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stdin {
    Empty,
    /// What [`Process::send`] writes.
    Piped,
    Inherited,
}

/// One command that was started.
pub struct Process<Tag> {
    pub tag: Tag,
    pub step: Option<usize>,
    /// Its tag and its number among the commands, such as `call#2`.
    pub name: String,
    pub command_line: String,
    /// Stdout and stderr, or the terminal.
    pub outputs: Vec<Arc<Spool>>,
    ticket: Ticket,
    input: tokio::sync::Mutex<Option<Input>>,
    exit: Receiver<Option<Exit>>,
    was_asked_to_end: AtomicBool,
}

impl<Tag> Process<Tag> {
    /// How it ended, if it has.
    pub fn exit(&self) -> Option<Exit> {
        *self.exit.borrow()
    }

    /// Waits for the command to end, and for its output. None if the supervisor is gone.
    pub async fn wait(&self) -> Option<Exit> {
        let exit = self
            .exit
            .clone()
            .wait_for(Option::is_some)
            .await
            .ok()
            .and_then(|exit| *exit);
        let _ = timeout(
            PIPE_GRACE,
            join_all(self.outputs.iter().map(|output| output.closed())),
        )
        .await;
        exit
    }

    /// Writes to its stdin. A command that has stopped reading shows that in other ways.
    pub async fn send(&self, text: &str) {
        if let Some(input) = self.input.lock().await.as_mut() {
            let _ = input.write_all(text.as_bytes()).await;
        }
    }

    /// The end of each of its streams, with colour codes removed.
    pub fn recent_text(&self) -> String {
        self.outputs
            .iter()
            .map(|output| output.recent_text() + "\n")
            .collect()
    }

    /// Whether it was still running when it was told to end. It may then exit with any code.
    pub fn was_asked_to_end(&self) -> bool {
        self.was_asked_to_end.load(Ordering::Relaxed)
    }

    fn note_end(&self) {
        self.was_asked_to_end
            .fetch_or(self.exit().is_none(), Ordering::Relaxed);
    }

    /// True if there was a stdin to close.
    pub fn close_input(&self) -> bool {
        self.input
            .try_lock()
            .is_ok_and(|mut input| input.take().is_some())
    }
}

/// The distinct command lines that were seen among a scenario's processes.
#[derive(Debug, Clone, Default)]
pub struct Arguments {
    /// Each with the step in which it was first seen.
    pub seen: HashMap<Vec<u8>, Option<usize>>,
    bytes: usize,
}

impl Arguments {
    pub fn overflowed(&self) -> bool {
        self.bytes > MAX_ARGUMENT_BYTES
    }
}

/// Every process of one scenario.
pub struct Processes<Tag> {
    link: Link,
    spool_folder: PathBuf,
    spooled: Arc<AtomicU64>,
    kills: AtomicU64,
    last_number: AtomicU64,
    started: Mutex<Vec<Arc<Process<Tag>>>>,
    /// The streams that can have been written to in the step at hand.
    in_step: Mutex<Vec<Arc<Spool>>>,
    arguments: Mutex<Arguments>,
}

impl<Tag: Copy + PartialEq + Display> Processes<Tag> {
    pub fn start(own_binary: &Path, spool_folder: PathBuf) -> io::Result<Self> {
        let link = Link::start(own_binary)?;
        Ok(Self {
            link,
            spool_folder,
            spooled: Arc::default(),
            kills: AtomicU64::default(),
            last_number: AtomicU64::default(),
            started: Mutex::default(),
            in_step: Mutex::default(),
            arguments: Mutex::default(),
        })
    }

    /// Starts a command. The inner error says why its program could not be run, and the outer is
    /// the harness's own, such as a machine that has no process to spare.
    pub async fn spawn(
        &self,
        launch: Launch<Tag>,
    ) -> io::Result<Result<Arc<Process<Tag>>, String>> {
        let Launch {
            mut program,
            tag,
            step,
            stdin,
        } = launch;
        let name = format!(
            "{tag}#{}",
            self.last_number.fetch_add(1, Ordering::Relaxed) + 1
        );
        program
            .env
            .retain(|(variable, _)| variable != NAME_VARIABLE);
        program
            .env
            .push((NAME_VARIABLE.into(), name.clone().into()));
        let mut streams = match program.pty {
            true => Streams::terminal()?,
            false => Streams::pipes(stdin == Stdin::Piped)?,
        };
        if stdin == Stdin::Inherited {
            streams.inherit_stdin();
        }
        let Streams {
            theirs,
            input,
            outputs,
        } = streams;
        let words: Vec<_> = program
            .argv
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        let receipt = self.link.order(&Order::Spawn(program), &theirs).await?;
        match receipt.outcome {
            Err(OrderError::Program(cause)) => {
                return Ok(Err(format!("cannot start `{}`: {cause}", words[0])));
            }
            outcome => outcome?,
        }
        let spool = |(stream, output): (Stream, Output)| {
            let spool = Spool::new(
                stream,
                self.spool_folder
                    .join(format!("{}-{tag}.{stream}", receipt.ticket)),
            );
            tokio::spawn(spool.clone().fill(output, self.spooled.clone()));
            spool
        };
        let process = Arc::new(Process {
            tag,
            step,
            name,
            command_line: shell_line(&words),
            outputs: outputs.into_iter().map(spool).collect(),
            ticket: receipt.ticket,
            input: input.into(),
            exit: receipt.exit,
            was_asked_to_end: false.into(),
        });
        self.started.lock().push(process.clone());
        self.in_step.lock().extend_from_slice(&process.outputs);
        Ok(Ok(process))
    }

    /// Every command so far, in the order started.
    pub fn started(&self) -> Vec<Arc<Process<Tag>>> {
        self.started.lock().clone()
    }

    /// Puts what is written from now on down to this step.
    pub fn begin_step(&self, step: usize) {
        let mut in_step = self.in_step.lock();
        in_step.retain(|output| !output.written().closed);
        in_step.iter().for_each(|output| output.mark(step));
    }

    /// The end of what each stream has had since the step began.
    pub fn text_of_step(&self) -> String {
        let in_step = self.in_step.lock();
        in_step.iter().map(|it| it.text_of_step()).collect()
    }

    /// How the last command ended, if it has.
    pub fn last_exit(&self) -> Option<Exit> {
        self.started.lock().last()?.exit()
    }

    /// The last command that was started with this tag.
    pub fn latest(&self, tag: Tag) -> Option<Arc<Process<Tag>>> {
        self.started
            .lock()
            .iter()
            .rfind(|process| process.tag == tag)
            .cloned()
    }

    /// How often everything has been killed.
    pub fn kills(&self) -> u64 {
        self.kills.load(Ordering::Relaxed)
    }

    /// How much output can be read now. `spooled` runs ahead of that, so a reader that went by it
    /// could look too early, and never again.
    pub fn output_bytes(&self) -> u64 {
        let started = self.started.lock();
        let outputs = started.iter().flat_map(|process| &process.outputs);
        outputs.map(|output| output.written().kept).sum()
    }

    /// Closes a command's stdin, then sends SIGTERM, then SIGKILL. A daemon that it left lives on.
    pub async fn end(&self, process: &Process<Tag>) {
        process.note_end();
        if process.close_input() && timeout(STDIN_GRACE, process.wait()).await.is_ok() {
            return;
        }
        let _ = self
            .link
            .order(&Order::End(process.ticket, GRACE), &[])
            .await;
        let _ = timeout(STDIN_GRACE, process.wait()).await;
    }

    /// Like [`end`](Self::end), with time to write out what it has buffered. Time in which it works
    /// or waits for a core is not counted, up to a point.
    pub async fn let_finish(&self, process: &Process<Tag>) {
        process.note_end();
        process.close_input();
        let (started, mut idle) = (Instant::now(), Duration::ZERO);
        while idle < FLUSH_GRACE && started.elapsed() < 5 * FLUSH_GRACE && process.exit().is_none()
        {
            let _ = timeout(BETWEEN_LOOKS, process.wait()).await;
            if !self.activity().is_runnable {
                idle += BETWEEN_LOOKS;
            }
        }
        if process.exit().is_none() {
            let _ = self
                .link
                .order(&Order::End(process.ticket, FLUSH_GRACE), &[])
                .await;
        }
        let _ = timeout(STDIN_GRACE, process.wait()).await;
    }

    /// Watches all that is started from now on.
    pub async fn watch(&self, watch: Watch) -> io::Result<()> {
        let receipt = self.link.order(&Order::Watch(watch), &[]).await?;
        Ok(receipt.outcome?)
    }

    /// Has the watch look at the files that it follows, and put what comes next down to this step.
    pub async fn turn_watch_to(&self, step: Option<usize>) {
        let _ = self.link.order(&Order::Step(step), &[]).await;
    }

    /// Kills everything, daemons too, as a power cut would.
    pub async fn kill_all(&self) {
        self.kills.fetch_add(1, Ordering::Relaxed);
        self.started().iter().for_each(|it| it.note_end());
        let _ = self.link.order(&Order::KillAll, &[]).await;
    }

    /// Notes the arguments of every process that is alive now. It reads many files, and blocks.
    pub fn sample_arguments(&self, step: Option<usize>) {
        for line in tree::descendants(self.link.pid)
            .into_iter()
            .map(tree::command_line)
        {
            let mut arguments = self.arguments.lock();
            if !arguments.overflowed() && !arguments.seen.contains_key(&line) {
                arguments.bytes += line.len();
                arguments.seen.insert(line, step);
            }
        }
    }

    /// The id of each process that is alive, with the name of its command. It reads many files, and blocks.
    pub fn alive(&self) -> Vec<(u32, String)> {
        tree::descendants(self.link.pid)
            .into_iter()
            .map(named)
            .collect()
    }

    /// The one of them that has a connection from the local port `from` to the port `to`.
    pub fn owner_of(&self, from: u16, to: u16) -> Option<(u32, String)> {
        // The table of sockets takes milliseconds to read, and is of no help behind a proxy.
        let pid = match tree::descendants(self.link.pid)[..] {
            [only] => only,
            ref all => owner_of(all, from, to)?,
        };
        Some(named(pid))
    }

    /// Whether any is alive, a daemon too.
    pub fn any_alive(&self) -> bool {
        !tree::descendants(self.link.pid).is_empty()
    }

    /// Whether they are at work. It reads many files, and blocks.
    pub fn activity(&self) -> Activity {
        let mut activity = Activity::of(&tree::descendants(self.link.pid));
        // A process that is stopped in a watched call is waiting for the supervisor's core.
        activity.is_runnable |= Activity::of(&[self.link.pid]).is_runnable;
        activity
    }

    /// Ends everything and waits for the last output. Nothing can be started afterwards.
    pub async fn finish(&self) -> Arguments {
        self.sample_arguments(None);
        let started = self.started();
        started.iter().for_each(|it| it.note_end());
        let listening = started
            .iter()
            .filter(|process| process.close_input() && process.exit().is_none());
        let _ = timeout(
            STDIN_GRACE,
            join_all(listening.map(|process| process.wait())),
        )
        .await;
        self.link.close().await;
        // With every writer gone the pipes end at once, unless one escaped where there is no `/proc`.
        let outputs = started.iter().flat_map(|process| &process.outputs);
        let _ = timeout(
            10 * PIPE_GRACE,
            join_all(outputs.map(|output| output.closed())),
        )
        .await;
        std::mem::take(&mut self.arguments.lock())
    }
}

fn named(pid: u32) -> (u32, String) {
    let name = tree::variable(pid, NAME_VARIABLE);
    (pid, name.unwrap_or_else(|| format!("process {pid}")))
}
