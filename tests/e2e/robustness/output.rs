//! A reader looks at a client's output only when its count changes, so the count may not run ahead.

use std::path::Path;

use authstage_sandbox::{Launch, Processes, Program, Stdin};
use tempfile::TempDir;

use crate::common::SCENARIO;

/// How much is counted and how much can be read, once a command has printed five bytes.
async fn counted_and_readable(spool_folder: &Path) -> (u64, u64) {
    let processes = Processes::start(Path::new(SCENARIO), spool_folder.into()).unwrap();
    let program = Program {
        argv: vec!["/bin/sh".into(), "-c".into(), "printf hello".into()],
        env: Vec::new(),
        cwd: "/".into(),
        pty: false,
        heeds_modes: false,
    };
    let launch = Launch {
        program,
        tag: "call",
        step: None,
        stdin: Stdin::Empty,
    };
    let process = processes.spawn(launch).await.unwrap().unwrap();
    let mut readable = 0;
    for output in &process.outputs {
        output.closed().await;
        readable += output.read(0, usize::MAX).len() as u64;
    }
    let counted = processes.output_bytes();
    processes.finish().await;
    (counted, readable)
}

#[tokio::test]
async fn output_counts_only_once_it_is_stored() {
    let folder = TempDir::new().unwrap();
    assert_eq!(counted_and_readable(folder.path()).await, (5, 5));

    // With no folder the bytes stay for ever between being received and being stored.
    let missing = folder.path().join("missing");
    assert_eq!(counted_and_readable(&missing).await, (0, 0));
}
