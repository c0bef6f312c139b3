//! Sorts bytes a block at a time into bit masks, so that decoding visits only those that matter.

use wide::u8x32;

use crate::escape::ESC;

pub(crate) const BLOCK: usize = 32;

/// The characters of a bearer token (RFC 6750), without the padding.
#[inline]
pub(crate) const fn is_token_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'-'..=b'9' | b'_' | b'~' | b'+')
}

/// A bit for each byte of a block, the first byte lowest.
pub(crate) struct Classes {
    /// The token bytes.
    pub kept: u64,
    /// Every byte that starts an escape, and some that only look as if they might.
    pub escapes: u64,
}

impl Classes {
    /// Sorts the first block of `input`, or all of it if it is shorter.
    #[inline]
    pub fn of(input: &[u8]) -> Self {
        let block = match input.first_chunk() {
            Some(block) => u8x32::from_array(*block),
            None => padded(input),
        };
        let is = |byte| block.simd_eq(u8x32::splat(byte));
        let within = |bytes: u8x32, first: u8, last: u8| {
            let distance = bytes - u8x32::splat(first);
            distance.min(u8x32::splat(last - first)).simd_eq(distance)
        };
        let mask = |bytes: u8x32| u64::from(bytes.to_bitmask());
        let lower_case = block | u8x32::splat(0x20);
        // `-`, `.` and `/` come just before the digits.
        let words = within(lower_case, b'a', b'z') | within(block, b'-', b'9');
        let kept = mask(words | is(b'_') | is(b'~') | is(b'+'));
        let (percents, backslashes, codes) = (mask(is(b'%')), mask(is(b'\\')), mask(is(ESC)));
        if percents | backslashes | codes == 0 {
            return Self { kept, escapes: 0 };
        }

        // What lies past the block may be anything, and so may what follows a zero of UTF-16.
        let unknown = mask(is(0)) | u64::MAX << input.len().min(BLOCK);
        let digits = unknown | mask(within(block, b'0', b'9') | within(lower_case, b'a', b'f'));
        let numbered = mask(is(b'u') | is(b'x') | is(b'0')) & digits >> 1;
        let named = unknown | mask(is(b'n') | is(b'r') | is(b't') | is(b'/'));
        let brackets = unknown | mask(is(b'[') | is(b'('));
        let escapes = percents & digits >> 1 & digits >> 2
            | backslashes & (numbered | named) >> 1
            | codes & brackets >> 1;
        Self { kept, escapes }
    }
}

#[cold]
fn padded(input: &[u8]) -> u8x32 {
    let mut block = [b' '; BLOCK];
    block[..input.len()].copy_from_slice(input);
    u8x32::from_array(block)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::escape::read_escape;

    proptest! {
        #[test]
        fn the_masks_agree_with_reading_byte_by_byte(
            input in prop::collection::vec(
                prop_oneof![1 => any::<u8>(), 4 => prop::sample::select(&b"%\\\x1b\0[(ux0nrt/1aFm"[..])],
                1..48,
            ),
            limit in 1..48usize,
        ) {
            let limit = limit.min(input.len());
            let Classes { kept, escapes } = Classes::of(&input[..limit]);
            prop_assert_eq!((kept | escapes) >> limit.min(BLOCK), 0);
            for (bit, byte) in input.iter().enumerate().take(limit.min(BLOCK)) {
                prop_assert_eq!(kept >> bit & 1 == 1, is_token_byte(*byte));
                let opens = matches!(*byte, b'%' | b'\\' | ESC);
                if escapes >> bit & 1 == 1 {
                    prop_assert!(opens);
                } else if opens {
                    prop_assert_eq!(read_escape(&input[bit..]), (None, 1));
                }
            }
        }
    }
}
