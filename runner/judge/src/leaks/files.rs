//! Secrets in files, and a store that others can read.

use authstage_wire::{SecretId, SecretKind};

use super::search::{Place, Search, line_with_label};
use crate::answer::Violation;
use crate::disk::{Holder, SecretFile, Snapshot, shown_path};
use crate::record::WrittenFile;
use crate::rules::Everywhere;
use crate::secrets::Sighting;
use crate::store::{Role, generalised};

const CACHE_ADVICE: &str = "The browser has written a reply or a URL with the secret to disk. Send such a reply with `Cache-Control: no-store`, since `no-cache` still stores it.";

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
                if !all.files.iter().any(is_known) {
                    self.made_private_late(file, &all, *step);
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

    fn made_private_late(&mut self, file: &SecretFile, disk: &Snapshot, step: Option<usize>) {
        for sighting in self.clients_secrets(file, disk) {
            let place = Place {
                name: file.shown(),
                detail: format!(
                    ", which had mode {:04o} before it was made private",
                    file.mode
                ),
            };
            let at_step = Violation {
                step,
                ..Violation::default()
            };
            self.report(Everywhere::PrivateTooLate, place, sighting, at_step);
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
            let violation = Violation {
                step,
                leak: Some(self.leak_at(&file.shown())),
                ..Violation::new(message)
            };
            self.leaks.violations.push((rule, violation));
        }
    }

    /// The secrets in a file that the client, and not its user, put there.
    fn clients_secrets<'a>(&self, file: &'a SecretFile, disk: &Snapshot) -> Vec<&'a Sighting> {
        let run = self.evidence.run;
        // A command such as `mcp add` is asked to store a header, in a place of its own choosing, and
        // a profile's files are readable already. A header from a variable has to stay private.
        let is_header = |secret: &SecretId| secret.kind == SecretKind::HeaderSecret;
        let is_for_disk = run.commands_get_header || run.planted.iter().any(|it| is_header(&it.1));
        let is_exposed = file.readable || run.store.is_profile_file(file);
        let may_hold_header = !disk.logs.contains(&file.path) && (is_for_disk || !is_exposed);
        let own = file.sightings.iter().filter(|sighting| {
            let is_configured = is_header(&sighting.secret) && may_hold_header;
            let is_planted = run.planted.contains(&(file.path.clone(), sighting.secret));
            let holder = Holder::of(&file.path).filter(|holder| !holder.is_store());
            let is_in_place = holder.is_some_and(|holder| holder.may_hold(sighting.secret.kind));
            !is_planted && !is_configured && !is_in_place && !self.public.contains(&sighting.secret)
        });
        own.collect()
    }

    /// `when` says how long it was so, if a look at the disk no longer shows it.
    fn file(&mut self, file: &SecretFile, disk: &Snapshot, step: Option<usize>, when: &str) {
        let sightings = self.clients_secrets(file, disk);
        if sightings.is_empty() {
            return;
        }
        let role = self.evidence.run.store.role(file, disk);
        let detail = match when {
            "" if role == Role::Other => String::new(),
            "" => format!(", whose mode is {:04o}", file.mode),
            _ => format!(
                ", which others could read, with mode {:04o},{when}",
                file.mode
            ),
        };
        let rule = match role {
            Role::Other => file.leak_rule(),
            _ if file.readable => Everywhere::ReadableStore,
            Role::AssumedStore => {
                return self.note(format!(
                    "{} was taken for the credential store, since no profile sets `credentials`",
                    shown_path(&generalised(&file.path))
                ));
            }
            Role::Store => return,
        };
        for sighting in sightings {
            let mut violation = Violation {
                step,
                ..Violation::default()
            };
            // The store gets no excerpt: it may hold secrets that the stage does not know.
            if role == Role::Other {
                let excerpt = file.excerpt.as_deref().filter(|text| text.contains('‹'));
                violation.actual = excerpt.map(line_with_label);
                violation.request = self.echo_of(sighting.secret, step);
                violation.advice =
                    (Holder::of(&file.path) == Some(Holder::BrowserCache)).then_some(CACHE_ADVICE);
            }
            let (name, detail) = (file.shown(), detail.clone());
            self.report(rule, Place { name, detail }, sighting, violation);
        }
    }
}
