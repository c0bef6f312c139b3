//! Reads what the watch wrote down, once every process has ended.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::net::SocketAddr;
use std::ops::Range;
use std::path::{Path, PathBuf};

use authstage_leak_scan::Scanner;

use crate::contents;
use crate::home::Sandbox;
use crate::scan::FoundFile;
use crate::sys::is_shortage;
use crate::sys::watch::{Blindness, COPIES, Copied, EVENTS, Event, Touch};

/// What all the copies may unpack to.
const MAX_SCANNED: u64 = 2 << 30;
/// More add nothing to a report.
const MAX_FOUND: usize = 1000;

/// A file that held something at some moment. Its path is absolute if it is outside the sandbox.
#[derive(Debug)]
pub struct FoundCopy {
    pub file: FoundFile,
    pub step: Option<usize>,
    pub is_gone: bool,
    pub was_readable_before: bool,
}

#[derive(Debug, Default)]
pub struct Watched {
    pub copies: Vec<FoundCopy>,
    /// The arguments of each process, with its step.
    pub started: Vec<(Vec<u8>, Option<usize>)>,
    pub touched: Vec<(PathBuf, Touch, Option<usize>)>,
    pub connections: Vec<SocketAddr>,
    pub keyring_refused: bool,
    pub sought_bus: bool,
    pub was_hindered: bool,
    /// True if a signal reached a process while the watch kept one of its calls waiting.
    pub was_interrupted: bool,
    pub blindness: Vec<Blindness>,
    pub unseen: Vec<String>,
}

impl Watched {
    /// Of the copies it keeps those that hold a secret, and those that are `wanted` whatever they hold.
    /// It fails if the watch did.
    pub fn read(
        sandbox: &Sandbox,
        scanner: &Scanner,
        wanted: &dyn Fn(&Path) -> bool,
    ) -> io::Result<Self> {
        let (mut watched, mut step, mut budget) = (Self::default(), None, MAX_SCANNED);
        for line in BufReader::new(File::open(sandbox.root().join(EVENTS))?).lines() {
            match serde_json::from_str(&line?)? {
                Event::Step(next) => step = next,
                Event::Started(line) => watched.started.push((line, step)),
                Event::Copied(copied) if sandbox.ignores(Path::new(&copied.path)) => {}
                Event::Copied(copied) => {
                    let found = watched.scan(sandbox, scanner, copied, step, &mut budget);
                    if let Some(found) = found?
                        && (!found.file.hits.is_empty() || wanted(&found.file.path))
                    {
                        watched.keep(found);
                    }
                }
                Event::Touched(path, touch) => watched.touched.push((path.into(), touch, step)),
                Event::Connected(address) => watched.connections.push(address),
                Event::KeyringRefused => watched.keyring_refused = true,
                Event::SoughtBus => watched.sought_bus = true,
                Event::Hindered => watched.was_hindered = true,
                Event::Unseen(what) => watched.miss(what),
                Event::Blind(why) => watched.blindness.push(why),
                Event::Failed(why) => return Err(io::Error::other(why)),
                Event::Finished { was_interrupted } => {
                    watched.was_interrupted = was_interrupted;
                    return Ok(watched);
                }
            }
        }
        Err(io::Error::other("the watch could not finish its log"))
    }

    fn keep(&mut self, found: FoundCopy) {
        let facts = |copy: &FoundCopy| {
            let secrets = BTreeSet::from_iter(copy.file.hits.iter().map(|hit| hit.needle));
            let exposure = (copy.file.readable, copy.is_gone, copy.was_readable_before);
            (copy.step, copy.file.mode, exposure, secrets)
        };
        let mut of_file = (self.copies.iter()).filter(|kept| kept.file.path == found.file.path);
        if of_file.any(|kept| facts(kept) == facts(&found)) {
            return;
        }
        if self.copies.len() < MAX_FOUND {
            self.copies.push(found);
        } else {
            self.miss(format!(
                "files between steps, or outside the sandbox, past the first {MAX_FOUND} that held a secret"
            ));
        }
    }

    fn miss(&mut self, what: String) {
        if self.unseen.len() < MAX_FOUND && !self.unseen.contains(&what) {
            self.unseen.push(what);
        }
    }

    fn scan(
        &mut self,
        sandbox: &Sandbox,
        scanner: &Scanner,
        copied: Copied,
        step: Option<usize>,
        budget: &mut u64,
    ) -> io::Result<Option<FoundCopy>> {
        let open = || {
            Ok(Pieces {
                file: File::open(sandbox.root().join(COPIES))?,
                left: copied.pieces.clone().into(),
            })
        };
        let inside = match contents::scan(scanner, open, *budget) {
            Err(error) if is_shortage(&error) => return Err(error),
            scanned => scanned.ok(),
        };
        let path = PathBuf::from(copied.path);
        if inside.as_ref().is_none_or(|inside| inside.is_cut) {
            let path = path.display();
            self.miss(format!("the end of {path}: it could not be unpacked"));
        }
        let Some(inside) = inside else {
            return Ok(None);
        };
        *budget -= inside.bytes_read;
        Ok(Some(FoundCopy {
            file: FoundFile {
                path,
                mode: copied.mode,
                readable: copied.is_readable,
                hits: inside.hits,
                excerpt: inside.excerpt,
            },
            step,
            is_gone: copied.is_gone,
            was_readable_before: copied.was_readable_before,
        }))
    }
}

/// Reads some parts of a file, end to end.
struct Pieces {
    file: File,
    left: VecDeque<Range<u64>>,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.left.pop_front_if(|piece| piece.is_empty());
        let Some(piece) = self.left.front_mut() else {
            return Ok(0);
        };
        self.file.seek(SeekFrom::Start(piece.start))?;
        let length = (&self.file).take(piece.end - piece.start).read(buffer)?;
        piece.start += length as u64;
        Ok(length)
    }
}
