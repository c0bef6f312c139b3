//! Reads from a HAR file's requests what happened to the login, and whose doing each failure was.

use std::collections::HashSet;

use authstage_scenarios::model::MAX_SLEEP;
use serde_json::{Value, json};

use super::har::Exchange;
use super::vocabulary::{DEAD_GRANT, RPC_METHODS, known};
use super::{Draft, metadata, tokens};

/// A longer story is cut in its middle.
const MAX_EPISODES: usize = 12;
/// A silence of this many seconds may be a part of the bug.
pub const LONG_SILENCE: u32 = 3600;
/// With this limit, even a story of nothing but silences fits into what a scenario can sleep.
const LONGEST_SILENCE: u32 = MAX_SLEEP / MAX_EPISODES as u32;

/// Where one holds a value, that is the keys of a fault.
#[derive(Debug, Clone, PartialEq)]
pub enum Episode {
    Login,
    FailedLogin(Value),
    /// A refresh that a correct client gets through. `after_401` is true if the resource asked for it.
    Refresh {
        after_401: bool,
    },
    /// Two refreshes with one token were under way at once.
    Race,
    /// A refresh failed, and left the grant as it was.
    Outage(Value),
    /// The server replaced the token, and its reply was lost.
    LostReply,
    /// The server refused the newest refresh token for good.
    GrantEnded(Option<Value>),
    /// The client began a new login though nothing had failed, after this many seconds of silence.
    LostLogin(u32),
    FailedCall(Value),
    Logout,
}

struct Reader<'a> {
    draft: &'a mut Draft,
    episodes: Vec<Episode>,
    /// The grants whose reply has been carried over.
    carried: HashSet<&'static str>,
    login: Option<&'a Exchange>,
    last_refresh: Option<&'a Exchange>,
    newest_token: Option<&'a str>,
    was_challenged: bool,
    /// When a token was last issued or accepted, in milliseconds.
    last_use: i64,
}

pub fn read(exchanges: &[Exchange], draft: &mut Draft) -> Vec<Episode> {
    let mut reader = Reader {
        draft,
        episodes: Vec::new(),
        carried: HashSet::new(),
        login: None,
        last_refresh: None,
        newest_token: None,
        was_challenged: false,
        last_use: 0,
    };
    exchanges.iter().for_each(|exchange| reader.take(exchange));
    let mut episodes = reader.episodes;
    if exchanges.iter().any(Exchange::has_masked_tokens) {
        draft.leave_out("whether the provider replaces refresh tokens, since the file's tokens are masked; the stage does");
    }
    // A replaced token that was not stored shows only at a second refresh.
    let repeats = episodes.chunk_by(PartialEq::eq).flat_map(|same| {
        let is_refresh = matches!(same[0], Episode::Refresh { .. });
        same.iter().take(if is_refresh { 2 } else { 1 }).cloned()
    });
    episodes = repeats.collect();
    if episodes.len() > MAX_EPISODES {
        draft.leave_out("the middle of a long recording");
        episodes.drain(1..=episodes.len() - MAX_EPISODES);
    }
    let is_oauth = |episode: &Episode| !matches!(episode, Episode::FailedCall(_) | Episode::Logout);
    if episodes.iter().any(is_oauth) {
        episodes
    } else {
        Vec::new()
    }
}

fn on(mut fault: Value, pattern: Value) -> Value {
    fault["on"] = pattern;
    fault
}

impl<'a> Reader<'a> {
    fn silence_before(&self, exchange: &Exchange) -> u32 {
        let minutes = exchange.began.saturating_sub(self.last_use) / 60_000;
        (minutes * 60).clamp(0, LONGEST_SILENCE.into()) as u32
    }

    /// Takes a login that follows no failure for one that the client should not have needed.
    fn begin_login(&mut self, exchange: &Exchange) {
        let was_healthy = matches!(
            self.episodes.last(),
            Some(Episode::Login | Episode::Refresh { .. })
        );
        if was_healthy && self.newest_token.is_some() {
            self.episodes
                .push(Episode::LostLogin(self.silence_before(exchange)));
        }
    }

    fn take(&mut self, exchange: &'a Exchange) {
        let mut query = exchange.url.query_pairs();
        if query.any(|(name, value)| name == "response_type" && value == "code") {
            self.begin_login(exchange);
        }
        match exchange.field("grant_type").filter(|_| exchange.is_post) {
            Some("authorization_code") => self.redemption(exchange),
            Some("refresh_token") => self.refresh(exchange),
            Some(_) => {
                self.draft
                    .leave_out("requests under other grants than the code and the refresh token");
                self.episodes.push(Episode::Login);
            }
            None if exchange.sent["jsonrpc"].is_string() => self.call(exchange),
            None if exchange.sent["redirect_uris"].is_array() && !exchange.is_ok() => {
                let fault = tokens::failure(exchange, self.draft);
                self.episodes.push(Episode::FailedLogin(on(
                    fault,
                    json!({ "endpoint": "register" }),
                )));
            }
            None if exchange.field("token").is_some() && exchange.url.path().contains("revo") => {
                self.episodes.push(Episode::Logout);
            }
            None if exchange.is_ok() && !exchange.is_post => {
                metadata::carry_over(&exchange.reply, Some(&exchange.url), self.draft);
            }
            None => {}
        }
        for url in exchange.location.iter().chain([&exchange.url]) {
            let param = |name: &str| {
                url.query_pairs()
                    .find(|(key, _)| key == name)
                    .map(|(_, it)| it)
            };
            if param("state").is_some()
                && let Some(error) = tokens::error_of(param("error").as_deref(), self.draft)
            {
                let patch = json!({ "patch": { "redirect": { "code": "", "error": error } } });
                self.episodes.push(Episode::FailedLogin(on(
                    patch,
                    json!({ "endpoint": "authorize", "actor": "browser" }),
                )));
            }
        }
    }

