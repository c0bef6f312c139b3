//! Takes the URLs that a client opens, and starts a visit to each.

use std::io;
use std::path::Path;
use std::sync::Arc;

use authstage_judge::record::Browsing;
use authstage_sandbox::standin::StandIns;
use authstage_scenarios::model::BrowserMode;
use authstage_stage::Stage;
use authstage_wire::{Actor, EventKind};
use parking_lot::Mutex;
use url::Url;

use super::state::Shared;
use super::visit::Visit;

/// With this many visits under way, another is recorded and not made.
const MAX_VISITS: usize = 200;

#[derive(Clone)]
pub struct Browser(Arc<Shared>);

impl Browser {
    pub fn new(stage: Stage) -> Self {
        Self(Arc::new(Shared {
            stage,
            state: Mutex::default(),
        }))
    }

    /// Puts the usual programs for opening a URL in `folder`. They work until the result is dropped.
    pub async fn stand_in(&self, own_binary: &Path, folder: &Path) -> io::Result<StandIns> {
        let (stand_ins, browser) = (StandIns::start(own_binary).await?, self.clone());
        stand_ins.install_browser(folder, move |url| browser.open(url))?;
        Ok(stand_ins)
    }

    pub(super) fn stage(&self) -> &Stage {
        &self.0.stage
    }

    pub fn set_mode(&self, mode: BrowserMode) {
        let mut state = self.0.state.lock();
        state.mode = mode;
        state.has_opener &= !matches!(mode, BrowserMode::NoOpener | BrowserMode::OpenerFails);
    }

    /// Takes a URL from an opener, and says at once whether that has worked.
    pub fn open(&self, url: &str) -> bool {
        if matches!(
            self.0.state.lock().mode,
            BrowserMode::NoOpener | BrowserMode::OpenerFails
        ) {
            return false;
        }
        self.0.state.lock().has_opener = true;
        self.start_visit(url, false);
        true
    }

    /// Takes a URL that the client printed, as a user would if no browser opened.
    pub(super) fn open_printed(&self, url: Url) {
        let mut state = self.0.state.lock();
        if state.has_opener || state.from_output.contains(&url) {
            return;
        }
        state.seen.from_output = true;
        state.from_output.push(url.clone());
        drop(state);
        self.start_visit(url.as_str(), true);
    }

    /// Whether the client has ever run an opener.
    pub(super) fn has_opener(&self) -> bool {
        self.0.state.lock().has_opener
    }

    /// What it has seen so far in this step.
    pub fn seen(&self) -> Browsing {
        self.0.state.lock().seen.clone()
    }

    /// Stops trying callbacks, waits for those under way, and starts afresh.
    pub async fn end_step(&self) -> Browsing {
        let visits = {
            let mut state = self.0.state.lock();
            std::mem::take(&mut state.step_over).cancel();
            state.mode = BrowserMode::Follow;
            std::mem::take(&mut state.visits)
        };
        visits.join_all().await;
        std::mem::take(&mut self.0.state.lock().seen)
    }

    fn start_visit(&self, text: &str, printed: bool) {
        let mut state = self.0.state.lock();
        while state.visits.try_join_next().is_some() {}
        let url = Url::parse(text)
            .ok()
            .filter(|url| self.0.may_visit(url) && state.visits.len() < MAX_VISITS);
        self.0.stage.journal().record(
            Actor::Client,
            EventKind::BrowserOpened {
                url: text.to_owned(),
                visited: url.is_some(),
            },
        );
        let Some(url) = url else { return };
        state.seen.opened += 1;
        if state.mode == BrowserMode::Abandon {
            state.seen.mode_applied = true;
            return;
        }
        let visit = Visit {
            browser: self.0.clone(),
            mode: state.mode,
            step_over: state.step_over.clone(),
            printed,
        };
        state.visits.spawn(visit.make(url));
    }
}
