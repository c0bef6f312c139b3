//! Notices when the machine runs short of descriptors or processes.
//!
//! A shortage shows in too many places to be caught in each: a fake that cannot accept, a browser
//! that cannot connect, a client that cannot fork. So the supply is measured while a client runs.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use authstage_sandbox::sys::{check_descriptors, open_file_limit, task_room};

/// Descriptors that one scenario may have open, and that the rest of the program may.
const FILES_OF_SCENARIO: u64 = 48;
const FILES_OF_PROGRAM: u64 = 32;
/// Processes and threads that one scenario may have, with those of its supervisor.
pub const TASKS_OF_SCENARIO: u64 = 64;
/// With less than this left, something may have been refused between two looks.
const SPARE_FILES: u64 = 8;
const SPARE_TASKS: u64 = TASKS_OF_SCENARIO / 4;
const BETWEEN_LOOKS: Duration = Duration::from_millis(25);
/// Counting processes can take a read for each, so it is done at fewer looks.
const LOOKS_FOR_EACH_COUNT: usize = 10;

/// How many scenarios the machine has room for at once: at least one, and at most `wanted`.
pub fn room_for_scenarios(wanted: u64) -> u64 {
    let by_files = open_file_limit().saturating_sub(FILES_OF_PROGRAM) / FILES_OF_SCENARIO;
    let by_tasks = task_room(wanted * TASKS_OF_SCENARIO) / TASKS_OF_SCENARIO;
    by_files.min(by_tasks).max(1)
}

/// Fails if there are too few descriptors for even one scenario.
pub fn check_files_for_scenario() -> Result<()> {
    let needed = FILES_OF_SCENARIO + 2 * SPARE_FILES;
    check_descriptors(needed).with_context(|| {
        format!("a scenario needs room for {needed} more open files; raise `ulimit -n`")
    })
}

/// Does `work`, and also says whether the machine had enough of everything meanwhile.
pub async fn measuring<T>(work: impl Future<Output = T>) -> (T, Result<()>) {
    let mut work = std::pin::pin!(work);
    tokio::select! {
        biased;
        done = &mut work => (done, check_files().and_then(|()| check_tasks())),
        shortage = until_shortage() => (work.await, shortage),
    }
}

async fn until_shortage() -> Result<()> {
    loop {
        for _ in 0..LOOKS_FOR_EACH_COUNT {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            check_files()?;
        }
        check_tasks()?;
    }
}

fn check_files() -> Result<()> {
    check_descriptors(SPARE_FILES)
        .context("Authstage ran short of open files; raise `ulimit -n`, or lower --jobs")
}

fn check_tasks() -> Result<()> {
    ensure!(
        task_room(SPARE_TASKS) == SPARE_TASKS,
        "the machine ran short of processes; raise `ulimit -u` or the container's limit, or lower --jobs"
    );
    Ok(())
}
