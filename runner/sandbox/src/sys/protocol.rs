//! What the runner and a supervisor say to each other.
//!
//! Orders go over a Unix socket, which can carry a command's three standard streams. Command lines
//! go that way too, so that the supervisor's own arguments hold nothing.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

use super::watch::Watch;

/// Numbers an order. A command is known by the number of the order that started it.
pub type Ticket = u64;

/// How long a process usually gets between SIGTERM and SIGKILL.
pub const GRACE: Duration = Duration::from_millis(500);

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Spawn(Program),
    /// Watches all that is started from now on.
    Watch(Watch),
    /// Has the watch look at the files that it follows, and put what comes next down to this step.
    Step(Option<usize>),
    /// Ends a command and its descendants: SIGTERM, a wait, SIGKILL.
    End(Ticket, Duration),
    /// Kills every process at once.
    KillAll,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Program {
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
    /// Whether its standard streams are a terminal that it should control.
    pub pty: bool,
    /// Whether file modes must bind it, even if it is root.
    pub heeds_modes: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    Done(Ticket, Result<(), OrderError>),
    Exited(Ticket, Exit),
}

/// Why an order was not carried out.
#[derive(Debug, Serialize, Deserialize)]
pub enum OrderError {
    /// The program cannot be run as it was given.
    Program(String),
    /// The supervisor or the machine had trouble, which says nothing of the program.
    Own(String),
}

impl From<OrderError> for io::Error {
    fn from((OrderError::Program(why) | OrderError::Own(why)): OrderError) -> Self {
        Self::other(why)
    }
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    /// By a signal that the runner sent.
    Ended,
    /// By any other signal.
    Crashed(i32),
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Ended => f.write_str("ended by the runner"),
            Self::Crashed(signal) => write!(f, "killed by signal {signal}"),
        }
    }
}

pub fn send(
    mut socket: &UnixStream,
    ticket: Ticket,
    order: &Order,
    streams: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let body = serde_json::to_vec(&(ticket, order))?;
    let length = (body.len() as u64).to_le_bytes();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !streams.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(streams));
    }
    let sent = retry_on_intr(|| {
        rustix::net::sendmsg(
            socket,
            &[IoSlice::new(&length)],
            &mut control,
            SendFlags::empty(),
        )
    })?;
    socket.write_all(&length[sent..])?;
    socket.write_all(&body)
}

/// Fails once the runner has closed the socket, or died.
pub fn receive(mut socket: &UnixStream) -> io::Result<(Ticket, Order, Vec<OwnedFd>)> {
    let mut length = [0; 8];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let got = retry_on_intr(|| {
        rustix::net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut length)],
            &mut control,
            RecvFlags::empty(),
        )
    })?;
    let mut streams = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(received) = message {
            streams.extend(received);
        }
    }
    streams
        .iter()
        .try_for_each(|stream| fcntl_setfd(stream, FdFlags::CLOEXEC))?;
    socket.read_exact(&mut length[got.bytes..])?;
    let mut body = Vec::new();
    socket
        .take(u64::from_le_bytes(length))
        .read_to_end(&mut body)?;
    let (ticket, order) = serde_json::from_slice(&body)?;
    Ok((ticket, order, streams))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn orders_arrive_whole_and_in_turn(words in prop::collection::vec(any::<Vec<u8>>(), 1..5)) {
            let (ours, theirs) = UnixStream::pair()?;
            let argv = |word: &[u8]| vec![std::os::unix::ffi::OsStringExt::from_vec(word.to_vec())];
            for (ticket, word) in (0..).zip(&words) {
                let program = Program { argv: argv(word), ..Program::default() };
                send(&ours, ticket, &Order::Spawn(program), &[])?;
            }
            drop(ours);
            for (ticket, word) in (0..).zip(&words) {
                let (number, order, _) = receive(&theirs)?;
                prop_assert_eq!(number, ticket);
                prop_assert!(matches!(order, Order::Spawn(program) if program.argv == argv(word)));
            }
            prop_assert!(receive(&theirs).is_err());
        }
    }
}
