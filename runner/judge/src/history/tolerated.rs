//! Turns the deviations that the fakes put up with into departures.

use authstage_wire::{Deviation, Effect, Exchange, Party};

use super::request::{Op, Request};
use super::told::{Told, message_id};
use crate::departure::{Departure, Kind};

pub(super) fn flaws_of(exchange: &Exchange, request: &Request, told: &Told<'_>) -> Vec<Departure> {
    let flaw = |effect: &Effect| {
        let Effect::Tolerated { deviation, detail } = effect else {
            return None;
        };
        let (kind, is_excused) = kind_of(*deviation, exchange, request, told)?;
        let flaw = request.flaw(kind, &deviation.to_string(), detail);
        Some(flaw.proved_if(!is_excused))
    };
    exchange.effects.iter().filter_map(flaw).collect()
}

/// The kind of a deviation, and whether the client had a reason for it. None if it is legal.
fn kind_of(
    deviation: Deviation,
    exchange: &Exchange,
    request: &Request,
    told: &Told<'_>,
) -> Option<(Kind, bool)> {
    let sent = &exchange.request;
    Some(match deviation {
        Deviation::NoScope
        | Deviation::OtherPort
        | Deviation::RepeatedClientId
        | Deviation::NoDpop => return None,
        // The model times the polls, with room for one that was slow to arrive.
        Deviation::FastPoll => return None,
        Deviation::NoResource => {
            // Whoever asks for a token with no user and no discovery may not know the resource, and
            // one who never looks for its metadata follows a revision that had no such parameter.
            let knows_it = (told.found_resource_metadata)
                .is_some_and(|was_found| was_found || request.op != Op::OtherGrant);
            (
                missing_resource(exchange, request, told),
                told.resource_was_refused || !knows_it,
            )
        }
        Deviation::OtherResource | Deviation::RespelledResource => {
            let mut named = sent.params.iter().filter(|(name, _)| name == "resource");
            // MCP asks for the most specific URI of the server, which may be the one that the user gave.
            let own = told.evidence.run.values.get("url");
            let is_own = |resource: &str| resource.split('?').next() == Some(own);
            let was_given = named.any(|(_, it)| told.was_given(it) || is_own(it));
            // With no metadata to take it from, any spelling of the server's URL will do.
            (
                Kind::ResourceAltered,
                was_given || told.found_resource_metadata != Some(true),
            )
        }
        Deviation::NoState => (Kind::NoState, false),
        Deviation::NoPkce | Deviation::PlainPkce => (Kind::NoPkce, false),
        Deviation::MalformedVerifier => (Kind::WeakVerifier, false),
        Deviation::UnknownScope => (Kind::ScopeInvented, was_given_a_scope(exchange, told)),
        // A grant that is gone costs nothing, whoever presents its token.
        Deviation::OtherClient => (Kind::OtherClient, request.presented_dead_secret()),
        Deviation::UnregisteredGrant => {
            let kind = match request.is_refresh() {
                true => Kind::RefreshNotRegistered,
                false => Kind::GrantNotRegistered,
            };
            (kind, asked_to_register_grant(exchange, told))
        }
        Deviation::OtherAuthMethod => (Kind::OtherAuthMethod, told.server_metadata_was_altered),
        Deviation::TwoAuthMethods => (Kind::TwoAuthMethods, false),
        Deviation::UnencodedBasic => (Kind::UnencodedBasic, false),
        Deviation::NoSession => (Kind::NoSession, !is_in_session(request, told)),
        Deviation::NoVersionHeader => {
            // A client that could not read the reply to `initialize` ends the session with no version.
            let names_session = sent.header("mcp-session-id").is_some()
                && (sent.method != "DELETE" || told.sends_initialized);
            let follows_handshake = names_session || is_about_tools(request);
            (
                Kind::NoVersionHeader,
                !follows_handshake || told.handshake_was_altered,
            )
        }
        Deviation::OtherVersionHeader => (Kind::OtherVersionHeader, told.handshake_was_altered),
        Deviation::NarrowAccept => (Kind::NarrowAccept, false),
        // The notification may only have been overtaken, or refused.
        Deviation::NotInitialized => (Kind::NotInitialized, told.sends_initialized),
        Deviation::BadRpcId => {
            let is_resend =
                message_id(exchange).is_some_and(|id| told.unanswered_ids.contains(&id));
            (Kind::BadRpcId, is_resend)
        }
        Deviation::EarlyReconnect => (Kind::EarlyReconnect, false),
        Deviation::NoClientInfo => (Kind::NoClientInfo, false),
    })
}

fn missing_resource(exchange: &Exchange, request: &Request, told: &Told<'_>) -> Kind {
    match request.op {
        Op::Refresh { .. } => Kind::RefreshWithoutResource,
        Op::OtherGrant if exchange.request.party == Party::SecondAs => {
            Kind::ExchangeWithoutResource
        }
        _ if told.found_resource_metadata == Some(false) => Kind::NoResourceInFallback,
        _ => Kind::NoResource,
    }
}

/// Whether the user chose the scopes, or a fault named one that the request asks for.
pub(super) fn was_given_a_scope(exchange: &Exchange, told: &Told<'_>) -> bool {
    let is_configured = !told.evidence.run.values.get("scope").is_empty();
    let asked = exchange.request.param("scope").unwrap_or_default();
    is_configured || asked.split(' ').any(|scope| told.was_given(scope))
}

/// A server may register fewer grants than it was asked to, and a configured client has no say.
fn asked_to_register_grant(exchange: &Exchange, told: &Told<'_>) -> bool {
    let grant = exchange.request.grant().unwrap_or("authorization_code");
    told.registration.as_ref().is_none_or(|(registration, _)| {
        let metadata = registration.request.json.as_ref();
        let listed = metadata.and_then(|metadata| metadata["grant_types"].as_array());
        listed.is_some_and(|grants| grants.iter().any(|listed| listed == grant))
    })
}

/// A client may probe the server with a message that belongs to no session.
fn is_in_session(request: &Request, told: &Told<'_>) -> bool {
    let follows_handshake =
        is_about_tools(request) || request.rpc() == Some("notifications/initialized");
    follows_handshake && told.steps_with_session.contains(&request.step)
}

fn is_about_tools(request: &Request) -> bool {
    matches!(request.rpc(), Some("tools/list" | "tools/call"))
}
