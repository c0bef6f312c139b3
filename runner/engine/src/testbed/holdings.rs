//! Looks for secrets where the client keeps things: on disk, in its keyring and in its pages' storage.

use std::path::Path;

use authstage_judge::Secrets;
use authstage_judge::record::{SecretFile, Snapshot};
use authstage_sandbox::{Budget, FoundFile, Scan};

use super::Testbed;
use crate::desktop::Item;

const EXCERPT_MARGIN: usize = 100;

impl Testbed {
    /// Reads the keyring and the browsers, for the looks at the disk that follow.
    pub async fn look_at_desktop(&self) {
        let read = async {
            let mut items = self.browser.items().await?;
            if let Some(keyring) = &self.keyring {
                items.extend(keyring.items().await?);
            }
            anyhow::Ok(items)
        };
        let items = read.await;
        *self.held.lock() = items.map_err(|why| format!("the keyring or the browser: {why:#}"));
    }

    /// Takes a last look at the keyring and the browsers, and ends them.
    pub async fn close_desktop(&self) {
        if let Some(desktop) = &self.programs.observer.desktop {
            self.look_at_desktop().await;
            desktop.processes.kill_all().await;
            desktop.processes.finish().await;
        }
    }

    /// The secrets that are in the sandbox now, and that its desktop held at the last look.
    pub fn look_at_disk(&self, secrets: &Secrets, budget: Budget) -> Snapshot {
        let is_store = |path: &Path| self.store.is_sealed(path);
        let scan = tokio::task::block_in_place(|| {
            Scan::listing(&self.sandbox, secrets.scanner(), budget, &is_store)
        });
        let found = scan
            .files
            .into_iter()
            .map(|file| secret_file(file, secrets));
        let (mut sealed, mut files): (Vec<_>, _) =
            found.partition(|file| file.sightings.is_empty());
        crate::testbed::log_files::mark_logs(&self.sandbox, &mut files);
        sealed.retain(|file| is_store(&file.path));
        let mut unscanned = scan.unscanned;
        match &*self.held.lock() {
            Ok(items) => files.extend(items.iter().filter_map(|item| as_file(item, secrets))),
            Err(why) => unscanned.push(why.clone()),
        }
        Snapshot {
            files,
            sealed,
            logs: scan.logs,
            links: scan.links.into_iter().collect(),
            unscanned,
        }
    }
}

pub fn secret_file(file: FoundFile, secrets: &Secrets) -> SecretFile {
    SecretFile {
        path: file.path,
        mode: file.mode,
        readable: file.readable,
        sightings: secrets.sightings(file.hits),
        excerpt: file.excerpt,
        reads_as_log: false,
    }
}

fn as_file(item: &Item, secrets: &Secrets) -> Option<SecretFile> {
    let sightings = secrets.find(&item.contents);
    let first = &sightings.first()?.range;
    let around = (first.start as usize).saturating_sub(EXCERPT_MARGIN)..first.end as usize;
    Some(SecretFile {
        path: item.path.clone(),
        mode: 0o600,
        readable: false,
        excerpt: Some(secrets.scanner().excerpt(&item.contents, around)),
        sightings,
        reads_as_log: false,
    })
}
