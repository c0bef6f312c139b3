//! Follows the files that a client writes, and copies what a later look would miss.
//!
//! Each method is called before the call that it is named for has happened, and that call may fail.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::Access;

use super::copies::{Copies, Exposure, Stored};
use super::event::{Copied, Event, Touch, Watch};
use super::log::Log;
use super::paths;
use crate::sys::files;

const MAX_FILES: usize = 200_000;
/// How many reads and writes are told in one step.
const MAX_TOUCHES: usize = 20_000;
/// After this many removals, the files that are really gone are forgotten.
const REMOVALS_BETWEEN_SWEEPS: usize = 4096;

pub(super) struct Written {
    pub log: Log,
    sandbox: PathBuf,
    /// Nothing in these folders is followed.
    passed_over: Vec<PathBuf>,
    follows_reads: bool,
    files: BTreeMap<PathBuf, Tracked>,
    removals: usize,
    touched: HashSet<(PathBuf, Touch)>,
    copies: Copies,
}

#[derive(Default)]
struct Tracked {
    /// What lies before this offset was there already.
    from: u64,
    /// The last mode under which others could read it. Whoever opened it then can read what is written later.
    readable_as: Option<u32>,
    is_readable: bool,
    /// True if whether there is a file depends on a call whose outcome the watch does not see.
    may_be_missing: bool,
    /// Its size and time when it was last copied whole.
    copied: Option<(u64, Option<SystemTime>)>,
    stored: Stored,
}

impl Tracked {
    fn in_doubt(from: u64) -> Self {
        Self {
            from,
            may_be_missing: true,
            ..Self::default()
        }
    }
}

/// Why a file is copied now.
#[derive(Clone, Copy)]
enum Occasion {
    /// It stays, but a scan of the sandbox will miss it or take it for private.
    Staying,
    /// Its bytes from this offset on are about to go.
    LosingFrom(u64),
}

impl Written {
    pub fn new(watch: &Watch) -> io::Result<Self> {
        let sandbox = Path::new(&watch.sandbox).canonicalize()?;
        let given = watch
            .passed_over
            .iter()
            .flat_map(|it| Path::new(it).canonicalize());
        Ok(Self {
            passed_over: given.chain(["/proc".into(), "/sys".into()]).collect(),
            log: Log::create(&sandbox)?,
            copies: Copies::create(&sandbox)?,
            follows_reads: watch.follows_reads,
            files: BTreeMap::new(),
            removals: 0,
            touched: HashSet::new(),
            sandbox,
        })
    }

