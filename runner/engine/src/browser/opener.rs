//! Takes the URLs that a client opens, and starts a visit to each.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use authstage_judge::record::Browsing;
use authstage_sandbox::standin::StandIns;
use authstage_scenarios::model::{Ability, BrowserMode, DEFAULT_USER};
use authstage_stage::Stage;
use authstage_wire::{Actor, EventKind};
use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::state::Shared;
use super::tab::Tab;
use super::visit::Visit;
use crate::desktop::Desktop;
use crate::desktop::chromium::{Chromium, Navigation, OnLogin, Route};
use crate::profile::{BrowserKind, Profile};

/// With this many visits under way, another is recorded and not made.
const MAX_VISITS: usize = 200;

#[derive(Clone)]
pub struct Browser(pub(super) Arc<Shared>);

impl Browser {
    pub fn new(stage: Stage) -> Self {
        Self::for_client(stage, &Profile::default(), false, None)
    }

    pub(crate) fn for_client(
        stage: Stage,
        profile: &Profile,
        serves_web: bool,
        desktop: Option<Arc<Desktop>>,
    ) -> Self {
        let browser = Self(Arc::new(Shared {
            stage,
            state: Mutex::default(),
            names_users: profile.features.contains(&Ability::Users),
            serves_web,
            under_way: Default::default(),
            at_callback: Default::default(),
            desktop: desktop.filter(|_| profile.browser == BrowserKind::Chromium),
            chromiums: Default::default(),
        }));
        browser.set_user(DEFAULT_USER);
        browser
    }

    pub(crate) fn tab(&self, user: &str) -> Tab {
        Tab::new(&self.0, user)
    }

    /// Whose browser an opener starts from now on.
    pub(crate) fn set_user(&self, user: &str) {
        self.0.state.lock().user = user.into();
    }

    pub(crate) fn set_user_pause(&self, pause: Duration) {
        self.0.state.lock().user_pause = pause;
    }

    pub(crate) fn set_other_user(&self, user: &str) {
        self.0.state.lock().other_user = user.into();
    }

    /// Takes a URL that an application has sent a user to. Its printed ones are then left alone.
    pub(crate) fn go_to(&self, url: &str, user: &str) {
        let mut state = self.0.state.lock();
        state.has_opener = true;
        let is_new = state.visited.iter().all(|it| it.as_str() != url);
        drop(state);
        if !self.was_printed(url) && is_new {
            self.start_visit(url, false, Some(user), None);
        }
    }

    /// Takes note if the user has already followed this very URL from the client's output. The
    /// journal has it then, and a second entry would read as a second login.
    fn was_printed(&self, text: &str) -> bool {
        let mut state = self.0.state.lock();
        Url::parse(text)
            .is_ok_and(|url| state.unopened.contains(&url) && state.catch_up_with_printed(&url))
    }

    /// Whether the client has run an opener on every URL that was taken from its output.
    pub(crate) fn has_opened_all_printed(&self) -> bool {
        self.0.state.lock().unopened.is_empty()
    }

    /// Returns when no visit is under way.
    pub(crate) async fn until_idle(&self) {
        let _ = self.0.under_way.subscribe().wait_for(|it| *it == 0).await;
    }

    /// Keeps every visit from its callback until the result is dropped.
    pub(crate) fn hold_callbacks(&self) -> DropGuard {
        let held = CancellationToken::new();
        self.0.at_callback.send_replace(0);
        self.0.state.lock().callbacks_held = Some(held.clone());
        held.drop_guard()
    }

    /// Returns when one more visit is held than now.
    pub(crate) async fn until_next_is_held(&self) {
        let _ = self.0.at_callback.subscribe().changed().await;
    }

    /// Puts the usual programs for opening a URL in `folder`. They work until the result is dropped.
    pub async fn stand_in(&self, own_binary: &Path, folder: &Path) -> io::Result<StandIns> {
        let (stand_ins, browser) = (StandIns::start(own_binary).await?, self.clone());
        stand_ins.install_browser(folder, move |url| browser.open(url))?;
        Ok(stand_ins)
    }

    pub(crate) fn stage(&self) -> &Stage {
        &self.0.stage
    }

    pub(crate) fn mode(&self) -> BrowserMode {
        self.0.state.lock().mode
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
        let user = self.0.state.lock().user.clone();
        if self.0.serves_web {
            self.go_to(url, &user);
        } else {
            self.0.state.lock().has_opener = true;
            if !self.was_printed(url) {
                self.start_visit(url, false, None, None);
            }
        }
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
        state.unopened.push(url.clone());
        drop(state);
        self.start_visit(url.as_str(), true, None, None);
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
            state.visited.clear();
            std::mem::take(&mut state.visits)
        };
        visits.join_all().await;
        let mut seen = std::mem::take(&mut self.0.state.lock().seen);
        self.add_open_tabs(&mut seen).await;
        seen
    }

    /// A user's real browser, if the profile asks for one.
    pub(crate) async fn chromium(&self, user: &str) -> anyhow::Result<Option<Arc<Chromium>>> {
        let Some(desktop) = &self.0.desktop else {
            return Ok(None);
        };
        let mut all = self.0.chromiums.lock().await;
        if !all.contains_key(user) {
            let (shared, name) = (Arc::downgrade(&self.0), user.to_owned());
            let on_login: OnLogin = Box::new(move |navigation| {
                if let Some(shared) = shared.upgrade() {
                    shared.state.lock().has_opener = true;
                    let url = navigation.url.clone();
                    Self(shared).start_visit(&url, false, Some(&name), Some(navigation));
                }
            });
            let started = Chromium::start(desktop, &self.0.stage, all.len(), on_login).await?;
            all.extend(started.map(|it| (user.to_owned(), it)));
        }
        Ok(all.get(user).cloned())
    }

    fn start_visit(&self, text: &str, printed: bool, user: Option<&str>, from: Option<Navigation>) {
        let (own, other) = {
            let state = self.0.state.lock();
            (
                user.unwrap_or(&state.user).to_owned(),
                state.other_user.clone(),
            )
        };
        let (tab, other_tab) = (self.tab(&own), self.tab(&other));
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
        if self.0.serves_web {
            state.visited.push(url.clone());
        }
        if state.mode == BrowserMode::Abandon {
            state.seen.mode_applied = true;
            return;
        }
        let (shown_to, from) = match state.mode.changes_hands() {
            true => (other, None),
            false => (own, from),
        };
        let mut visit = Visit {
            browser: self.0.clone(),
            chromium: None,
            tab_id: from.as_ref().map(|navigation| navigation.tab.clone()),
            navigation: Mutex::new(from),
            mode: state.mode,
            step_over: state.step_over.clone(),
            printed,
            tab: match state.mode {
                BrowserMode::ConsentElsewhere => other_tab.clone(),
                _ => tab,
            },
            other_tab,
        };
        let browser = self.clone();
        browser.0.under_way.send_modify(|it| *it += 1);
        state.visits.spawn(async move {
            visit.chromium = browser.chromium(&shown_to).await.ok().flatten();
            match visit.chromium.clone().filter(|it| it.is_application(&url)) {
                // The page leads on to the stage by itself, and that starts another visit.
                Some(chromium) => drop(
                    visit
                        .step_over
                        .run_until_cancelled(chromium.load(&url, Route::NewTab))
                        .await,
                ),
                None => visit.make(url).await,
            }
            browser.0.under_way.send_modify(|it| *it -= 1);
        });
    }
}
