//! Whether processes are at work, as `/proc` shows it. Where there is no `/proc`, they look idle.

use std::fs;
use std::path::Path;
use std::time::Duration;

/// The unit of the times in `stat`, which is the same on every Linux.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, Copy, Default)]
pub struct Activity {
    /// A thread is running, or waiting for a core.
    pub is_runnable: bool,
    /// A process is stopped, by a signal or by a debugger.
    pub is_halted: bool,
    /// What they have used so far, with their children that have ended.
    pub cpu: Duration,
}

impl Activity {
    pub fn of(pids: &[u32]) -> Self {
        let is_runnable = |pid: &u32| {
            let mut threads = fs::read_dir(format!("/proc/{pid}/task"))
                .into_iter()
                .flatten()
                .flatten();
            threads.any(|thread| fields(&thread.path()).starts_with('R'))
        };
        let stats = Vec::from_iter(
            pids.iter()
                .map(|pid| fields(format!("/proc/{pid}").as_ref())),
        );
        Self {
            is_runnable: pids.iter().any(is_runnable),
            cpu: CLOCK_TICK * stats.iter().map(|stat| cpu_ticks(stat)).sum::<u32>(),
            is_halted: stats.iter().any(|stat| stat.starts_with(['T', 't'])),
        }
    }
}

/// The `stat` of a process or thread from its state on. The name before that may hold anything.
pub(super) fn fields(folder: &Path) -> String {
    let stat = fs::read(folder.join("stat")).unwrap_or_default();
    after_name(&String::from_utf8_lossy(&stat)).to_owned()
}

fn after_name(stat: &str) -> &str {
    stat.rsplit_once(") ").map_or("", |(_, fields)| fields)
}

/// The sum of `utime`, `stime`, `cutime` and `cstime`.
fn cpu_ticks(fields: &str) -> u32 {
    fields
        .split(' ')
        .skip(11)
        .take(4)
        .flat_map(str::parse::<u32>)
        .sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_name_hides_the_state_or_the_times(name in "[() S1\né]{0,15}") {
            let stat = format!("7 ({name}) R 1 7 7 0 -1 0 9 9 9 9 1 20 300 4000 20 0");
            prop_assert!(after_name(&stat).starts_with('R'));
            prop_assert_eq!(cpu_ticks(after_name(&stat)), 4321);
        }
    }

    #[test]
    #[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
    fn a_process_that_looks_at_itself_is_runnable() {
        assert!(Activity::of(&[std::process::id()]).is_runnable);
    }
}
