//! Reads the files in which secrets were found, to see which of them are logs.

use std::io::Read;

use authstage_judge::reads_as_log;
use authstage_judge::record::SecretFile;
use authstage_sandbox::Sandbox;
use flate2::read::MultiGzDecoder;

const GZIP: &[u8] = b"\x1f\x8b";
/// No more than this is unpacked.
const MAX_BYTES: u64 = 16 << 20;

/// A file that can no longer be read is not marked.
pub fn mark_logs(sandbox: &Sandbox, files: &mut [SecretFile]) {
    for file in files {
        // `read` starts from the home, and these paths from the folder above it.
        let contents = file
            .path
            .to_str()
            .and_then(|path| sandbox.read(&format!("../{path}")));
        file.reads_as_log =
            contents.is_some_and(|(bytes, _)| reads_as_log(&unpacked(bytes), &file.sightings));
    }
}

fn unpacked(bytes: Vec<u8>) -> Vec<u8> {
    if !bytes.starts_with(GZIP) {
        return bytes;
    }
    let mut text = Vec::new();
    // A log that is still being written has no proper end, and what came before that is enough.
    let _ = MultiGzDecoder::new(&bytes[..])
        .take(MAX_BYTES)
        .read_to_end(&mut text);
    text
}
