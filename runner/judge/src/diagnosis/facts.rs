//! The questions that the table of advice asks about a failed step.

use authstage_wire::{Endpoint, EventKind, Exchange, Party};

use crate::evidence::{Evidence, TakenStep};
use crate::record::{Page, Proof, RunRecord, TaskOutput};
use crate::traffic::{receipts, refusal, reply_json};

/// A run, and the first step of it that failed.
pub(super) struct Facts<'a> {
    pub run: &'a RunRecord,
    pub exchanges: &'a [Exchange],
    pub step: &'a TakenStep<'a>,
    pub got_token: bool,
}

impl<'a> Facts<'a> {
    pub fn of(evidence: &'a Evidence<'a>) -> Option<Self> {
        Some(Self {
            run: evidence.run,
            exchanges: &evidence.exchanges,
            step: evidence.first_failure()?,
            got_token: evidence.got_token(),
        })
    }

    /// Why the step did not reach its goal.
    pub fn failure(&self) -> String {
        self.step.failure.clone().unwrap_or_default()
    }

    pub fn sent_nothing(&self) -> bool {
        self.exchanges.is_empty()
    }

    pub fn in_step(&self) -> impl Iterator<Item = &Exchange> {
        (self.exchanges.iter()).filter(|exchange| exchange.step == Some(self.step.position))
    }

    pub fn asked(&self, endpoint: Endpoint) -> bool {
        (self.exchanges.iter()).any(|exchange| exchange.request.endpoint == endpoint)
    }

    pub fn ran_tool(&self) -> bool {
        self.in_step().flat_map(receipts).next().is_some()
    }

    /// True if the step had to run a tool, and not only to connect.
    pub fn needs_tool(&self) -> bool {
        matches!(self.step.answer, TaskOutput::Called { proof, .. } if proof != Proof::Connection)
    }

    /// True if the step sent requests to the MCP server, and none of them had a token.
    pub fn called_without_token(&self) -> bool {
        let is_mcp = |exchange: &&Exchange| exchange.request.endpoint == Endpoint::Mcp;
        let mut requests = self.in_step().filter(is_mcp).peekable();
        requests.peek().is_some() && requests.all(|exchange| exchange.request.presented.is_empty())
    }

    /// The last tool that the step asked for.
    pub fn tool_asked_for(&self) -> Option<&str> {
        let tools = self.in_step().filter_map(|sent| sent.request.tool());
        tools.last()
    }

    /// True if the client sent the MCP server a request, or used the authorization server.
    pub fn knows_address(&self) -> bool {
        self.exchanges.iter().any(|exchange| {
            let request = &exchange.request;
            request.party == Party::Resource
                || !matches!(request.endpoint, Endpoint::Unknown | Endpoint::AsMetadata)
        })
    }

    /// True if every request went to the MCP endpoint, which challenged none of them.
    pub fn was_never_challenged(&self) -> bool {
        self.exchanges.iter().all(|exchange| {
            exchange.request.endpoint == Endpoint::Mcp && exchange.status() != Some(401)
        })
    }

    pub fn found_authorization_server(&self) -> bool {
        self.exchanges.iter().any(|exchange| {
            let request = &exchange.request;
            (request.party != Party::Resource || request.endpoint == Endpoint::AsMetadata)
                && exchange.status() != Some(404)
        })
    }

    /// The path of the last request that was answered with a 404.
    pub fn missing_path(&self) -> Option<&str> {
        let missed = (self.exchanges.iter()).rfind(|exchange| exchange.status() == Some(404))?;
        Some(missed.request.url.path())
    }

    /// True if the last request read metadata that has no registration endpoint.
    pub fn was_offered_no_registration(&self) -> bool {
        let metadata = self.exchanges.last().map(reply_json).unwrap_or_default();
        metadata["token_endpoint"].is_string() && metadata["registration_endpoint"].is_null()
    }

    /// The authorization server's last refusal in words, unless that endpoint served the client afterwards.
    pub fn last_refusal(&self) -> Option<String> {
        let is_refused = |exchange: &Exchange| {
            exchange.request.party != Party::Resource && refusal(exchange).is_some()
        };
        let position = self.exchanges.iter().rposition(is_refused)?;
        let (refused, later) = self.exchanges[position..].split_first()?;
        let endpoint = refused.request.endpoint;
        if later.iter().any(|next| next.request.endpoint == endpoint) {
            return None;
        }
        let (error, detail) = refusal(refused)?;
        Some(format!(
            "the {endpoint} endpoint refused it with {error}: {detail}"
        ))
    }

    /// Why a handshake failed with a party that was not reached afterwards. One part of a client
    /// may trust the CA, and the next not.
    pub fn failed_handshake(&self) -> Option<&str> {
        self.run.events.iter().find_map(|event| match &event.kind {
            EventKind::HandshakeFailed { party, reason }
                if !(self.exchanges.iter())
                    .any(|later| later.seq > event.seq && later.request.party == *party) =>
            {
                Some(reason.as_str())
            }
            _ => None,
        })
    }

    /// The last URL that the browser was given, without its query, and whether the browser went there.
    pub fn opened_url(&self) -> Option<(&str, bool)> {
        let mut newest_first = self.run.events.iter().rev();
        newest_first.find_map(|event| match &event.kind {
            EventKind::BrowserOpened { url, visited } => Some((url.split('?').next()?, *visited)),
            _ => None,
        })
    }

    pub fn printed_authorization_url(&self) -> bool {
        let endpoint = self.run.values.get("authorization_endpoint");
        !endpoint.is_empty() && self.step.output.contains(&format!("{endpoint}?"))
    }

    pub fn last_page(&self) -> Option<&Page> {
        self.step.browsing.pages.last()
    }

    /// True if the browser ended on a page whose scripts would have gone on from there.
    pub fn ended_on_scripts(&self) -> bool {
        // A program that gave up by itself was not waiting for its page.
        let was_waiting = self.run.is_web || self.step.ending.stop().is_some();
        was_waiting
            && self.last_page().is_some_and(|page| {
                page.needs_scripts() && !page.is_error() && page.leads_to.is_none()
            })
    }
}
