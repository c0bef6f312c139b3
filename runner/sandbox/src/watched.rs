//! Reads what the watch wrote down, once every process has ended.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use authstage_leak_scan::Scanner;

use crate::contents;
use crate::home::Sandbox;
use crate::scan::FoundFile;
use crate::sys::watch::{COPIES, Copied, EVENTS, Event, Touch};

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
    pub was_hindered: bool,
    pub unseen: Vec<String>,
}

impl Watched {
    /// Of the copies it keeps those that hold a secret, and those that are `wanted` whatever they hold.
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
                Event::Copied(copied) => {
                    let found = watched.scan(sandbox, scanner, copied, step, &mut budget);
                    let has_room = watched.copies.len() < MAX_FOUND;
                    watched.copies.extend(found.filter(|it| {
                        has_room && (!it.file.hits.is_empty() || wanted(&it.file.path))
                    }));
                }
                Event::Touched(path, touch) => watched.touched.push((path.into(), touch, step)),
                Event::Connected(address) => watched.connections.push(address),
                Event::KeyringRefused => watched.keyring_refused = true,
                Event::Hindered => watched.was_hindered = true,
                Event::Unseen(what) => watched.unseen.push(what),
            }
        }
        Ok(watched)
    }

    fn scan(
        &mut self,
        sandbox: &Sandbox,
        scanner: &Scanner,
        copied: Copied,
        step: Option<usize>,
        budget: &mut u64,
    ) -> Option<FoundCopy> {
        let open = || {
            let mut file = File::open(sandbox.root().join(COPIES))?;
            file.seek(SeekFrom::Start(copied.bytes.start))?;
            Ok(file.take(copied.bytes.end - copied.bytes.start))
        };
        let (inside, path) = (
            contents::scan(scanner, open, *budget),
            PathBuf::from(copied.path),
        );
        if !inside.as_ref().is_ok_and(|it| !it.is_cut) && self.unseen.len() < MAX_FOUND {
            self.unseen.push(format!(
                "the end of {}: it could not be unpacked",
                path.display()
            ));
        }
        let inside = inside.ok()?;
        *budget -= inside.bytes_read;
        Some(FoundCopy {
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
        })
    }
}
