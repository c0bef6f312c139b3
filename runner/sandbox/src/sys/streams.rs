//! The pipes or the terminal that a command is given.

use std::fs::File;
use std::io;
use std::num::NonZeroU16;
use std::os::fd::{AsFd, OwnedFd};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe;

pub(crate) const TERMINAL_ROWS: NonZeroU16 = NonZeroU16::new(50).unwrap();
/// Wide, so that a printed URL stays on one line.
pub(crate) const TERMINAL_COLUMNS: NonZeroU16 = NonZeroU16::new(1000).unwrap();

/// Where a command wrote.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
    Pty,
}

pub(crate) type Input = Box<dyn AsyncWrite + Send + Unpin>;
pub(crate) type Output = Box<dyn AsyncRead + Send + Unpin>;

/// Both ends of a command's standard streams.
pub(crate) struct Streams {
    pub theirs: [OwnedFd; 3],
    pub input: Option<Input>,
    pub outputs: Vec<(Stream, Output)>,
}

impl Streams {
    pub(crate) fn pipes(talks: bool) -> io::Result<Self> {
        let (stdin, input) = if talks {
            let (theirs, ours) = io::pipe()?;
            (
                theirs.into(),
                Some(Box::new(pipe::Sender::from_owned_fd(ours.into())?) as Input),
            )
        } else {
            (File::open("/dev/null")?.into(), None)
        };
        let output = || -> io::Result<(OwnedFd, Output)> {
            let (ours, theirs) = io::pipe()?;
            Ok((
                theirs.into(),
                Box::new(pipe::Receiver::from_owned_fd(ours.into())?),
            ))
        };
        let ((stdout, from_stdout), (stderr, from_stderr)) = (output()?, output()?);
        Ok(Self {
            theirs: [stdin, stdout, stderr],
            input,
            outputs: vec![(Stream::Stdout, from_stdout), (Stream::Stderr, from_stderr)],
        })
    }

    /// Gives the command this process's own stdin.
    pub(crate) fn inherit_stdin(&mut self) {
        if let Ok(stdin) = io::stdin().as_fd().try_clone_to_owned() {
            self.theirs[0] = stdin;
        }
    }

    pub(crate) fn terminal() -> io::Result<Self> {
        let (ours, theirs) = pty_process::open().map_err(io::Error::other)?;
        ours.resize(pty_process::Size::new(
            TERMINAL_ROWS.get(),
            TERMINAL_COLUMNS.get(),
        ))
        .map_err(io::Error::other)?;
        let (output, input) = ours.into_split();
        let end = || theirs.as_fd().try_clone_to_owned();
        Ok(Self {
            theirs: [end()?, end()?, end()?],
            input: Some(Box::new(input)),
            outputs: vec![(Stream::Pty, Box::new(output))],
        })
    }
}
