//! How many more processes and threads this user may start. Where there is no `/proc`, any number.

use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit, getuid};

/// The map of user ids outside any user namespace.
const WHOLE_MACHINE: [&str; 3] = ["0", "0", "4294967295"];

/// How many more can be started now, counted no further than `enough`.
pub fn task_room(enough: u64) -> u64 {
    let rooms = [room_of_user(enough), room_of_groups()];
    rooms.into_iter().flatten().fold(enough, u64::min)
}

/// What `ulimit -u` leaves. It does not bind the machine's own root.
fn room_of_user(enough: u64) -> Option<u64> {
    let (limit, user) = (getrlimit(Resource::Nproc).current?, getuid());
    let map = fs::read_to_string("/proc/self/uid_map").unwrap_or(WHOLE_MACHINE.join(" "));
    let map = Vec::from_iter(map.split_whitespace());
    if user.is_root() && map.starts_with(&["0", "0"]) {
        return None;
    }
    // The count for the whole machine takes one read, and is mostly far below the limit.
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    let of_machine: u64 = load.split([' ', '/']).nth(4)?.parse().ok()?;
    if of_machine + enough <= limit {
        return None;
    }
    let threads_if_own = |process: fs::DirEntry| {
        process.file_name().to_str()?.parse::<u32>().ok()?;
        // A user namespace has a count of its own, and cannot see the namespace of a process outside.
        if map != WHOLE_MACHINE {
            process.path().join("ns/user").read_link().ok()?;
        }
        let status = fs::read(process.path().join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let number = |key| {
            let line = status.lines().find_map(|line| line.strip_prefix(key))?;
            line.split_whitespace().next()?.parse::<u64>().ok()
        };
        match number("Uid:")? == u64::from(user.as_raw()) {
            true => number("Threads:"),
            false => None,
        }
    };
    let processes = fs::read_dir("/proc").ok()?.flatten();
    Some(limit.saturating_sub(processes.filter_map(threads_if_own).sum()))
}

/// What the `pids.max` of this process's control groups leave, as a container or systemd sets it.
fn room_of_groups() -> Option<u64> {
    let room = |group: &Path| {
        let number = |name| {
            let text = fs::read_to_string(group.join(name)).ok()?;
            text.trim().parse::<u64>().ok()
        };
        Some(number("pids.max")?.saturating_sub(number("pids.current")?))
    };
    let least_room = |membership: &str| {
        let folder = match membership.split_once(':')?.1.split_once(':')? {
            ("", group) => format!("/sys/fs/cgroup{group}"),
            ("pids", group) => format!("/sys/fs/cgroup/pids{group}"),
            _ => return None,
        };
        Path::new(&folder).ancestors().filter_map(room).min()
    };
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    memberships.lines().filter_map(least_room).min()
}
