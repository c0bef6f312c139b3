//! Where a client stopped, in a step that failed with no departure to explain it.
//!
//! A client that cannot read a reply makes no wrong move. The trace shows only the last reply that
//! it had, so nothing here says why the client did not go on.

use crate::departure::{Departure, Kind};
use crate::evidence::TakenStep;
use crate::history::{Callback, Document, Op, Request};
use crate::model::SeenStep;
use crate::record::{Ending, RunRecord, Stop};

const MAX_PLACES: usize = 3;

/// A failed step, with what is known of the client beside its requests.
pub struct Stall<'a> {
    pub run: &'a RunRecord,
    pub step: &'a TakenStep<'a>,
    pub seen: &'a SeenStep<'a>,
    /// True if the client has been seen to get through such a step, so that its profile will do.
    pub has_worked: bool,
}

impl Stall<'_> {
    pub fn find(&self) -> Option<Departure> {
        // A `start` that sent requests may have failed on a reply.
        if self.step.start_failed && self.seen.requests.is_empty() {
            let why = self.step.failure.as_ref()?;
            return Some(Departure::new(Kind::DaemonNotStarted, why));
        }
        // Of several callers, the last to be heard from need not be the one that failed.
        if self.step.step().users().len() > 1 {
            return None;
        }
        self.vain_search().or_else(|| self.after_last_reply())
    }

    /// The step ended with the client asking for what is not there.
    fn vain_search(&self) -> Option<Departure> {
        let sent = self.seen.requests.iter().copied();
        let asked = sent.clone().filter(|sent| !is_mcp(sent));
        let last = asked.clone().next_back().filter(|last| is_miss(last))?;
        let url = self.run.values.get("url");
        // A client that never asks the resource was given the wrong URL, which is the profile's doing.
        let knows_url = self.has_worked || sent.clone().any(|sent| url.starts_with(&sent.origin));
        if !knows_url || asked.clone().any(|sent| sent.issued.access.is_some()) {
            return None;
        }
        if !sent.clone().any(is_mcp)
            && let Some(stray) = asked
                .clone()
                .find(|sent| sent.op == Op::Stray { is_rpc: true })
        {
            let message = format!(
                "the client sent {}, but the server is at {url}",
                stray.title
            );
            return Some(stray.departure(Kind::UrlAltered, message));
        }
        let documents = asked
            .clone()
            .filter(|sent| matches!(sent.op, Op::Discover { .. }));
        let Some(found) = documents.clone().rfind(|sent| sent.is_ok()) else {
            return Some(not_found(documents, last));
        };
        let since = documents
            .clone()
            .filter(|sent| sent.arrived > found.arrived);
        let is_first_try = |again: &Request| {
            let mut earlier = documents
                .clone()
                .filter(|sent| sent.arrived < found.arrived);
            earlier.all(|sent| (&sent.origin, &sent.path) != (&again.origin, &again.path))
        };
        let is_taken_up = match &found.op {
            Op::Discover {
                leads_to: Some(issuer),
                ..
            } => since.clone().any(|sent| sent.origin == *issuer),
            _ if since.clone().next().is_none() && is_of_server(found) => {
                let title = &last.title;
                let message = format!(
                    "the client sent {title}, which is none of the endpoints in the metadata"
                );
                return Some(last.departure(Kind::EndpointsGuessed, message));
            }
            // Some clients search twice, with different parsers, and then only the last search counts.
            _ => !since.clone().all(is_first_try),
        };
        if is_taken_up {
            return Some(not_found(since, last));
        }
        let title = &found.title;
        let message = format!("the client read the reply to {title}, and then looked elsewhere");
        Some(found.departure(Kind::MetadataUnused, message))
    }

    fn after_last_reply(&self) -> Option<Departure> {
        let last = *self.seen.requests.iter().rfind(|sent| sent.leads_on())?;
        if self.step.step().callers() > 1 {
            return None;
        }
        let (title, is_waiting) = (&last.title, self.step.ending.stop().is_some());
        if last.was_challenged() && last.bearer.is_none() {
            let message = format!("{title} got a 401, and the client began no login");
            return Some(last.departure(Kind::ChallengeUnused, message));
        }
        if !last.is_ok() {
            return None;
        }
        let has_opened = self.step.browsing.opened > 0;
        let kind = match &last.op {
            Op::Discover {
                document:
                    Document::OfServer {
                        offers_registration: false,
                    },
                ..
            } if last.has_plain_reply => return self.given_id_unused(last),
            Op::Discover { .. } | Op::Register if has_opened => return None,
            Op::Discover { .. } | Op::Register if is_waiting && self.could_open_url(last) => {
                let message = format!(
                    "after {title} the client waited, but it opened no browser and printed no authorization URL"
                );
                return Some(last.departure(Kind::NoUrlOpened, message));
            }
            Op::Discover { .. } => Kind::MetadataUnused,
            Op::Register if self.has_worked => Kind::RegistrationUnused,
            Op::Authorize(asked) if asked.callback == Callback::Good => {
                let message = "the browser brought the client a code, which it did not redeem";
                let was_brought = self.step.browsing.callback_reached;
                return was_brought.then(|| last.departure(Kind::CallbackUnused, message));
            }
            Op::Redeem { .. } | Op::Poll { .. } | Op::Refresh { .. } | Op::OtherGrant => {
                Kind::TokenReplyUnused
            }
            Op::Call { .. }
                if last.has_answer && (self.has_worked || self.is_not_profiles_fault(last)) =>
            {
                Kind::ReplyUnused
            }
            _ => return None,
        };
        let then = if is_waiting {
            "kept waiting"
        } else {
            "went no further"
        };
        let message = format!("the reply to {title} arrived whole, but the client {then}");
        Some(last.departure(kind, message))
    }

    /// A client that hangs on a changed reply, and that works without the change, is not waiting for its user.
    fn could_open_url(&self, last: &Request) -> bool {
        let has_all_it_needs = last.op == Op::Register || is_of_server(last);
        has_all_it_needs && (last.has_plain_reply || !self.has_worked) && !self.run.is_web
    }

    /// A `call` command that names the wrong tool, or prints nothing, ends soon after a list or a call.
    fn is_not_profiles_fault(&self, last: &Request) -> bool {
        match (&self.step.ending, last.rpc()) {
            (Ending::Stopped(stop), _) => matches!(stop, Stop::TimedOut(_) | Stop::OutOfPatience),
            (_, Some("tools/list")) => false,
            (ending, _) => matches!(ending, Ending::Failed(_)),
        }
    }

    fn given_id_unused(&self, metadata: &Request) -> Option<Departure> {
        let message = "the server offers no registration, and the client did not use the id that it was given";
        let has_id = !self.run.values.get("client_id").is_empty();
        has_id.then(|| metadata.departure(Kind::GivenIdUnused, message))
    }
}

