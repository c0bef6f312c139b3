//! Follows the files that a client writes, and copies what a later look would miss.
//!
//! Each method is called before the call that it is named for has happened.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::event::{COPIES, Copied, EVENTS, Event, Touch, Watch};
use crate::sys::files;

const MAX_FILES: usize = 200_000;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_COPIED_BYTES: u64 = 1 << 30;
/// Of each kind of event that is told once.
const MAX_DISTINCT: usize = 20_000;

pub(super) struct Written {
    sandbox: PathBuf,
    follows_reads: bool,
    files: HashMap<PathBuf, Tracked>,
    touched: HashSet<(PathBuf, Touch)>,
    events: BufWriter<File>,
    copies: File,
    copied_bytes: u64,
    unseen: HashSet<&'static str>,
}

#[derive(Default)]
struct Tracked {
    /// What lies before it was there already.
    from: u64,
    /// The last mode under which others could read it. Whoever opened it then can read what is written later.
    readable_as: Option<u32>,
    is_readable: bool,
    /// Its size and time when it was last copied.
    copied: Option<(u64, Option<SystemTime>)>,
}

impl Written {
    pub fn new(watch: &Watch) -> io::Result<Self> {
        let sandbox = Path::new(&watch.sandbox).canonicalize()?;
        Ok(Self {
            events: BufWriter::new(File::create(sandbox.join(EVENTS))?),
            copies: File::create(sandbox.join(COPIES))?,
            follows_reads: watch.follows_reads,
            files: HashMap::new(),
            touched: HashSet::new(),
            copied_bytes: 0,
            unseen: HashSet::new(),
            sandbox,
        })
    }

    /// On a full disk the client fails too, and that is reported.
    pub fn tell(&mut self, event: &Event) {
        let _ = serde_json::to_writer(&mut self.events, event);
        let _ = self.events.write_all(b"\n");
    }

    pub fn miss(&mut self, what: &'static str) {
        if self.unseen.insert(what) {
            self.tell(&Event::Unseen(what.into()));
        }
    }

    /// `new_mode` is the one that it would be made with.
    pub fn open(
        &mut self,
        path: PathBuf,
        flags: i32,
        new_mode: impl FnOnce() -> io::Result<u32>,
    ) -> io::Result<()> {
        let has = |flag| flags & flag != 0;
        let path = path.canonicalize().unwrap_or(path);
        let about = path.metadata().ok();
        let is_special = ["/proc", "/sys"].iter().any(|it| path.starts_with(it));
        if is_special
            || about.as_ref().map_or(!has(libc::O_CREAT), |it| {
                !it.is_file() || (has(libc::O_CREAT) && has(libc::O_EXCL))
            })
        {
            return Ok(());
        }
        if !has(libc::O_WRONLY | libc::O_TRUNC | libc::O_APPEND) && self.files.contains_key(&path) {
            self.touch(&path, Touch::Read);
        }
        if !has(libc::O_ACCMODE) {
            return Ok(());
        }
        self.touch(&path, Touch::Wrote);
        let mode = match &about {
            Some(about) => files::mode(about),
            None => {
                self.files.remove(&path);
                new_mode()?
            }
        };
        if has(libc::O_TRUNC) {
            self.truncate(&path);
        }
        let appends_at = about
            .filter(|_| has(libc::O_APPEND) && !has(libc::O_TRUNC))
            .map_or(0, |it| it.len());
        if self.files.len() >= MAX_FILES && !self.files.contains_key(&path) {
            self.miss("some files between steps, or outside the sandbox: there were too many");
            return Ok(());
        }
        let tracked = self.files.entry(path.clone()).or_insert(Tracked {
            from: appends_at,
            ..Tracked::default()
        });
        tracked.from = tracked.from.min(appends_at);
        self.set_mode(&path, mode);
        Ok(())
    }

    pub fn set_mode(&mut self, path: &Path, mode: u32) {
        let Some(tracked) = self.files.get_mut(path) else {
            if mode & 0o011 == 0 && path.is_dir() {
                let inside = self
                    .files
                    .iter()
                    .filter(|(file, it)| it.is_readable && file.starts_with(path));
                let inside = Vec::from_iter(inside.map(|(file, _)| file.clone()));
                inside.iter().for_each(|file| self.hide(file, false));
            }
            return;
        };
        if !others_can_read(&self.sandbox, path, mode) {
            self.hide(path, false);
        } else if !tracked.is_readable {
            (tracked.readable_as, tracked.is_readable, tracked.copied) =
                (Some(mode & 0o777), true, None);
        }
    }

