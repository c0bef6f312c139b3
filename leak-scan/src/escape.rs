//! Reads one percent escape, backslash escape or terminal code.

pub(crate) const ESC: u8 = 0x1b;
/// No escape or colour code is read further than this, so it is all the lookahead needed.
pub(crate) const LONGEST_ESCAPE: usize = 128;
/// The value of each byte as a hex digit, or 255.
const DIGITS: [u8; 256] = {
    let mut digits = [u8::MAX; 256];
    let mut byte = 0;
    while byte < 256 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            digits[byte] = digit as u8;
        }
        byte += 1;
    }
    digits
};

/// The byte that the escape at the start of `input` stands for, if any, and its length.
#[inline(always)]
pub(crate) fn read_escape(input: &[u8]) -> (Option<u8>, usize) {
    // The commonest escape, without the allowances that the others need.
    if let [b'%', high, low, ..] = *input {
        let [high, low] = [high, low].map(|digit| DIGITS[usize::from(digit)]);
        let byte = high << 4 | low;
        if high | low < 16 && !matches!(byte, b'%' | b'\\' | ESC) {
            return (Some(byte), 3);
        }
    }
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
        match self.take()? {
            0 => self.take(),
            byte => Some(byte),
        }
    }

    fn take(&mut self) -> Option<u8> {
        let byte = *self.input.get(self.position)?;
        self.position += 1;
        Some(byte)
    }

    #[inline(always)]
    fn number(&mut self, digits: usize, radix: u32) -> Option<u32> {
        (0..digits).try_fold(0, |value, _| {
            let digit = u32::from(DIGITS[usize::from(self.next()?)]);
            (digit < radix).then(|| value * radix + digit)
        })
    }

    #[inline(always)]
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
        // JSON inside a URL has its backslashes encoded.
        let mut ahead = *self;
        if value == u32::from(b'\\')
            && let Some(inner) = ahead.backslash()
        {
            (*self, value) = (ahead, inner);
        }
        Some(value)
    }

    #[inline(always)]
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
    #[inline(always)]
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
