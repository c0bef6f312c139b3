//! Starts the runtime, once it is plain that the machine can do what is asked of it.

use std::path::Path;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use authstage_engine::{TASKS_OF_SCENARIO, check_files_for_scenario};
use authstage_sandbox::sys::{raise_open_file_limit, task_room};
use tokio::runtime::{Builder, Runtime};

use super::failure::{Failure, Outcome};

/// Threads for blocking work. Where tokio cannot start one, it waits for ever for one to come free,
/// so these are started first and kept.
const BLOCKING_THREADS: u64 = 3;
/// Room for the few threads that are not tokio's.
const OTHER_THREADS: u64 = 4;
const KEEP_THREADS: Duration = Duration::from_secs(365 * 24 * 3600);
const THREAD_START: Duration = Duration::from_secs(20);

/// Does the work of a subcommand that starts no client.
pub fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    raise_open_file_limit();
    run_leaving(OTHER_THREADS, work)
}

/// Does the work of a subcommand that puts a client on a stage.
pub fn block_on_client(work: impl Future<Output = Outcome>) -> Outcome {
    raise_open_file_limit();
    let check = || {
        check_files_for_scenario()?;
        let temporary = std::path::absolute(tempfile::env::temp_dir())?;
        check_is_text(&temporary).context("set TMPDIR to another folder")?;
        check_is_text(&std::env::current_exe()?).context("move the `scenario` program")
    };
    check().map_err(Failure::usage)?;
    run_leaving(OTHER_THREADS + TASKS_OF_SCENARIO, work)
}

/// Paths reach a client in its command lines and config files, which are text.
fn check_is_text(path: &Path) -> Result<()> {
    ensure!(path.to_str().is_some(), "the path {path:?} is not UTF-8");
    Ok(())
}

/// `tasks` is how many processes and threads must be left once the runtime has its own.
fn run_leaving(tasks: u64, work: impl Future<Output = Outcome>) -> Outcome {
    let cores = thread::available_parallelism().map_or(1, usize::from) as u64;
    let besides = BLOCKING_THREADS + tasks;
    let room = task_room(cores + besides);
    if room <= besides {
        return Err(Failure::usage(anyhow::anyhow!(
            "this needs room for {} more processes and threads, and there is room for {room}; raise `ulimit -u` or the container's limit",
            besides + 1
        )));
    }
    let runtime = start((room - besides) as usize).context("cannot start the runtime")?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

fn start(workers: usize) -> Result<Runtime> {
    // Tokio panics if it cannot have its first thread.
    let _ = thread::Builder::new().spawn(|| ())?.join();
    let runtime = Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_keep_alive(KEEP_THREADS)
        .enable_all()
        .build()?;
    let together = Arc::new(Barrier::new(BLOCKING_THREADS as usize));
    let (started, all_started) = mpsc::channel();
    for _ in 0..BLOCKING_THREADS {
        let (together, started) = (together.clone(), started.clone());
        runtime.spawn_blocking(move || {
            together.wait();
            started.send(())
        });
    }
    if all_started.recv_timeout(THREAD_START).is_err() {
        runtime.shutdown_background();
        anyhow::bail!("the system refused a thread");
    }
    Ok(runtime)
}
