//! What the users' real browsers show and hold.

use std::sync::Arc;

use anyhow::Result;
use authstage_judge::record::{Browsing, Page};

use super::opener::Browser;
use crate::desktop::Item;
use crate::desktop::chromium::Chromium;

impl Browser {
    /// Those that have been started, each with its user.
    async fn chromiums(&self) -> Vec<(String, Arc<Chromium>)> {
        self.0.chromiums.lock().await.clone().into_iter().collect()
    }

    /// The open tabs go first, since the last page of a step is taken for its answer.
    pub(super) async fn add_open_tabs(&self, seen: &mut Browsing) {
        for (user, chromium) in self.chromiums().await {
            for (tab, url) in chromium.tabs().await.unwrap_or_default() {
                let mut page = Page {
                    request: Some(format!("GET {}", url.path())),
                    user: user.clone(),
                    ..Page::default()
                };
                if chromium.is_application(&url) {
                    chromium.read(&tab, false, &mut page).await;
                }
                seen.pages.splice(..0, page.has_run.then_some(page));
            }
            seen.urls.extend(chromium.take_urls());
        }
    }

    pub(crate) async fn items(&self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for (user, chromium) in self.chromiums().await {
            items.extend(chromium.items(&user).await?);
        }
        Ok(items)
    }

    /// Ends the scripts of the client's pages, which are a part of the client.
    pub(crate) async fn leave_pages(&self) {
        for (_, chromium) in self.chromiums().await {
            chromium.leave_pages().await;
        }
    }
}