    fn succeed(&mut self, exchange: &'a Exchange, grant: &'static str) {
        self.last_use = exchange.ended;
        if self.carried.insert(grant) {
            tokens::carry_over(exchange, grant, self.draft);
        }
        let issued = exchange.reply["refresh_token"]
            .as_str()
            .filter(|token| !token.is_empty());
        // With no body in the file, nothing says which token is the newest.
        let kept = exchange
            .field("refresh_token")
            .filter(|_| exchange.reply.is_object());
        self.newest_token = issued.or(kept);
    }

    fn redemption(&mut self, exchange: &'a Exchange) {
        if exchange.is_ok() {
            self.begin_login(exchange);
            self.succeed(exchange, "authorization_code");
            (self.login, self.last_refresh, self.was_challenged) = (Some(exchange), None, false);
            return self.episodes.push(Episode::Login);
        }
        let is_replay = self
            .login
            .is_some_and(|login| login.field("code") == exchange.field("code"));
        if !is_replay {
            let fault = tokens::failure(exchange, self.draft);
            self.episodes.push(Episode::FailedLogin(on(
                fault,
                json!({ "grant": "authorization_code" }),
            )));
        }
    }

    fn refresh(&mut self, exchange: &'a Exchange) {
        let token = exchange.field("refresh_token");
        if !self.episodes.is_empty() && self.silence_before(exchange) >= LONG_SILENCE {
            self.draft.leave_out("the time that passed before a refresh; the scenario lets the token expire, or ends the grant, with no wait");
        }
        let same = self
            .last_refresh
            .replace(exchange)
            .filter(|it| it.field("refresh_token") == token);
        let plain = Episode::Refresh {
            after_401: std::mem::take(&mut self.was_challenged),
        };
        let is_stale = token.is_none()
            || self
                .newest_token
                .is_some_and(|newest| Some(newest) != token);
        let is_dead = exchange.reply["error"]
            .as_str()
            .is_some_and(|it| DEAD_GRANT.contains(&it));
        let is_refused = is_dead || matches!(exchange.status, Some(400 | 401));
        let episode = if same.is_some_and(|earlier| earlier.ended > exchange.began) {
            // Either of the two may be the one that won.
            self.episodes.pop();
            if exchange.is_ok() {
                self.succeed(exchange, "refresh_token");
            }
            Episode::Race
        } else if exchange.is_ok() {
            self.succeed(exchange, "refresh_token");
            plain
        } else if is_dead && same.is_some_and(|earlier| earlier.status.is_none()) {
            self.episodes.pop();
            Episode::LostReply
        } else if is_refused && (is_stale || self.demand_what_it_lacks(exchange)) {
            // The request was the client's mistake, which a correct client does not make.
            plain
        } else if is_dead {
            if exchange.has_masked_tokens() {
                // The client may as well have sent a token that was already replaced.
                self.episodes.push(plain);
            }
            let is_usual =
                exchange.status == Some(400) && exchange.reply["error"] == "invalid_grant";
            Episode::GrantEnded((!is_usual).then(|| tokens::failure(exchange, self.draft)))
        } else {
            if is_refused {
                self.draft.leave_out("why a refresh was refused; the stage gives the same reply whatever the client sends");
            }
            Episode::Outage(tokens::failure(exchange, self.draft))
        };
        self.episodes.push(episode);
    }

    /// Has the stage demand what a refused refresh lacked, and its login had. False if nothing was lacking.
    fn demand_what_it_lacks(&mut self, refresh: &Exchange) -> bool {
        let error = refresh.reply["error"].as_str().unwrap_or_default();
        let login_has = |name| self.login.is_some_and(|login| login.field(name).is_some());
        let authenticates =
            |sent: &Exchange| sent.has_basic || sent.field("client_secret").is_some();
        let id = |sent: &'a Exchange| sent.field("client_id");
        if self.login.is_some_and(authenticates) && !authenticates(refresh) {
            self.draft.set("auth_methods", json!(["basic", "post"]));
            if let Some(client) = self.draft.auth.get_mut("pre_registered") {
                client["auth_method"] = json!("post");
            }
        } else if self
            .login
            .and_then(id)
            .is_some_and(|own| Some(own) != refresh.field("client_id"))
            && !refresh.has_basic
        {
            self.draft.set("bind_client", true);
        } else if refresh.field("resource").is_none()
            && (error == "invalid_target" || (login_has("resource") && error == "invalid_request"))
        {
            self.draft.set("refuse", json!(["no-resource"]));
        } else {
            // The stage always refuses a refresh that asks for more scope than was granted.
            return error == "invalid_scope" && refresh.field("scope").is_some();
        }
        true
    }

    fn call(&mut self, exchange: &Exchange) {
        let rpc = exchange
            .field("method")
            .and_then(|name| known(RPC_METHODS, name));
        match (exchange.status, rpc) {
            (Some(401), _) => self.was_challenged = true,
            (Some(200..=399), _) => self.last_use = exchange.ended,
            (_, None) => {}
            (_, Some(rpc)) => {
                let fault = tokens::failure(exchange, self.draft);
                self.episodes.push(Episode::FailedCall(on(
                    fault,
                    json!({ "rpc": rpc, "nth": 1 }),
                )));
            }
        }
    }
}
