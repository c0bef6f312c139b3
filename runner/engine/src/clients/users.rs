//! What the users of one client say in their calls, and how several of them act at once.

use std::collections::HashMap;
use std::time::Duration;

use authstage_scenarios::model::Ability;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

use super::client::{Actor, Assignment};
use crate::testbed::Testbed;
use crate::testbed::launcher::call_texts;
use crate::testbed::step_error::{Attempt, all_of};

/// Who calls, and what they have the tool say.
pub type Call<'a> = (&'a Actor, String);

/// Counts the steps in which each user has called.
#[derive(Default)]
pub struct Turns(HashMap<Vec<String>, usize>);

impl Turns {
    /// The calls of a task. Users say the same things in turn, so that a reply which is cached for
    /// all of them shows. Where several call at once, each text names its user.
    pub fn calls<'a>(
        &mut self,
        bed: &Testbed,
        assignment: Assignment<'a>,
        callers: u32,
    ) -> Vec<Call<'a>> {
        let actors = assignment.actors;
        let users = actors.iter().map(|actor| actor.user.clone());
        let made = self.0.entry(users.collect()).or_default();
        let turn = std::mem::replace(made, *made + 1);
        let features = &bed.programs.launcher.spec.profile.features;
        let texts = match features.contains(&Ability::Users) {
            true => call_texts(turn, callers),
            false => call_texts(assignment.position, callers),
        };
        let mut calls = Vec::new();
        for actor in actors {
            calls.extend(texts.iter().map(|text| match actors.len() {
                1 => (actor, text.clone()),
                _ => (actor, format!("{text}-{}", actor.user)),
            }));
        }
        calls
    }
}

pub async fn call_at_once(bed: &Testbed, calls: &[Call<'_>]) -> Attempt {
    let calls = (calls.iter()).map(|(actor, text)| bed.programs.call(text, actor.values()));
    all_of(join_all(Vec::from_iter(calls)).await)
}

/// Has every actor log in. Each begins when the one before has consented, and then the callbacks
/// all come at once.
pub async fn log_in_all<'a, Login: Future<Output = Attempt>>(
    bed: &Testbed,
    actors: &'a [Actor],
    log_in: impl Fn(&'a Actor) -> Login,
) -> Attempt {
    if let [actor] = actors {
        return log_in(actor).await;
    }
    let held = bed.browser.hold_callbacks();
    let (mut logins, mut ended) = (FuturesUnordered::new(), Vec::new());
    let mut slowest = Duration::ZERO;
    for actor in actors {
        let (began, is_behind_another) = (bed.pace.elapsed(), !logins.is_empty());
        // A client may take one login at a time. Its silence shows that only once this login
        // has had as long as the others needed.
        let waits_its_turn = async move {
            let patience = bed.pace.default_patience();
            bed.pace.after(slowest + patience).await;
            bed.pace.until_quiet(patience).await;
        };
        let login = log_in(actor);
        logins.push(async move {
            bed.browser.set_user(&actor.user);
            login.await
        });
        tokio::select! {
            biased;
            () = bed.browser.until_next_is_held() => {}
            Some(attempt) = logins.next() => ended.push(attempt),
            () = waits_its_turn, if is_behind_another => {}
        }
        slowest = slowest.max(bed.pace.elapsed() - began);
    }
    drop(held);
    ended.extend(logins.collect::<Vec<_>>().await);
    all_of(ended)
}
