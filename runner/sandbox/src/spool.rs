//! A client's output, kept on disk until all that it may hold is known and it can be scanned.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::watch;

use crate::screen::{self, Screen};
use crate::sys::{Stream, files};

/// How much of one scenario's output is kept. The rest is reported as not scanned.
const MAX_SPOOLED: u64 = 2 << 30;
/// Lines longer than this are not read as messages.
pub const MAX_LINE: usize = 16 << 20;
const TIMED_WRITES: usize = 200;
pub(crate) const CHUNK: usize = 64 << 10;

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
pub struct Spool {
    pub stream: Stream,
    /// Made with the first byte, and open only while it is written or read.
    path: PathBuf,
    written: watch::Sender<Written>,
    /// Where each later step began, for a process that outlives the step that started it.
    marks: Mutex<Vec<(u64, usize)>>,
    /// Where each of the latest writes began, and when.
    writes: Mutex<VecDeque<(u64, Instant)>>,
    /// Made when it is first looked at.
    screen: Mutex<Option<Box<Screen>>>,
}

impl Spool {
    pub(crate) fn new(stream: Stream, path: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            stream,
            path,
            written: watch::Sender::default(),
            marks: Mutex::default(),
            writes: Mutex::default(),
            screen: Mutex::default(),
        })
    }

    /// Copies a stream to disk until it ends. It never stops reading, so a client never blocks on it.
    pub(crate) async fn fill(
        self: Arc<Self>,
        mut from: impl AsyncRead + Unpin,
        total: Arc<AtomicU64>,
    ) {
        let (mut chunk, mut file) = (vec![0; CHUNK], None);
        // A terminal reports its end as an error.
        while let Ok(length @ 1..) = from.read(&mut chunk).await {
            let fits = total.fetch_add(length as u64, Ordering::Relaxed) < MAX_SPOOLED
                && self.written.borrow().error.is_none();
            let stored = fits.then(|| self.append(&mut file, &chunk[..length]));
            if fits {
                let mut writes = self.writes.lock();
                writes.push_back((self.written.borrow().kept, Instant::now()));
                let excess = writes.len().saturating_sub(TIMED_WRITES);
                writes.drain(..excess);
            }
            self.written.send_modify(|written| match stored {
                Some(Ok(())) => written.kept += length as u64,
                Some(Err(error)) => written.error = Some(error.to_string()),
                None => written.lost += length as u64,
            });
        }
        self.written.send_modify(|written| written.closed = true);
    }

    fn append(&self, file: &mut Option<File>, bytes: &[u8]) -> io::Result<()> {
        let file = match file {
            Some(file) => file,
            none => none.insert(File::create_new(&self.path)?),
        };
        file.write_all(bytes)
    }

    /// Where each of the latest writes began, and when.
    pub fn writes(&self) -> Vec<(u64, Instant)> {
        self.writes.lock().clone().into()
    }

    /// Puts what is written from now on down to this step.
    pub(crate) fn mark(&self, step: usize) {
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
    pub(crate) fn text_of_step(&self) -> String {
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
        let is_made = self.written.borrow().kept > 0;
        is_made.then(|| File::open(&self.path)).transpose()
    }

    /// Up to `limit` bytes from `offset` on.
    pub fn read(&self, offset: u64, limit: usize) -> Vec<u8> {
        let available = self.written.borrow().kept.saturating_sub(offset);
        let mut bytes = vec![0; available.min(limit as u64) as usize];
        if available == 0 || files::read_at(&self.path, offset, &mut bytes).is_err() {
            bytes.clear();
        }
        bytes
    }

    /// The end of what follows `offset`, with colour codes removed.
    pub fn text_since(&self, offset: u64) -> String {
        let start = offset.max(self.written.borrow().kept.saturating_sub(CHUNK as u64));
        let bytes = self.read(start, CHUNK);
        anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()
    }

    /// What the terminal shows now. None for a pipe.
    pub fn screen(&self) -> Option<String> {
        self.on_screen(|screen| screen.text())
    }

    /// What a terminal would have answered to the questions in the output so far.
    pub fn take_terminal_replies(&self) -> String {
        self.on_screen(Screen::take_replies).unwrap_or_default()
    }

    fn on_screen<T>(&self, look: impl FnOnce(&mut Screen) -> T) -> Option<T> {
        let mut screen = (self.stream == Stream::Pty).then(|| self.screen.lock())?;
        let (screen, end) = (screen.get_or_insert_default(), self.written.borrow().kept);
        let start = screen.played.max(end.saturating_sub(screen::MAX_BYTES));
        screen.play(&self.read(start, (end - start) as usize));
        screen.played = end;
        Some(look(screen))
    }

    /// The end of the stream and, for a terminal, the screen after it.
    pub fn recent_text(&self) -> String {
        self.text_since(0) + "\n" + &self.screen().unwrap_or_default()
    }

    /// Whether a word is anywhere in the stream, or on the screen.
    pub fn contains(&self, word: &str) -> bool {
        let starts = (0..self.written().kept).step_by(16 * CHUNK);
        starts.into_iter().any(|start| {
            memchr::memmem::find(&self.read(start, 16 * CHUNK + word.len()), word.as_bytes())
                .is_some()
        }) || self.screen().is_some_and(|it| it.contains(word))
    }

    /// The line around an offset, cut at the limit for a message.
    pub fn line_around(&self, offset: u64) -> Vec<u8> {
        let end_of_line = |start: u64| {
            let found = memchr::memchr(b'\n', &self.read(start, CHUNK))?;
            Some(start + found as u64)
        };
        let start_of_line = |end: u64| {
            let start = end.saturating_sub(CHUNK as u64);
            let found = memchr::memrchr(b'\n', &self.read(start, (end - start) as usize))?;
            Some(start + found as u64 + 1)
        };
        let first = offset.saturating_sub(MAX_LINE as u64);
        let start = (first..=offset)
            .rev()
            .step_by(CHUNK)
            .find_map(start_of_line);
        let start = start.unwrap_or(first);
        let last = self.written().kept.min(start + MAX_LINE as u64);
        let end = (offset..last).step_by(CHUNK).find_map(end_of_line);
        self.read(start, (end.unwrap_or(last) - start) as usize)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;
    use tempfile::TempDir;

    use super::*;

    pub async fn filled(folder: &TempDir, text: &str) -> Arc<Spool> {
        let spool = Spool::new(Stream::Stdout, folder.path().join("spool"));
        spool.clone().fill(text.as_bytes(), Arc::default()).await;
        spool
    }

    /// Lines that end on either side of a chunk's edge.
    pub fn lines() -> impl Strategy<Value = Vec<String>> {
        let padding = prop_oneof![0..3usize, CHUNK - 8..CHUNK + 2];
        let line = ("[a{é]{1,4}", padding).prop_map(|(start, len)| start + &" ".repeat(len));
        prop::collection::vec(line, 1..5)
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn the_line_around_any_offset_is_whole(
            lines in lines(),
            line in any::<prop::sample::Index>(),
            byte in any::<prop::sample::Index>(),
        ) {
            let (folder, runtime) = (TempDir::new()?, tokio::runtime::Runtime::new()?);
            let spool = runtime.block_on(filled(&folder, &lines.join("\n")));
            let (before, rest) = lines.split_at(line.index(lines.len()));
            let start: usize = before.iter().map(|line| line.len() + 1).sum();
            let found = spool.line_around((start + byte.index(rest[0].len())) as u64);
            prop_assert!(found == rest[0].as_bytes());
        }
    }
}
