//! The life of one request: arrival, faults, the server's work, the reply.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::OptionFuture;
use http::Method;

use super::delivery::Delivery;
use super::front::firewall;
use super::reading::{BODY_TIME, read_body};
use super::routing::HangUp;
use super::{Peer, Site};
use crate::fault::{Armed, Template};
use crate::{
    Actor, BROWSER_HEADER, Endpoint, EventKind, Exchange, Journal, Moment, Notes, Party, Reply,
    Request, Response, SECOND_TRY, browser_key, header_value,
};

/// A fault whose pattern matches the request in hand.
struct Match {
    armed: Arc<Armed>,
    answers_on_arrival: u64,
    fired: bool,
}

/// Records a request whose client hung up while it waited to be admitted.
struct Unadmitted<'a>(Option<(&'a Journal, &'a Arc<Request>)>);

impl Drop for Unadmitted<'_> {
    fn drop(&mut self) {
        if let Some((journal, request)) = self.0 {
            journal.record(Actor::Client, EventKind::Arrived(request.clone()));
            drop(Delivery::new(journal, Actor::Client, request.id));
        }
    }
}

fn fired(matches: &[Match]) -> impl Iterator<Item = &Match> {
    matches.iter().filter(|it| it.fired)
}

impl Site {
    /// hyper drops this future if the client hangs up.
    pub(super) async fn answer(
        &self,
        endpoint: Endpoint,
        request: axum::extract::Request,
    ) -> Result<axum::response::Response, HangUp> {
        self.has_had_a_request.store(true, Ordering::Relaxed);
        let (mut head, body) = request.into_parts();
        let actor = match head.headers.remove(BROWSER_HEADER) {
            Some(key) if key == browser_key() => Actor::Browser,
            _ => Actor::Client,
        };
        let spared = actor == Actor::Browser && head.headers.remove(SECOND_TRY).is_some();
        let peer = head
            .extensions
            .remove::<Arc<Peer>>()
            .filter(|_| actor == Actor::Client);
        let find = |peer: &Peer| self.wire.observer()?.sender(peer.port, self.port);
        let sender = peer.and_then(|peer| peer.sender.get_or_init(|| find(&peer)).clone());
        let (body, unreadable) = match read_body(body, self.wire.limit(BODY_TIME)).await {
            Ok(body) => (body, None),
            Err(refusal) => (Default::default(), Some(refusal)),
        };
        let request = Arc::new(Request {
            sender,
            ..self.parse(endpoint, head, body)
        });
        // No fault or gate is meant for the model, however wide its pattern.
        let is_model = request.party == Party::Model;
        if actor == Actor::Client
            && !is_model
            && let Some(observer) = self.wire.observer()
        {
            let mut waiting = Unadmitted(Some((self.wire.journal(), &request)));
            observer.admit(&request).await;
            waiting.0 = None;
        }

        let (journal, faults) = (self.wire.journal(), self.wire.faults());
        let mut matches = match spared || is_model || unreadable.is_some() {
            true => Vec::new(),
            false => self.matches(actor, &request),
        };
        let arrival = journal.stamp(actor, EventKind::Arrived(request.clone()));
        let delivery = Delivery::new(journal, actor, request.id);
        let mut notes = Notes::new(journal, actor, Some(request.id));
        let is_guarded = self.network.firewall && actor == Actor::Client;
        let blocked = || is_guarded.then(|| firewall(&request, &mut notes))?;
        let mut response = match unreadable.or_else(blocked) {
            Some(refusal) => refusal,
            None => self.work(&request, actor, &mut matches, &mut notes).await?,
        };

        let stream = fired(&matches).find_map(|it| {
            let stream = it.armed.fault.stream?;
            Some((stream, it.armed.disarmed.clone()))
        });
        let clock = self.wire.clock();
        if !clock.slept().is_zero() {
            let date = header_value(&httpdate::fmt_http_date(clock.date()));
            response.headers.entry(http::header::DATE).or_insert(date);
        }
        let has_no_body = request.method == Method::HEAD || matches!(response.status, 204 | 304);
        if has_no_body {
            response.body.clear();
        }
        let stream = stream.filter(|_| !has_no_body);
        let reply = Arc::new(Reply {
            status: response.status,
            headers: response.headers.clone(),
            body: match stream {
                Some(_) => Default::default(),
                None => response.body.clone(),
            },
        });
        let replied = EventKind::Replied {
            request: request.id,
            reply: reply.clone(),
        };
        let replied = journal.stamp(actor, replied);
        let outgoing = delivery.send(response, stream);
        faults.answered(|| Exchange {
            seq: arrival.seq,
            at: arrival.at,
            step: arrival.step,
            actor,
            request,
            faults: fired(&matches).map(|it| it.armed.id).collect(),
            effects: notes.effects,
            reply: Some(reply),
            replied_seq: Some(replied.seq),
            streamed: Vec::new(),
            delivered: true,
        });
        Ok(outgoing)
    }