fn is_mcp(request: &Request) -> bool {
    matches!(request.op, Op::Call { .. } | Op::Stream | Op::Other)
}

fn is_miss(request: &Request) -> bool {
    (request.refusal()).is_some_and(|refusal| matches!(refusal.status, 403..=405))
}

fn is_of_server(request: &Request) -> bool {
    matches!(
        request.op,
        Op::Discover {
            document: Document::OfServer { .. },
            ..
        }
    )
}

fn not_found<'a>(search: impl Iterator<Item = &'a Request>, last: &Request) -> Departure {
    let misses = Vec::from_iter(search.filter(|sent| is_miss(sent)));
    let Some(first) = misses.first() else {
        let title = &last.title;
        let message =
            format!("the client sent {title} without reading the authorization server's metadata");
        return last.departure(Kind::MetadataNotFound, message);
    };
    let (mut places, mut names) = (Vec::new(), Vec::new());
    for miss in &misses {
        let place = format!("{}{}", miss.origin, miss.path);
        if !places.contains(&place) && places.len() < MAX_PLACES {
            places.push(place);
        }
        let mut parts = miss
            .path
            .split('/')
            .skip_while(|part| *part != ".well-known");
        names.extend(parts.nth(1).filter(|name| !names.contains(name)));
    }
    let message = format!(
        "the client found no metadata where it looked: {}",
        places.join(", ")
    );
    (first.departure(Kind::MetadataNotFound, message)).signed(names.join(" "))
}
