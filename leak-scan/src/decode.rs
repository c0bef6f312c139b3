//! Reduces input to the characters that a token can hold, remembering where each came from.

use std::ops::Range;

use crate::Encoding;

const ESC: u8 = 0x1b;
/// No escape or colour code is read further than this, so it is all the lookahead needed.
pub(crate) const LONGEST_ESCAPE: usize = 128;

const KEEP: u8 = 1;
const STARTS_ESCAPE: u8 = 2;
const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'%' | b'\\' | ESC => STARTS_ESCAPE,
            other if is_token_byte(other) => KEEP,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// The characters of a bearer token (RFC 6750), without the padding.
pub(crate) const fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~' | b'+' | b'/')
}

/// The input that one decoded byte came from: 55 bits of offset, 8 of length, and a flag.
#[derive(Clone, Copy, Default)]
pub(crate) struct Origin(u64);

impl Origin {
    #[inline]
    fn new(start: u64, len: usize, percent: bool) -> Self {
        Self(start << 9 | (len as u64) << 1 | u64::from(percent))
    }

    pub fn range(self) -> Range<u64> {
        let start = self.0 >> 9;
        start..start + (self.0 >> 1 & 0xff)
    }

    /// The kind of escape that spelled the byte, if one did.
    pub fn escape(self) -> Option<Encoding> {
        match self.0 & 0x1ff {
            0b10 => None,
            bits if bits & 1 == 1 => Some(Encoding::Percent),
            _ => Some(Encoding::JsonEscaped),
        }
    }
}

/// Decodes `input`, which begins at `offset` in the stream, until `limit` bytes are used.
/// An escape may run past the limit. Returns how many bytes were used.
pub(crate) fn decode(
    input: &[u8],
    limit: usize,
    offset: u64,
    bytes: &mut Vec<u8>,
    origins: &mut Vec<Origin>,
) -> usize {
    let held = bytes.len();
    bytes.resize(held + limit, 0);
    origins.resize(held + limit, Origin::default());
    let (new_bytes, new_origins) = (&mut bytes[held..][..limit], &mut origins[held..][..limit]);
    let plain = &input[..limit];
    let (mut read, mut written) = (0, 0);
    while let Some(&byte) = plain.get(read) {
        let class = CLASSES[usize::from(byte)];
        let start = offset + read as u64;
        if class == STARTS_ESCAPE {
            let (decoded, len) = read_escape(&input[read..]);
            if let Some(decoded) = decoded.filter(|decoded| is_token_byte(*decoded)) {
                new_bytes[written] = decoded;
                new_origins[written] = Origin::new(start, len, byte == b'%');
                written += 1;
            }
            read += len;
        } else {
            // Always writing, and only sometimes advancing, keeps this loop free of branches.
            new_bytes[written] = byte;
            new_origins[written] = Origin::new(start, 1, false);
            written += usize::from(class);
            read += 1;
        }
    }
    bytes.truncate(held + written);
    origins.truncate(held + written);
    read
}

/// The byte that the escape at the start of `input` stands for, if any, and its length.
#[inline]
fn read_escape(input: &[u8]) -> (Option<u8>, usize) {
    let mut cursor = Cursor::after_first(input);
    let decoded = match input[0] {
        b'%' => cursor.percent(),
        b'\\' => cursor.backslash(),
        _ => Some(ESC.into()),
    };
    match decoded.map(u8::try_from) {
        None => (None, 1),
        Some(Ok(ESC)) => {
            let escape_len = cursor.position;
            (
                None,
                cursor
                    .terminal_code()
                    .map_or(escape_len, |()| cursor.position),
            )
        }
        Some(byte) => (byte.ok(), cursor.position),
    }
}

/// The length of the colour or cursor code at the start of `input`, which begins with ESC.
pub(crate) fn terminal_code_len(input: &[u8]) -> Option<usize> {
    let mut cursor = Cursor::after_first(input);
    cursor.terminal_code().map(|()| cursor.position)
}

/// Reads the rest of an escape, passing over the zero bytes of UTF-16.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    input: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    fn after_first(input: &'a [u8]) -> Self {
        Self {
            input: &input[..input.len().min(LONGEST_ESCAPE)],
            position: 1,
        }
    }

    fn next(&mut self) -> Option<u8> {
        self.position += usize::from(*self.input.get(self.position)? == 0);
        let byte = *self.input.get(self.position)?;
        self.position += 1;
        Some(byte)
    }

    fn number(&mut self, digits: usize, radix: u32) -> Option<u32> {
        (0..digits).try_fold(0, |value, _| {
            Some(value * radix + char::from(self.next()?).to_digit(radix)?)
        })
    }

    fn percent(&mut self) -> Option<u32> {
        let mut value = self.number(2, 16)?;
        // A URL inside a URL is encoded twice.
        while value == u32::from(b'%') {
            let mut ahead = *self;
            let Some(inner) = ahead.number(2, 16) else {
                break;
            };
            (*self, value) = (ahead, inner);
        }
        Some(value)
    }

    fn backslash(&mut self) -> Option<u32> {
        match self.next()? {
            b'u' => self.number(4, 16),
            b'x' => self.number(2, 16),
            b'0' => self.number(2, 8),
            b'n' | b'r' | b't' => Some(b' '.into()),
            b'/' => Some(b'/'.into()),
            _ => None,
        }
    }

    /// Passes over what follows ESC in `ESC [ 1;31 m` or `ESC ( B`.
    fn terminal_code(&mut self) -> Option<()> {
        match self.next()? {
            b'(' => self.next().filter(u8::is_ascii_alphanumeric).map(drop),
            b'[' => loop {
                match self.next()? {
                    0x20..=0x3f => {}
                    0x40..=0x7e => return Some(()),
                    _ => return None,
                }
            },
            _ => None,
        }
    }
}
