//! Writes a body as a string if it is UTF-8, so that a stored record can be read and searched.
//! `Bytes` reads a string and a list of bytes alike, so only the writing needs help.

use serde::Serializer;

/// For `#[serde(serialize_with)]` on a field of type `Bytes`.
pub fn serialize<S: Serializer>(body: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    match str::from_utf8(body) {
        Ok(text) => serializer.serialize_str(text),
        Err(_) => serializer.serialize_bytes(body),
    }
}
