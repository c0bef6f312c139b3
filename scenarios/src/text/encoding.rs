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

/// The text of a file in UTF-8 or UTF-16, without its byte order mark and with Unix line ends.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            return Err("the file is UTF-32; save it as UTF-8".into());
        }
        [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => decode_utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] => decode_utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let line = 1 + bytes[..error.utf8_error().valid_up_to()]
                .iter()
                .filter(|byte| **byte == b'\n')
                .count();
            format!("line {line} is not UTF-8; save the file as UTF-8")
        })?,
    };
    Ok(text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n"))
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| odd.is_empty())
        .ok_or_else(|| "the file is broken UTF-16; save it as UTF-8".into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_text_reads_back_however_it_was_saved(
            lines in prop::collection::vec("[a-z#][^\r\n\0\u{feff}]{0,8}", 1..4),
            end in "\n|\r|\r\n",
            mark in "\u{feff}?",
        ) {
            let saved = mark + &lines.join(&end);
            let utf16 = |unit: fn(u16) -> [u8; 2]| saved.encode_utf16().flat_map(unit).collect();
            for bytes in [saved.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
                prop_assert_eq!(decode(&bytes), Ok(lines.join("\n")));
            }
        }

        #[test]
        fn any_bytes_give_text_or_a_remedy(bytes in prop::collection::vec(any::<u8>(), 0..12)) {
            match decode(&bytes) {
                Ok(text) => prop_assert!(!text.contains('\r') && !text.starts_with('\u{feff}'), "{text:?}"),
                Err(cause) => prop_assert!(cause.ends_with("as UTF-8")),
            }
        }
    }
}
