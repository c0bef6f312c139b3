//! The runner's end of the line to a supervisor.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use super::limits::inherited_limit;
use super::protocol::{self, Exit, Notice, Order, OrderError, Ticket};

/// The argument that makes the `scenario` binary a supervisor. The limit on open files follows it.
pub const SUPERVISE: &str = "__supervise";

#[derive(Debug)]
pub(crate) struct Link {
    pub pid: u32,
    socket: UnixStream,
    waiting: Arc<Mutex<Waiting>>,
    listener: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Debug, Default)]
struct Waiting {
    next_ticket: Ticket,
    orders: HashMap<Ticket, oneshot::Sender<Result<(), OrderError>>>,
    exits: HashMap<Ticket, watch::Sender<Option<Exit>>>,
    hung_up: bool,
}

/// An order that the supervisor has carried out, or tried to.
pub(crate) struct Receipt {
    pub ticket: Ticket,
    pub outcome: Result<(), OrderError>,
    /// For an order that started a command.
    pub exit: watch::Receiver<Option<Exit>>,
}

impl Link {
    pub fn start(own_binary: &Path) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // Outside the runner's process group, Ctrl-C does not stop it before it has cleaned up.
        let mut child = Command::new(own_binary)
            .args([SUPERVISE, &inherited_limit().to_string()])
            .env_clear()
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (pid, notices) = child.id().zip(child.stdout.take()).ok_or_else(gone)?;
        let waiting = Arc::<Mutex<Waiting>>::default();
        let listener = tokio::spawn(listen(child, notices, waiting.clone()));
        Ok(Self {
            pid,
            socket,
            waiting,
            listener: Mutex::new(Some(listener)),
        })
    }

    pub async fn order(&self, order: &Order, streams: &[OwnedFd]) -> io::Result<Receipt> {
        let streams: Vec<_> = streams.iter().map(AsFd::as_fd).collect();
        let (done, outcome) = oneshot::channel();
        let (exited, exit) = watch::channel(None);
        let ticket = {
            let mut waiting = self.waiting.lock();
            if waiting.hung_up {
                return Err(gone());
            }
            let ticket = waiting.next_ticket;
            waiting.next_ticket += 1;
            waiting.orders.insert(ticket, done);
            waiting.exits.insert(ticket, exited);
            protocol::send(&self.socket, ticket, order, &streams)?;
            ticket
        };
        Ok(Receipt {
            ticket,
            outcome: outcome.await.map_err(|_| gone())?,
            exit,
        })
    }

    /// Has the supervisor end every process, and waits until it has.
    pub async fn close(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let listener = self.listener.lock().take();
        if let Some(listener) = listener {
            let _ = listener.await;
        }
    }
}

async fn listen(mut supervisor: Child, notices: ChildStdout, waiting: Arc<Mutex<Waiting>>) {
    let mut lines = BufReader::new(notices).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let mut waiting = waiting.lock();
        match serde_json::from_str(&line) {
            Ok(Notice::Done(ticket, outcome)) => drop(
                waiting
                    .orders
                    .remove(&ticket)
                    .map(|done| done.send(outcome)),
            ),
            Ok(Notice::Exited(ticket, exit)) => drop(
                waiting
                    .exits
                    .remove(&ticket)
                    .map(|exited| exited.send_replace(Some(exit))),
            ),
            Err(_) => break,
        }
    }
    *waiting.lock() = Waiting {
        hung_up: true,
        ..Waiting::default()
    };
    let _ = supervisor.wait().await;
}

fn gone() -> io::Error {
    io::Error::other("the supervisor process is gone")
}
