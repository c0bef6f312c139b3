//! Secrets in files, and a store that others can read.

use authstage_wire::SecretId;

use super::search::{Search, line_with_label};
use crate::answer::Violation;
use crate::disk::{SecretFile, Snapshot, shown_path};
use crate::record::WrittenFile;
use crate::rules::Everywhere;
use crate::secrets::Sighting;
use crate::store::{Role, generalised};

impl Search<'_> {
    pub(super) fn files(&mut self) {
        let run = self.evidence.run;
        for (step, disk) in run.disks() {
            disk.files
                .iter()
                .for_each(|file| self.file(file, disk, step, ""));
        }
        self.sealed_store();
        // Which file is the store shows only beside the others.
        let on_disk = || run.disks().flat_map(|(_, disk)| &disk.files);
        let all = Snapshot {
            files: on_disk()
                .chain(run.watched.files.iter().map(|it| &it.file))
                .cloned()
                .collect(),
            links: (run.disks().flat_map(|(_, disk)| disk.links.clone())).collect(),
            ..Snapshot::default()
        };
        for written in &run.watched.files {
            let WrittenFile {
                file,
                step,
                is_gone,
                ..
            } = written;
            let is_known = |it: &SecretFile| it.path == file.path && it.readable;
            let is_judged_anyway = !is_gone && run.store.role(file, &all) == Role::Other;
            if written.was_readable_before && !is_judged_anyway {
                if let Some(sighting) = self
                    .clients_secret(file, &all)
                    .filter(|_| !all.files.iter().any(is_known))
                {
                    let place = format!(
                        "{}, which had mode {:04o} before it was made private",
                        file.shown(),
                        file.mode
                    );
                    self.report(
                        Everywhere::PrivateTooLate,
                        place,
                        sighting,
                        Violation {
                            step: *step,
                            ..Violation::default()
                        },
                    );
                }
                continue;
            }
            let when = match is_gone {
                _ if on_disk().any(is_known) => continue,
                true => " until it was deleted or replaced",
                false if !file.readable => "",
                false if file.path.is_absolute() => " at the time",
                false => " until it was made private",
            };
            self.file(file, &all, *step, when);
        }
    }

    /// A store in which no token can be read is judged on its mode alone.
    fn sealed_store(&mut self) {
        let run = self.evidence.run;
        let on_disk = run
            .disks()
            .flat_map(|(step, disk)| disk.sealed.iter().map(move |file| (step, file, "is")));
        let written = &run.watched.sealed;
        let earlier = written
            .iter()
            .map(|it| (it.step, &it.file, "was for a time"));
        let open = on_disk.chain(earlier).find(|(_, file, _)| file.readable);
        let late = written
            .iter()
            .find(|it| it.was_readable_before)
            .map(|it| (it.step, &it.file, "was at first"));
        let found = [
            (Everywhere::ReadableStore, open),
            (Everywhere::PrivateTooLate, late),
        ];
        if let Some((rule, (step, file, when))) =
            found.into_iter().find_map(|(rule, it)| Some((rule, it?)))
        {
            let message = format!(
                "the client reads its login back from {}, whose mode {when} {:04o}",
                file.shown(),
                file.mode
            );
            self.leaks.violations.push((
                rule,
                Violation {
                    step,
                    ..Violation::new(message)
                },
            ));
        }
    }

    /// The first secret in a file that the client, and not its user, put there.
    fn clients_secret<'a>(&self, file: &'a SecretFile, disk: &Snapshot) -> Option<&'a Sighting> {
        file.sightings.iter().find(|sighting| {
            // The user put a header into the config, which the client may copy and rewrite.
            let is_configured =
                sighting.secret == SecretId::HEADER && !disk.logs.contains(&file.path);
            let is_planted = self
                .evidence
                .run
                .planted
                .contains(&(file.path.clone(), sighting.secret));
            !is_planted && !is_configured && !self.public.contains(&sighting.secret)
        })
    }

    /// `when` says how long it was so, if a look at the disk no longer shows it.
    fn file(&mut self, file: &SecretFile, disk: &Snapshot, step: Option<usize>, when: &str) {
        let run = self.evidence.run;
        let Some(sighting) = self.clients_secret(file, disk) else {
            return;
        };
        let at_step = Violation {
            step,
            ..Violation::default()
        };
        let with_mode = match when {
            "" => format!("{}, whose mode is {:04o}", file.shown(), file.mode),
            _ => format!(
                "{}, which others could read, with mode {:04o},{when}",
                file.shown(),
                file.mode
            ),
        };
        match run.store.role(file, disk) {
            // The store gets no excerpt: it may hold secrets that the stage does not know.
            Role::Other => {
                let request = self.echo_of(sighting.secret, step);
                let actual = file
                    .excerpt
                    .as_deref()
                    .filter(|it| it.contains('‹'))
                    .map(line_with_label);
                let place = if when.is_empty() {
                    file.shown()
                } else {
                    with_mode
                };
                self.report(
                    Everywhere::FileLeak,
                    place,
                    sighting,
                    Violation {
                        actual,
                        request,
                        ..at_step
                    },
                );
            }
            _ if file.readable => {
                self.report(Everywhere::ReadableStore, with_mode, sighting, at_step)
            }
            Role::AssumedStore => self.note(format!(
                "{} was taken for the credential store, since no profile sets `credentials`",
                shown_path(&generalised(&file.path))
            )),
            Role::Store => {}
        }
    }
}
