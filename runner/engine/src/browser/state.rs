//! What the browser and its visits share.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use authstage_judge::record::Browsing;
use authstage_scenarios::model::BrowserMode;
use authstage_stage::Stage;
use parking_lot::Mutex;
use reqwest::cookie::Jar;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::desktop::Desktop;
use crate::desktop::chromium::Chromium;

pub struct Shared {
    pub stage: Stage,
    pub state: Mutex<State>,
    /// The authorization server is told who each user is.
    pub names_users: bool,
    pub serves_web: bool,
    pub under_way: watch::Sender<usize>,
    /// How many visits have come as far as a callback that is held.
    pub at_callback: watch::Sender<usize>,
    /// It is there only for a profile with a real browser.
    pub desktop: Option<Arc<Desktop>>,
    /// By user. Each is started when it is first needed.
    pub chromiums: tokio::sync::Mutex<BTreeMap<String, Arc<Chromium>>>,
}

#[derive(Default)]
pub struct State {
    pub mode: BrowserMode,
    /// How long the user takes between the consent and the callback.
    pub user_pause: Duration,
    pub seen: Browsing,
    pub visits: JoinSet<()>,
    pub step_over: CancellationToken,
    pub has_opener: bool,
    /// The authorization URLs that were taken from the client's output.
    pub from_output: Vec<Url>,
    /// Those of them that the client has not yet run an opener on.
    pub unopened: Vec<Url>,
    /// Those that this step has visited, which a reply may offer as well.
    pub visited: Vec<Url>,
    pub jars: HashMap<String, Arc<Jar>>,
    /// Whose browser an opener starts.
    pub user: String,
    /// Whose browser a login that changes hands ends in.
    pub other_user: String,
    /// No callback is delivered until this is cancelled.
    pub callbacks_held: Option<CancellationToken>,
}

/// The parameters that tell one login from another.
const IDENTIFYING: [&str; 4] = ["client_id", "state", "code_challenge", "user_code"];

impl State {
    /// Takes note if an opener has come to a login that the user began from the printed URL. The
    /// user does not consent to it twice, however its URL is spelt.
    pub fn catch_up_with_printed(&mut self, opened: &Url) -> bool {
        let value = |url: &Url, wanted: &str| {
            let mut pairs = url.query_pairs();
            pairs.find_map(|(name, value)| (name == wanted).then(|| value.into_owned()))
        };
        let is_same_login = |printed: &Url| {
            (printed.origin(), printed.path()) == (opened.origin(), opened.path())
                && (IDENTIFYING.iter()).all(|name| value(printed, name) == value(opened, name))
        };
        let found = self.unopened.iter().position(is_same_login);
        found.map(|index| self.unopened.remove(index)).is_some()
    }
}

impl Shared {
    pub fn may_visit(&self, url: &Url) -> bool {
        self.stage.owns(url) || (authstage_wire::is_loopback(url) && url.scheme() == "http")
    }

    pub fn note(&self, change: impl FnOnce(&mut Browsing)) {
        change(&mut self.state.lock().seen);
    }
}