    /// Others are about to lose sight of a file.
    fn hide(&mut self, path: &Path, is_gone: bool) {
        if let Some((path, mut tracked)) = self.files.remove_entry(path) {
            if tracked.is_readable {
                self.copy(&path, &mut tracked, is_gone);
            }
            tracked.is_readable = false;
            self.files.insert(path, tracked);
        }
    }

    /// A private file that is gone by the end of its step has done no harm.
    pub fn truncate(&mut self, path: &Path) {
        if let Some(mut tracked) = self.files.remove(path) {
            if tracked.readable_as.is_some() {
                self.copy(path, &mut tracked, true);
            }
            self.files
                .insert(path.into(), Tracked { from: 0, ..tracked });
        }
    }

    pub fn remove(&mut self, path: &Path) {
        self.truncate(path);
        self.files.remove(path);
    }

    pub fn rename(&mut self, from: &Path, to: PathBuf) {
        let Ok(about) = from.symlink_metadata() else {
            return;
        };
        if !others_can_read(&self.sandbox, &to, files::mode(&about)) {
            self.hide(from, true);
        }
        let moved = self.files.remove(from);
        self.remove(&to);
        if let Some(tracked) = moved {
            self.touch(&to, Touch::Wrote);
            self.files.insert(to.clone(), tracked);
            self.set_mode(&to, files::mode(&about));
        }
    }

    /// Copies what the scan of the sandbox will not see, or will take for private.
    pub fn end_step(&mut self, next: Option<usize>) {
        let mut all = std::mem::take(&mut self.files);
        for (path, tracked) in &mut all {
            let is_readable =
                |about: Metadata| others_can_read(&self.sandbox, path, files::mode(&about));
            let was_hidden =
                || tracked.readable_as.is_some() && !path.metadata().is_ok_and(is_readable);
            if !path.starts_with(&self.sandbox) || was_hidden() {
                self.copy(path, tracked, false);
            }
        }
        self.files = all;
        self.touched.clear();
        self.tell(&Event::Step(next));
        let _ = self.events.flush();
    }

    fn copy(&mut self, path: &Path, tracked: &mut Tracked, is_gone: bool) {
        let opened = files::open_to_read(path).and_then(|file| Ok((file.metadata()?, file)));
        if opened
            .as_ref()
            .is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied)
            && path.exists()
        {
            return self.miss("a file that the client may write but not read");
        }
        let Some((about, mut file)) = opened
            .ok()
            .filter(|(about, _)| about.is_file() && about.len() > 0)
        else {
            return;
        };
        let state = Some((about.len(), about.modified().ok()));
        if std::mem::replace(&mut tracked.copied, state) == state {
            return;
        }
        // Another program may have emptied it since.
        let from = if about.len() < tracked.from {
            0
        } else {
            tracked.from
        };
        let room = MAX_FILE_BYTES.min(MAX_COPIED_BYTES - self.copied_bytes);
        if about.len() - from > room {
            self.miss(
                "a part of what was written between steps, or outside the sandbox: it was too much",
            );
        }
        let copied = file
            .seek(SeekFrom::Start(from))
            .and_then(|_| io::copy(&mut file.take(room), &mut self.copies));
        let Ok(end) = copied.and_then(|_| self.copies.stream_position()) else {
            return self
                .miss("a file between steps, or outside the sandbox: it could not be copied");
        };
        let start = std::mem::replace(&mut self.copied_bytes, end);
        self.tell(&Event::Copied(Copied {
            path: self.shown(path).into(),
            mode: tracked.readable_as.unwrap_or(files::mode(&about)),
            is_readable: tracked.is_readable,
            was_readable_before: tracked.readable_as.is_some() && !tracked.is_readable,
            is_gone,
            bytes: start..end,
        }));
    }

    fn touch(&mut self, path: &Path, touch: Touch) {
        if self.follows_reads
            && self.touched.len() < MAX_DISTINCT
            && self.touched.insert((path.into(), touch))
        {
            self.tell(&Event::Touched(self.shown(path).into(), touch));
        }
    }

    fn shown<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.sandbox).unwrap_or(path)
    }
}

/// The sandbox itself is private, but stands for a machine whose homes are not.
fn others_can_read(sandbox: &Path, path: &Path, mode: u32) -> bool {
    let mut folders = path.ancestors().skip(1).take_while(|it| *it != sandbox);
    let narrowed = |reach: u32, folder: &Path| {
        let reach = reach & ((files::mode(&folder.metadata().ok()?) & 0o011) << 2);
        (reach != 0).then_some(reach)
    };
    mode & 0o044 != 0 && folders.try_fold(mode & 0o044, narrowed).is_some()
}