    fn matches(&self, actor: Actor, request: &Request) -> Vec<Match> {
        let matching = self.wire.faults().matching(actor, request).into_iter();
        let new = |armed: Arc<Armed>| Match {
            answers_on_arrival: armed.answers_so_far(),
            armed,
            fired: false,
        };
        matching.map(new).collect()
    }

    /// Applies the parts of each fault around the server's work, in the order that `Fault` gives.
    async fn work(
        &self,
        request: &Request,
        actor: Actor,
        matches: &mut [Match],
        notes: &mut Notes,
    ) -> Result<Response, HangUp> {
        let template = Template {
            wire: &self.wire,
            request,
            real: None,
        };
        self.fire(request, actor, matches, None);
        for change in fired(matches).filter_map(|it| it.armed.fault.change) {
            self.wire.apply(change);
        }
        self.interrupt(matches, Moment::Before).await?;
        OptionFuture::from(self.server.prepare(request)).await;
        let mut response = match fired(matches).find_map(|it| it.armed.fault.reply.as_ref()) {
            Some(scripted) => scripted.render(&template, &*self.server),
            None => self.server.serve(request, notes),
        };
        self.fire(request, actor, matches, Some(response.status));
        for patch in fired(matches).filter_map(|it| it.armed.fault.patch.as_ref()) {
            patch.apply(&mut response, &template);
        }
        self.interrupt(matches, Moment::After).await?;
        Ok(response)
    }

    /// A fault with `if_status` is counted only on such a reply, so that no other uses it up.
    fn fire(&self, request: &Request, actor: Actor, matches: &mut [Match], status: Option<u16>) {
        for it in matches {
            if it.armed.if_status() == status && it.armed.takes(request) {
                it.fired = true;
                let event = EventKind::FaultFired {
                    request: request.id,
                    fault: it.armed.id,
                    description: it.armed.description.clone(),
                };
                self.wire.journal().record(actor, event);
            }
        }
    }

    async fn interrupt(&self, matches: &[Match], now: Moment) -> Result<(), HangUp> {
        let (mut kill, mut drop) = (false, false);
        for it in matches.iter().filter(|it| it.fired) {
            let fault = &it.armed.fault;
            if let Some(hold) = fault.hold.as_ref().filter(|hold| hold.at == now) {
                let cap = self.wire.faults().cap();
                // Boxed, so that the rare hold does not enlarge every request's future.
                Box::pin(it.armed.hold(hold, it.answers_on_arrival, cap)).await;
            }
            kill |= fault.kill == Some(now);
            drop |= fault.drop == Some(now);
        }
        if kill && let Some(observer) = self.wire.observer() {
            // In a task of its own: the client's death drops this future halfway.
            let _ = tokio::spawn(async move { observer.kill_client().await }).await;
        }
        match kill || drop {
            true => Err(HangUp),
            false => Ok(()),
        }
    }
}
