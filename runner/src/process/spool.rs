//! A client's output, kept on disk until the ledger is complete and it can be scanned.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::watch;

/// How much of one scenario's output is kept. The rest is reported as not scanned.
const MAX_SPOOLED: u64 = 2 << 30;
/// Lines longer than this are not read as messages.
const MAX_LINE: usize = 16 << 20;
const CHUNK: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
    Pty,
}

/// How far a stream has got.
#[derive(Debug, Clone, Default)]
pub struct Written {
    pub kept: u64,
    /// Bytes past the limit.
    pub lost: u64,
    pub closed: bool,
    /// Why the spool could not be written.
    pub error: Option<String>,
}

/// Everything that one command wrote to one stream.
#[derive(Debug)]
pub struct Spool {
    pub stream: Stream,
    path: PathBuf,
    /// Made with the first byte.
    file: OnceLock<File>,
    written: watch::Sender<Written>,
    /// Where each later step began, for a process that outlives the step that started it.
    marks: Mutex<Vec<(u64, usize)>>,
}

impl Spool {
    pub(super) fn new(stream: Stream, path: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            stream,
            path,
            file: OnceLock::new(),
            written: watch::Sender::default(),
            marks: Mutex::default(),
        })
    }

    /// Copies a stream to disk until it ends. It never stops reading, so a client never blocks on it.
    pub(super) async fn fill(
        self: Arc<Self>,
        mut from: impl AsyncRead + Unpin,
        total: Arc<AtomicU64>,
    ) {
        let mut chunk = vec![0; CHUNK];
        // A terminal reports its end as an error.
        while let Ok(length @ 1..) = from.read(&mut chunk).await {
            let fits = total.fetch_add(length as u64, Ordering::Relaxed) < MAX_SPOOLED
                && self.written.borrow().error.is_none();
            let stored = fits.then(|| self.append(&chunk[..length]));
            self.written.send_modify(|written| match stored {
                Some(Ok(())) => written.kept += length as u64,
                Some(Err(error)) => written.error = Some(error.to_string()),
                None => written.lost += length as u64,
            });
        }
        self.written.send_modify(|written| written.closed = true);
    }

    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = match self.file.get() {
            Some(file) => file,
            None => {
                let made = File::options()
                    .read(true)
                    .append(true)
                    .create_new(true)
                    .open(&self.path)?;
                self.file.get_or_init(|| made)
            }
        };
        file.write_all(bytes)
    }

    /// Puts what is written from now on down to this step.
    pub fn mark(&self, step: usize) {
        self.marks.lock().push((self.written.borrow().kept, step));
    }

    /// The step that wrote at an offset, unless it was the one that started the process.
    pub fn step_at(&self, offset: u64) -> Option<usize> {
        self.marks
            .lock()
            .iter()
            .rfind(|(start, _)| *start <= offset)
            .map(|(_, step)| *step)
    }

    /// The end of what was written since the last mark.
    pub fn text_of_step(&self) -> String {
        let start = self.marks.lock().last().map_or(0, |(start, _)| *start);
        self.text_since(start)
    }

    pub fn written(&self) -> Written {
        self.written.borrow().clone()
    }

    /// Waits until there is something past `offset`. False if there never will be.
    pub async fn grown_past(&self, offset: u64) -> bool {
        let mut written = self.written.subscribe();
        let now = written
            .wait_for(|written| written.kept > offset || written.closed)
            .await;
        now.is_ok_and(|written| written.kept > offset)
    }

    pub async fn closed(&self) {
        self.grown_past(u64::MAX).await;
    }

    /// Opens the spool for reading, unless it is empty.
    pub fn open(&self) -> io::Result<Option<File>> {
        self.file.get().map(|_| File::open(&self.path)).transpose()
    }

    /// Up to `limit` bytes from `offset` on.
    pub fn read(&self, offset: u64, limit: usize) -> Vec<u8> {
        let available = self.written.borrow().kept.saturating_sub(offset);
        let mut bytes = vec![0; available.min(limit as u64) as usize];
        match self
            .file
            .get()
            .map(|file| file.read_exact_at(&mut bytes, offset))
        {
            Some(Ok(())) => bytes,
            _ => Vec::new(),
        }
    }

    /// The end of what follows `offset`, with colour codes removed.
    pub fn text_since(&self, offset: u64) -> String {
        let start = offset.max(self.written.borrow().kept.saturating_sub(CHUNK as u64));
        let bytes = self.read(start, CHUNK);
        anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()
    }

    /// Whether a word is anywhere in the stream.
    pub fn contains(&self, word: &str) -> bool {
        let starts = (0..self.written().kept).step_by(16 * CHUNK);
        starts.into_iter().any(|start| {
            memchr::memmem::find(&self.read(start, 16 * CHUNK + word.len()), word.as_bytes())
                .is_some()
        })
    }

    /// The line around an offset, cut at the limit for a message.
    pub fn line_around(&self, offset: u64) -> Vec<u8> {
        let start = offset.saturating_sub(MAX_LINE as u64 / 16);
        let bytes = self.read(start, MAX_LINE / 8);
        let (before, after) = bytes.split_at(((offset - start) as usize).min(bytes.len()));
        let from = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
        bytes[from..before.len() + memchr::memchr(b'\n', after).unwrap_or(after.len())].to_vec()
    }
}

/// Follows a spool for lines that may be JSON objects, at its own pace.
#[derive(Debug)]
pub struct JsonLines {
    spool: Arc<Spool>,
    offset: u64,
    pending: Vec<u8>,
    /// How much of `pending` is known to hold no line break.
    searched: usize,
}

impl JsonLines {
    pub fn new(spool: Arc<Spool>) -> Self {
        Self {
            spool,
            offset: 0,
            pending: Vec::new(),
            searched: 0,
        }
    }

    /// The next line that has a `{`, from that brace on. None at the end of the stream.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            // Skipping to a brace gets through a flood of other text quickly.
            let noise = memchr::memchr(b'{', &self.pending).unwrap_or(self.pending.len());
            if noise > 0 || self.pending.len() > MAX_LINE {
                self.pending
                    .drain(..if noise > 0 { noise } else { self.pending.len() });
                self.searched = 0;
            }
            tokio::task::coop::consume_budget().await;
            if let Some(end) = memchr::memchr(b'\n', &self.pending[self.searched..]) {
                let rest = self.pending.split_off(self.searched + end + 1);
                self.searched = 0;
                return Some(
                    String::from_utf8_lossy(&std::mem::replace(&mut self.pending, rest))
                        .into_owned(),
                );
            }
            self.searched = self.pending.len();
            if !self.spool.grown_past(self.offset).await {
                return None;
            }
            let chunk = self.spool.read(self.offset, CHUNK);
            if chunk.is_empty() {
                return None;
            }
            self.offset += chunk.len() as u64;
            self.pending.extend_from_slice(&chunk);
        }
    }
}
