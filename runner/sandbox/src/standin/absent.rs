//! A PATH on which nothing opens a URL, as on a server or in a container.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{env, fs, io};

use super::server::OPENERS;
use crate::sys::files::symlink;

/// What `xdg-open` and Python fall back on.
const TEXT_BROWSERS: [&str; 5] = ["elinks", "links", "links2", "lynx", "w3m"];

/// A folder that has an opener is replaced by one under `scratch`, with links to all else in it.
/// To shadow the opener would not do: a client must get the error of a program that is not there.
pub fn path_without_openers(path: &OsStr, scratch: &Path) -> io::Result<OsString> {
    let openers = || OPENERS.iter().chain(&TEXT_BROWSERS);
    let mut folders = Vec::from_iter(env::split_paths(path));
    for (index, folder) in folders.iter_mut().enumerate() {
        if !openers().any(|name| folder.join(name).exists()) {
            continue;
        }
        let copy = scratch.join(index.to_string());
        if !copy.exists() {
            fs::create_dir_all(&copy)?;
            for entry in fs::read_dir(std::path::absolute(&folder)?)? {
                let entry = entry?;
                if openers().all(|name| entry.file_name() != *name) {
                    symlink(entry.path(), copy.join(entry.file_name()))?;
                }
            }
        }
        *folder = copy;
    }
    env::join_paths(folders).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_openers_go_missing() {
        let root = tempfile::tempdir().unwrap();
        let [desktop, bare] = ["desktop", "bare"].map(|name| root.path().join(name));
        for file in [
            desktop.join("xdg-open"),
            desktop.join("node"),
            bare.join("sh"),
        ] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let path = env::join_paths([&desktop, &bare]).unwrap();
        let path = path_without_openers(&path, &root.path().join("scratch")).unwrap();
        let has = |name| env::split_paths(&path).any(|folder| folder.join(name).exists());
        assert_eq!(["xdg-open", "node", "sh"].map(has), [false, true, true]);
        assert_eq!(env::split_paths(&path).last(), Some(bare));
    }
}
