//! The scenarios that are compiled in. A suite is read when it is first wanted.

use std::sync::OnceLock;

use include_dir::{Dir, DirEntry, include_dir};

use super::entry::{ACCEPTANCE, Entry};
use super::generated;
use crate::text::Source;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/catalogue");

/// In the order that they run.
const SUITES: [&str; 21] = [
    ACCEPTANCE,
    "extension",
    "consent",
    "refresh",
    "retry",
    "time",
    "leaks",
    "storage",
    "servers",
    "users",
    "discovery",
    "registration",
    "scopes",
    "grants",
    "transport",
    "network",
    "hostile",
    "providers",
    "errors",
    "variations",
    "combinations",
];

/// The scenarios of the suites that are wanted, in the order that they run.
pub(super) fn entries(is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = &'static Entry> {
    static READ: [OnceLock<Vec<Entry>>; SUITES.len()] = [const { OnceLock::new() }; SUITES.len()];
    let wanted = (SUITES.into_iter().zip(&READ)).filter(move |(suite, _)| is_wanted(suite));
    wanted.flat_map(|(suite, entries)| entries.get_or_init(|| read(suite)))
}

pub(super) fn get(name: &str) -> Option<&'static Entry> {
    let own = name.split_once('/').map_or(ACCEPTANCE, |(suite, _)| suite);
    entries(|suite| suite == own).find(|entry| entry.name == name)
}

fn read(suite: &str) -> Vec<Entry> {
    let mut entries = generated::entries_of(suite);
    let mut pending = Vec::from_iter(FILES.get_dir(suite).into_iter().flat_map(Dir::entries));
    while let Some(next) = pending.pop() {
        match next {
            DirEntry::Dir(dir) => pending.extend(dir.entries()),
            DirEntry::File(file) => {
                let name = format!("scenarios/catalogue/{}", file.path().display());
                let source = Source::new(name, String::from_utf8_lossy(file.contents()));
                entries.extend(Entry::of_file(file.path(), Ok(source)));
            }
        }
    }
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    entries
}
