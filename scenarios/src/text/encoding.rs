//! A file's text, however an editor saved it.

use std::io::Read;
use std::path::Path;

/// The size past which a file is refused.
pub const MAX_BYTES: u64 = 1 << 20;

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let cannot_read = |error| format!("cannot read the file: {error}");
    // Opening a FIFO would wait for a writer.
    if !path.metadata().map_err(cannot_read)?.is_file() {
        return Err("this is not a regular file".into());
    }
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(cannot_read)?;
    file.take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(cannot_read)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!(
            "the file is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        ));
    }
    Ok(bytes)
}

/// The text of a file, with Unix line ends. It is UTF-8, unless a byte order mark says UTF-16.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // A tool that adds a byte order mark may add it to a file which has one.
    let text = text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    // No file that we read may hold a NUL, and text in another encoding is full of them.
    let is_bad = |c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER);
    match text.lines().position(|line| line.contains(is_bad)) {
        Some(index) => Err(format!(
            "line {} is not {} text; save the file as UTF-8",
            index + 1,
            encoding.name()
        )),
        None => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        for (bytes, cause) in [
            (&b"a\r\ncaf\xe9"[..], "line 2 is not UTF-8 text"),
            // UTF-16 with no byte order mark.
            (b"a\0=\0", "line 1 is not UTF-8 text"),
            // UTF-32, whose byte order mark starts like that of UTF-16.
            (b"\xff\xfe\0\0a\0\0\0", "line 1 is not UTF-16LE text"),
            (b"\xfe\xff\0\n\0", "line 2 is not UTF-16BE text"),
        ] {
            assert_eq!(
                decode(bytes),
                Err(format!("{cause}; save the file as UTF-8"))
            );
        }
    }

    proptest! {
        #[test]
        fn any_text_reads_back_however_it_was_saved(
            lines in prop::collection::vec("[a-z#][^\r\n\0\u{feff}]{0,8}", 1..4),
            end in "\n|\r|\r\n",
            mark in "\u{feff}?",
        ) {
            let saved = lines.join(&end);
            let marked = format!("\u{feff}{saved}");
            let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
            for bytes in [(mark + &saved).into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                prop_assert_eq!(decode(&bytes), Ok(lines.join("\n")));
            }
        }

        #[test]
        fn any_bytes_give_text_or_a_remedy(bytes in prop::collection::vec(any::<u8>(), 0..12)) {
            match decode(&bytes) {
                Ok(text) => prop_assert!(!text.contains(['\r', '\0']) && !text.starts_with('\u{feff}'), "{text:?}"),
                Err(cause) => prop_assert!(cause.ends_with("as UTF-8")),
            }
        }
    }
}
