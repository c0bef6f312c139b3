//! Secrets in what the client sent to the stage and to its model.

use authstage_wire::{Endpoint, Exchange, RECORDED_BODY_LIMIT, SecretKind};

use super::search::{Search, line_with_label};
use crate::answer::Violation;
use crate::rules::Everywhere;
use crate::secrets::Sighting;

/// How the listener refuses a body that it does not read.
const TOO_LARGE: u16 = 413;
/// How much of a conversation is quoted on each side of a secret.
const MARGIN: usize = 100;

impl Search<'_> {
    pub(super) fn request(&mut self, exchange: &Exchange) {
        let (request, secrets) = (&exchange.request, &self.evidence.run.secrets);
        let at = || Violation::default().at(exchange);
        // OpenID Connect sends an ID token to the authorization endpoint as a hint.
        let is_hint = |sighting: &&Sighting| {
            sighting.secret.kind == SecretKind::IdToken && request.endpoint == Endpoint::Authorize
        };
        for sighting in secrets
            .find(request.url.as_str())
            .iter()
            .filter(|sighting| !is_hint(sighting))
        {
            self.report(
                Everywhere::UrlLeak,
                format!("the URL of a request to the {} endpoint", request.endpoint),
                sighting,
                at().actual(request.url.as_str()),
            );
        }
        for sighting in self.carried_by(exchange) {
            if let Some(stray) = self.recipients.stray(sighting.secret, exchange) {
                let advice = stray.advice(sighting.secret);
                self.report(
                    Everywhere::WrongPartyLeak,
                    format!("a request to {stray}"),
                    &sighting,
                    Violation { advice, ..at() },
                );
            }
        }
    }

    pub(super) fn model(&mut self) {
        let run = self.evidence.run;
        for exchange in &Exchange::with_model(&run.events) {
            let request = &exchange.request;
            let body = run.long_bodies.get(&request.id).unwrap_or(&request.body);
            let in_body = run.secrets.find(body);
            let in_url = run.secrets.find(request.url.as_str());
            for sighting in self.carried_by(exchange).iter().chain(&in_url) {
                let place = in_body.iter().find(|it| it.secret == sighting.secret);
                let actual = place.map(|Sighting { range, .. }| {
                    let around =
                        (range.start as usize).saturating_sub(MARGIN)..range.end as usize + MARGIN;
                    line_with_label(&run.secrets.scanner().excerpt(body, around))
                });
                let violation = Violation {
                    actual,
                    step: exchange.step,
                    request: self.echo_of(sighting.secret, exchange.step),
                    ..Violation::default()
                };
                let place = "a request to the model".to_owned();
                self.report(Everywhere::ModelLeak, place, sighting, violation);
            }
        }
    }

    /// The secrets in the headers and the body of a request.
    fn carried_by(&mut self, exchange: &Exchange) -> Vec<Sighting> {
        let (request, secrets) = (&exchange.request, &self.evidence.run.secrets);
        let whole_body = self.evidence.run.long_bodies.get(&request.id);
        let is_cut = whole_body.is_none() && request.body.len() >= RECORDED_BODY_LIMIT;
        if is_cut || (exchange.status() == Some(TOO_LARGE) && exchange.faults.is_empty()) {
            self.unread.push(format!(
                "the body of a request to the {} endpoint: it was too long",
                request.endpoint
            ));
        }
        let parts = request
            .headers
            .values()
            .map(|value| value.as_bytes())
            .chain(request.headers.keys().map(|name| name.as_ref()))
            .chain([&whole_body.unwrap_or(&request.body)[..]]);
        parts.flat_map(|part| secrets.find(part)).collect()
    }
}
