//! Puts what the watch saw into the judge's terms.

use std::io;

use authstage_judge::Secrets;
use authstage_judge::record::{Watched, WrittenFile};
use authstage_sandbox::sys::watch::Touch;
use authstage_sandbox::{self as sandbox, Arguments};

use crate::testbed::{Testbed, secret_file};

/// Adds the processes that it saw to `arguments`, and also returns what it could not see.
pub(super) fn read(
    bed: &Testbed,
    secrets: &Secrets,
    arguments: &mut Arguments,
) -> io::Result<(Watched, Vec<String>)> {
    let absent = bed.watching.absent.clone();
    let seen = match absent {
        Some(_) => sandbox::Watched::default(),
        None => sandbox::Watched::read(&bed.sandbox, secrets.scanner(), &|path| {
            bed.store.is_sealed(path)
        })?,
    };
    arguments.seen.extend(seen.started);
    let files = seen.copies.into_iter().map(|it| WrittenFile {
        file: secret_file(it.file, secrets),
        step: it.step,
        is_gone: it.is_gone,
        was_readable_before: it.was_readable_before,
    });
    let (mut sealed, files): (Vec<_>, _) = files.partition(|it| it.file.sightings.is_empty());
    sealed.retain(|it| bed.store.is_sealed(&it.file.path));
    let touched = |wanted| {
        let own = seen.touched.iter().filter(|(_, touch, _)| *touch == wanted);
        own.map(|(path, _, step)| (path.clone(), *step)).collect()
    };
    let watched = Watched {
        absent,
        files,
        sealed,
        connections: seen.connections,
        offline: bed.watching.offline,
        keyring_refused: seen.keyring_refused,
        was_hindered: seen.was_hindered,
        read_back: touched(Touch::Read),
        wrote: touched(Touch::Wrote),
    };
    Ok((watched, seen.unseen))
}
