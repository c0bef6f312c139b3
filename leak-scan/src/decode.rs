//! Reduces input to the characters that a token can hold, remembering where each came from.

use crate::classify::{BLOCK, Classes, is_token_byte};
use crate::escape::read_escape;
use crate::origin::{Origin, Origins};

/// Decodes `input`, which begins at `offset` in the stream, until `limit` bytes are used.
/// An escape may run past the limit. Returns how many bytes were used.
pub(crate) fn decode(
    input: &[u8],
    limit: usize,
    offset: u64,
    bytes: &mut Vec<u8>,
    origins: &mut Origins,
) -> usize {
    let (mut read, mut written) = (0, bytes.len());
    bytes.resize(written + limit + BLOCK, 0);
    let room = &mut bytes[..];
    while read < limit {
        let first = read;
        let Classes { kept, escapes } = Classes::of(&input[first..limit]);
        read = limit.min(first + BLOCK);
        let mut pending = kept | escapes;
        while pending != 0 {
            let bit = pending.trailing_zeros() as usize;
            let start = first + bit;
            let len = if kept >> bit & 1 == 1 {
                let len = (kept >> bit).trailing_ones() as usize;
                // A copy of fixed size is quicker, and what follows overwrites the excess.
                match input.get(start..start + BLOCK) {
                    Some(block) => room[written..][..BLOCK].copy_from_slice(block),
                    None => copy_last(&input[start..], &mut room[written..]),
                }
                origins.begin_run(written, Origin::plain(offset + start as u64));
                written += len;
                len
            } else {
                let (decoded, len) = read_escape(&input[start..]);
                if let Some(decoded) = decoded.filter(|byte| is_token_byte(*byte)) {
                    room[written] = decoded;
                    let origin = Origin::escaped(offset + start as u64, len, input[start]);
                    origins.begin_run(written, origin);
                    written += 1;
                }
                read = read.max(start + len);
                len
            };
            pending &= u64::MAX << (bit + len).min(BLOCK);
        }
    }
    bytes.truncate(written);
    read
}

#[cold]
fn copy_last(last: &[u8], room: &mut [u8]) {
    room[..last.len()].copy_from_slice(last);
}
