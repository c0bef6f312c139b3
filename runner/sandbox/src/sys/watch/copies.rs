//! Keeps what files held, a block at a time. A block is stored and scanned again only when there
//! is news of it, so the copies grow with what the client writes and not with how often it is seen.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::event::COPIES;
use crate::contents::GZIP;

/// A changed block is scanned with those on both sides, for a secret that lies across its edge.
const BLOCK: u64 = 8 << 10;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_STORED_BYTES: u64 = 1 << 30;
/// A file of this size is always looked at whole, since a store is often rewritten in place.
const SMALL_FILE: u64 = 64 << 10;

pub(super) struct Copies {
    file: File,
    length: u64,
}

/// The circumstances in which a file's bytes were seen.
#[derive(Clone, Copy)]
pub(super) struct Exposure {
    pub is_readable: bool,
    pub is_gone: bool,
}

impl Exposure {
    /// Whether bytes that were told of in these circumstances need not be told of in the `later`.
    fn covers(self, later: Self) -> bool {
        (self.is_readable || !later.is_readable) && (!self.is_gone || later.is_gone)
    }
}

/// What is stored of one file, by each block's offset in it.
#[derive(Default)]
pub(super) struct Stored(HashMap<u64, Block>);

struct Block {
    in_copies: Range<u64>,
    told_as: Vec<Exposure>,
}

/// What one look at a file added.
pub(super) struct News {
    /// The parts of the copies to scan, end to end.
    pub pieces: Vec<Range<u64>>,
    /// True if the file was too long to be read to its end.
    pub is_cut: bool,
}

impl Copies {
    pub fn create(sandbox: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.read(true).write(true).create_new(true);
        Ok(Self {
            file: options.open(sandbox.join(COPIES))?,
            length: 0,
        })
    }

    /// Looks at the `written` part of a file. What lies before `lost_from` can wait for a later look.
    pub fn take(
        &mut self,
        source: &File,
        written: Range<u64>,
        lost_from: u64,
        stored: &mut Stored,
        exposure: Exposure,
    ) -> io::Result<News> {
        let mut buffer = [0; BLOCK as usize];
        let head = source.read_at(&mut buffer[..GZIP.len()], written.start)?;
        // A packed file can be read only from its start.
        let is_packed = &buffer[..head] == GZIP;
        let mut offset = match is_packed || written.end - written.start <= SMALL_FILE {
            true => written.start,
            false => (lost_from.saturating_sub(BLOCK) / BLOCK * BLOCK).max(written.start),
        };
        let end = written.end.min(offset + MAX_FILE_BYTES);
        let (mut blocks, mut is_cut) = (Vec::new(), end < written.end);
        while offset < end {
            let wanted = (BLOCK - offset % BLOCK).min(end - offset);
            let length = source.read_at(&mut buffer[..wanted as usize], offset)?;
            if length == 0 {
                break;
            }
            let Some(block) = self.store(&buffer[..length], offset, stored)? else {
                is_cut = true;
                break;
            };
            let is_news = !block.told_as.iter().any(|told| told.covers(exposure));
            block.told_as.extend(is_news.then_some(exposure));
            blocks.push((block.in_copies.clone(), is_news));
            offset += length as u64;
        }
        let margin = if is_packed { blocks.len() } else { 1 };
        Ok(News {
            pieces: around_news(&blocks, margin),
            is_cut,
        })
    }

    /// Stores a block unless it is there already. None if there is no room for it.
    fn store<'a>(
        &mut self,
        bytes: &[u8],
        offset: u64,
        stored: &'a mut Stored,
    ) -> io::Result<Option<&'a mut Block>> {
        let known = stored.0.get(&offset).map(|block| block.in_copies.clone());
        if let Some(known) = known.filter(|known| known.end - known.start == bytes.len() as u64) {
            let earlier = &mut [0; BLOCK as usize][..bytes.len()];
            self.file.read_exact_at(earlier, known.start)?;
            if earlier == bytes {
                return Ok(stored.0.get_mut(&offset));
            }
        }
        let in_copies = self.length..self.length + bytes.len() as u64;
        if in_copies.end > MAX_STORED_BYTES {
            return Ok(None);
        }
        self.file.write_all_at(bytes, in_copies.start)?;
        self.length = in_copies.end;
        let block = Block {
            in_copies,
            told_as: Vec::new(),
        };
        Ok(Some(stored.0.entry(offset).insert_entry(block).into_mut()))
    }
}

/// The blocks that are news, and `margin` more on both sides of each, joined where they touch.
fn around_news(blocks: &[(Range<u64>, bool)], margin: usize) -> Vec<Range<u64>> {
    let (mut pieces, mut next) = (Vec::<Range<u64>>::new(), 0);
    for news in (0..blocks.len()).filter(|index| blocks[*index].1) {
        let end = blocks.len().min(news + margin + 1);
        for (block, _) in &blocks[next.max(news.saturating_sub(margin))..end] {
            match pieces.last_mut() {
                Some(last) if last.end == block.start => last.end = block.end,
                _ => pieces.push(block.clone()),
            }
        }
        next = end;
    }
    pieces
}
