//! The process tree, as `/proc` shows it. Where there is no `/proc`, it looks empty.

use std::fs;
use std::path::Path;

use super::activity::fields;

/// Whether descendants and their arguments can be seen on this system.
pub fn is_visible() -> bool {
    Path::new("/proc/self/cmdline").exists()
}

/// Every process below `root`.
pub fn descendants(root: u32) -> Vec<u32> {
    // Some kernels are built without the lists of children.
    let by_parent = (!Path::new("/proc/thread-self/children").exists()).then(parents);
    let children_of = |pid: u32| match &by_parent {
        Some(all) => all
            .iter()
            .filter(|(_, parent)| *parent == pid)
            .map(|(child, _)| *child)
            .collect(),
        None => listed_children(pid),
    };
    let mut found: Vec<u32> = children_of(root);
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(children_of(pid));
        next += 1;
    }
    found
}

/// A process's arguments, each ended by a zero byte.
pub fn command_line(pid: u32) -> Vec<u8> {
    fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

/// The value that a variable had when a process started.
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let all = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut pairs = all.split(|byte| *byte == 0).flat_map(str::from_utf8);
    pairs.find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
}

fn listed_children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter_map(|child| child.parse().ok())
        .collect()
}

fn parents() -> Vec<(u32, u32)> {
    let parent_of = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        Some((pid, fields(&entry.path()).split(' ').nth(1)?.parse().ok()?))
    };
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(parent_of)
        .collect()
}
