//! Reads the ends of the client's own log files.

use authstage_judge::Secrets;
use authstage_judge::record::{Snapshot, shown_path};
use authstage_report::ClientOutput;
use authstage_sandbox::Sandbox;

const MAX_FILES: usize = 4;
const TAIL_BYTES: u64 = 16 << 10;

/// One that cannot be read is left out: the scan has told of it already.
pub(super) fn read(sandbox: &Sandbox, disk: &Snapshot, secrets: &Secrets) -> Vec<ClientOutput> {
    let logs = disk.logs.iter().take(MAX_FILES).filter_map(|path| {
        let (bytes, tail) = sandbox
            .read_tail(path, secrets.scanner(), TAIL_BYTES)
            .ok()?;
        Some(ClientOutput {
            command: secrets.redact(shown_path(path)),
            stream: ClientOutput::LOG_FILE.into(),
            bytes,
            tail,
            ..ClientOutput::default()
        })
    });
    logs.collect()
}
