//! Puts what the watch saw into the judge's terms.

use std::io;

use authstage_judge::Secrets;
use authstage_judge::record::{Unwatched, Watched, WrittenFile};
use authstage_sandbox::sys::watch::{Blindness, Touch};
use authstage_sandbox::{self as sandbox, Arguments};

use crate::testbed::Testbed;
use crate::testbed::holdings::secret_file;
use crate::testbed::watching::Watching;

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
    let (mut unwatched, mut unseen) = (unwatched(&bed.watching, &seen.blindness), seen.unseen);
    if bed.watching.is_demanded {
        unseen.extend((unwatched.drain(..)).map(|part| format!("{}: {}", part.what(), part.why())));
    }
    let watched = Watched {
        absent,
        unwatched,
        files,
        sealed,
        connections: seen.connections,
        offline: bed.watching.offline,
        keyring_refused: seen.keyring_refused,
        sought_bus: seen.sought_bus,
        was_hindered: seen.was_hindered,
        was_interrupted: seen.was_interrupted,
        read_back: touched(Touch::Read),
        wrote: touched(Touch::Wrote),
    };
    Ok((watched, unseen))
}

/// What the client is not to blame for keeping from the watch.
fn unwatched(watching: &Watching, blindness: &[Blindness]) -> Vec<Unwatched> {
    let of_processes = blindness.iter().map(|blindness| match blindness {
        Blindness::HiddenProcess => Unwatched::HiddenProcess {
            offline: watching.offline,
        },
        Blindness::ForeignProgram => Unwatched::ForeignProgram,
    });
    let of_run = watching.only_refuses().then_some(Unwatched::BetweenLooks);
    of_processes.chain(of_run).collect()
}
