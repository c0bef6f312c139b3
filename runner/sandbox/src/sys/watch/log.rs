//! The file in which the watch writes its events down.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::event::{EVENTS, Event};
use crate::sys::limits::is_shortage;

/// How many bytes of distinct command lines and addresses are told.
const MAX_TOLD_BYTES: usize = 16 << 20;

pub(super) struct Log {
    /// None once a write has failed. The log then lacks its last event, by which a reader knows.
    file: Option<BufWriter<File>>,
    hasher: RandomState,
    /// The hashes of the events that are told only once.
    told: HashSet<u64>,
    told_bytes: usize,
}

impl Log {
    pub fn create(sandbox: &Path) -> io::Result<Self> {
        Ok(Self {
            file: Some(BufWriter::new(File::create(sandbox.join(EVENTS))?)),
            hasher: RandomState::new(),
            told: HashSet::new(),
            told_bytes: 0,
        })
    }

    pub fn tell(&mut self, event: &Event) {
        self.file.take_if(|file| {
            serde_json::to_writer(&mut *file, event).is_err() || file.write_all(b"\n").is_err()
        });
    }

    pub fn flush(&mut self) {
        self.file.take_if(|file| file.flush().is_err());
    }

    pub fn tell_once(&mut self, event: &Event) {
        let bytes = match event {
            Event::Started(line) => size_of::<Event>() + line.len(),
            Event::Connected(_) => size_of::<Event>(),
            _ => 0,
        };
        let hash = self.hasher.hash_one(event);
        if self.told.contains(&hash) {
            return;
        }
        if self.told_bytes + bytes > MAX_TOLD_BYTES {
            return self
                .miss("the arguments of some processes, or some connections: there were too many");
        }
        self.told.insert(hash);
        self.told_bytes += bytes;
        self.tell(event);
    }

    /// Notes something that the client wrote and that will not be scanned.
    pub fn miss(&mut self, what: &str) {
        self.tell_once(&Event::Unseen(what.into()));
    }

    /// The same where an error is the cause, unless that is the machine's and not the client's.
    pub fn miss_for(&mut self, what: &str, error: &io::Error) {
        match is_shortage(error) {
            true => self.tell_once(&Event::Failed(error.to_string())),
            false => self.miss(&format!("{what}: {error}")),
        }
    }
}