    /// `new_mode` is the one that the file would be made with.
    pub fn open(
        &mut self,
        path: PathBuf,
        flags: i32,
        new_mode: impl FnOnce() -> io::Result<u32>,
    ) -> io::Result<()> {
        let has = |flag| flags & flag != 0;
        if self.passed_over.iter().any(|top| path.starts_with(top)) {
            return Ok(());
        }
        let about = match paths::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && has(libc::O_CREAT) => None,
            Ok(about) if !about.is_file() || (has(libc::O_CREAT) && has(libc::O_EXCL)) => {
                return Ok(());
            }
            about => Some(about?),
        };
        if !has(libc::O_WRONLY | libc::O_TRUNC | libc::O_APPEND) && self.files.contains_key(&path) {
            self.touch(&path, Touch::Read);
        }
        if !has(libc::O_ACCMODE) {
            return Ok(());
        }
        let mode = match &about {
            Some(about) => {
                paths::reach(&path, |path| {
                    Ok(rustix::fs::access(path, Access::WRITE_OK)?)
                })?;
                files::mode(about)
            }
            None => {
                self.files.remove(&path);
                new_mode()?
            }
        };
        self.touch(&path, Touch::Wrote);
        if has(libc::O_TRUNC) {
            self.truncate(&path, 0);
        }
        let appends_at = about
            .filter(|_| has(libc::O_APPEND) && !has(libc::O_TRUNC))
            .map_or(0, |about| about.len());
        let mut tracked = (self.files.remove(&path)).unwrap_or(Tracked::in_doubt(appends_at));
        tracked.from = tracked.from.min(appends_at);
        (tracked.may_be_missing, tracked.copied) = (false, None);
        self.follow(path.clone(), tracked);
        self.set_mode(&path, mode);
        Ok(())
    }

    fn follow(&mut self, path: PathBuf, tracked: Tracked) {
        if self.files.len() < MAX_FILES {
            self.files.insert(path, tracked);
        } else {
            self.log
                .miss("some files between steps, or outside the sandbox: there were too many");
        }
    }

    pub fn set_mode(&mut self, path: &Path, mode: u32) {
        let Some(tracked) = self.files.get_mut(path) else {
            if mode & 0o011 == 0 {
                for file in self.at_or_below(path) {
                    self.hide(&file, Occasion::Staying);
                }
            }
            return;
        };
        if !others_can_read(&self.sandbox, path, mode) {
            self.hide(path, Occasion::Staying);
        } else if !tracked.is_readable {
            (tracked.readable_as, tracked.is_readable, tracked.copied) =
                (Some(mode & 0o777), true, None);
        }
    }

    /// Others are about to lose sight of a file.
    fn hide(&mut self, path: &Path, occasion: Occasion) {
        if let Some((path, mut tracked)) = self.files.remove_entry(path) {
            if tracked.is_readable || self.is_readable(&path) {
                self.copy(&path, &mut tracked, occasion);
            }
            tracked.is_readable = false;
            self.files.insert(path, tracked);
        }
    }

    /// A private file that is gone by the end of its step has done no harm.
    pub fn truncate(&mut self, path: &Path, length: u64) {
        if let Some((path, mut tracked)) = self.files.remove_entry(path) {
            if tracked.readable_as.is_some() || self.is_readable(&path) {
                self.copy(&path, &mut tracked, Occasion::LosingFrom(length));
            }
            (tracked.from, tracked.copied) = (tracked.from.min(length), None);
            self.files.insert(path, tracked);
        }
    }

    pub fn remove(&mut self, path: &Path) {
        let Some(from) = self.files.get(path).map(|tracked| tracked.from) else {
            return;
        };
        self.truncate(path, 0);
        self.leave(path, from);
    }

    /// Returns what is known of a file that is about to go, and follows its path in case it stays.
    fn leave(&mut self, path: &Path, from: u64) -> Option<Tracked> {
        let known = self.files.insert(path.into(), Tracked::in_doubt(from));
        self.removals += 1;
        known
    }

    /// Renames a file, or a folder with all that is in it.
    pub fn rename(&mut self, from: &Path, to: PathBuf) -> io::Result<()> {
        let about = paths::reach(from, Path::symlink_metadata)?;
        // What counts for a folder is whether the folders that it is moved into let others through.
        let mode = if about.is_dir() {
            0o044
        } else {
            files::mode(&about)
        };
        let stays_in_sight = others_can_read(&self.sandbox, &to, mode);
        if to != from {
            self.remove(&to);
        }
        for old in self.at_or_below(from) {
            if !stays_in_sight {
                self.hide(&old, Occasion::LosingFrom(0));
            }
            let mut new = to.clone();
            new.extend(old.strip_prefix(from).into_iter().flatten());
            if let Some(mut moved) = self.leave(&old, self.files[&old].from) {
                (moved.copied, moved.stored) = (None, Stored::default());
                self.touch(&new, Touch::Wrote);
                self.follow(new, moved);
            }
        }
        if about.is_file() && stays_in_sight {
            self.set_mode(&to, mode);
        }
        Ok(())
    }

    /// Gives a name to a file that has one already, or that was opened with none.
    pub fn link(&mut self, from: &Path, to: PathBuf) {
        let known = self.files.get(from).map(|tracked| tracked.from);
        if (known.is_some() || paths::is_missing(from)) && paths::is_missing(&to) {
            self.follow(to, Tracked::in_doubt(known.unwrap_or(0)));
        }
    }

    /// Forgets the files that are gone, if there may be many.
    pub fn sweep(&mut self) {
        if self.removals >= REMOVALS_BETWEEN_SWEEPS {
            self.removals = 0;
            self.files
                .retain(|path, tracked| !(tracked.may_be_missing && paths::is_missing(path)));
        }
    }

    /// Copies what the scan of the sandbox will not see, or will take for private.
    pub fn end_step(&mut self, next: Option<usize>) {
        let mut all = std::mem::take(&mut self.files);
        for (path, tracked) in &mut all {
            if !path.starts_with(&self.sandbox)
                || (tracked.readable_as.is_some() && !self.is_readable(path))
            {
                self.copy(path, tracked, Occasion::Staying);
            }
        }
        self.files = all;
        self.touched.clear();
        self.log.tell(&Event::Step(next));
    }

    fn copy(&mut self, path: &Path, tracked: &mut Tracked, occasion: Occasion) {
        let Err(error) = self.try_copy(path, tracked, occasion) else {
            return;
        };
        match error.raw_os_error() {
            // The file is gone, or a link or a socket has taken its place.
            Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP | libc::ENXIO) => {}
            _ => (self.log).miss_for("a file between steps, or outside the sandbox", &error),
        }
    }

    fn try_copy(
        &mut self,
        path: &Path,
        tracked: &mut Tracked,
        occasion: Occasion,
    ) -> io::Result<()> {
        let file = paths::reach(path, files::open_to_read)?;
        let about = file.metadata()?;
        let (mode, state) = (files::mode(&about), (about.len(), about.modified().ok()));
        if !about.is_file() {
            return Ok(());
        }
        // The watch does not see every change of a mode, so it goes by the one that is there now.
        let is_readable = others_can_read(&self.sandbox, path, mode);
        if is_readable && !tracked.is_readable {
            (tracked.readable_as, tracked.copied) = (Some(mode), None);
        }
        tracked.is_readable = is_readable;
        if tracked.copied == Some(state) {
            return Ok(());
        }
        // Another program may have emptied it since.
        if about.len() < tracked.from {
            tracked.from = 0;
        }
        let (is_gone, lost_from) = match occasion {
            Occasion::Staying => (false, 0),
            Occasion::LosingFrom(offset) => (true, offset),
        };
        let exposure = Exposure {
            is_readable,
            is_gone,
        };
        let (written, stored) = (tracked.from..about.len(), &mut tracked.stored);
        let news = (self.copies).take(&file, written, lost_from, stored, exposure)?;
        tracked.copied = (!is_gone).then_some(state);
        if news.is_cut {
            self.log.miss(
                "a part of what was written between steps, or outside the sandbox: it was too much",
            );
        }
        if !news.pieces.is_empty() {
            self.log.tell(&Event::Copied(Copied {
                path: self.shown(path).into(),
                mode: tracked.readable_as.unwrap_or(mode),
                is_readable,
                was_readable_before: tracked.readable_as.is_some() && !is_readable,
                is_gone,
                pieces: news.pieces,
            }));
        }
        Ok(())
    }

    fn at_or_below(&self, top: &Path) -> Vec<PathBuf> {
        let onward = self.files.range(top.to_owned()..).map(|(path, _)| path);
        (onward.take_while(|path| path.starts_with(top)).cloned()).collect()
    }

    fn is_readable(&self, path: &Path) -> bool {
        paths::metadata(path)
            .is_ok_and(|about| others_can_read(&self.sandbox, path, files::mode(&about)))
    }

    fn touch(&mut self, path: &Path, touch: Touch) {
        if self.follows_reads
            && self.touched.len() < MAX_TOUCHES
            && self.touched.insert((path.into(), touch))
        {
            let shown = self.shown(path).into();
            self.log.tell(&Event::Touched(shown, touch));
        }
    }

    fn shown<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.sandbox).unwrap_or(path)
    }
}

/// The sandbox itself is private, but stands for a machine whose homes are not.
fn others_can_read(sandbox: &Path, path: &Path, mode: u32) -> bool {
    let mut folders = (path.ancestors().skip(1)).take_while(|folder| *folder != sandbox);
    let narrowed = |reach: u32, folder: &Path| {
        let reach = reach & ((files::mode(&paths::metadata(folder).ok()?) & 0o011) << 2);
        (reach != 0).then_some(reach)
    };
    mode & 0o044 != 0 && folders.try_fold(mode & 0o044, narrowed).is_some()
}
