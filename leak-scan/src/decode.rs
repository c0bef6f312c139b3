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
    bytes.resize(written + limit, 0);
    let room = &mut bytes[..];
    while read < limit {
        let first = read;
        let Classes {
            mut kept,
            mut escapes,
        } = Classes::of(&input[first..limit]);
        read = limit.min(first + BLOCK);
        loop {
            let before_escape = kept & !escapes & escapes.wrapping_sub(1);
            if before_escape != 0 {
                let bit = before_escape.trailing_zeros();
                let origin = Origin::plain(offset + first as u64 + u64::from(bit));
                origins.begin_group(written, origin, (before_escape >> bit) as u32);
                written += gather(&input[first..], before_escape, &mut room[written..]);
            }
            if escapes == 0 {
                break;
            }
            let bit = escapes.trailing_zeros() as usize;
            let start = first + bit;
            let (decoded, len) = read_escape(&input[start..]);
            if let Some(decoded) = decoded.filter(|byte| is_token_byte(*byte)) {
                room[written] = decoded;
                let origin = Origin::escaped(offset + start as u64, len, input[start]);
                origins.begin_group(written, origin, 1);
                written += 1;
            }
            if bit + len >= BLOCK {
                read = start + len;
                break;
            }
            read = read.max(start + len);
            kept &= u64::MAX << (bit + len);
            escapes &= u64::MAX << (bit + len);
        }
    }
    bytes.truncate(written);
    read
}

/// Copies the bytes of a block that have a bit in `wanted`, and says how many there were.
#[inline]
fn gather(input: &[u8], mut wanted: u64, room: &mut [u8]) -> usize {
    if wanted == (1 << BLOCK) - 1 {
        room[..BLOCK].copy_from_slice(&input[..BLOCK]);
        return BLOCK;
    }
    let mut count = 0;
    while wanted != 0 {
        room[count] = input[wanted.trailing_zeros() as usize];
        count += 1;
        wanted &= wanted - 1;
    }
    count
}
