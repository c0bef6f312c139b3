//! A login that ended with the client asking for what is not there.

use authstage_wire::{Endpoint, Exchange, Party};

use super::cause::Cause;
use super::rule::CauseRule;
use super::symptom::Symptom;
use crate::traffic::{issued_token, titled};

const MAX_PLACES: usize = 3;

pub(super) fn find(symptom: Symptom<'_>) -> Option<Cause> {
    let is_for_login = |it: &&Exchange| it.request.endpoint != Endpoint::Mcp;
    let asked = symptom.in_step().filter(is_for_login);
    let is_miss = |it: &&Exchange| matches!(it.status(), Some(403..=405));
    let last = asked.clone().next_back().filter(is_miss)?;
    // A client that never asks the resource was given the wrong URL, which is the profile's doing.
    let knows_url = symptom
        .before()
        .iter()
        .any(|it| it.request.party == Party::Resource);
    if !knows_url || asked.clone().any(issued_token) {
        return None;
    }
    let is_misdirected =
        |it: &&Exchange| it.request.party == Party::Resource && it.request.rpc().is_some();
    if symptom.in_step().all(|it| is_for_login(&it))
        && let Some(sent) = asked.clone().find(is_misdirected)
    {
        let given = symptom.evidence.run.values.get("url");
        let message = format!(
            "the client sent {}, but the server is at {given}",
            titled(sent)
        );
        return Some(Cause::failure(CauseRule::UrlAltered, sent, message));
    }
    let is_metadata =
        |it: &Exchange| it.request.endpoint == Endpoint::AsMetadata && it.status() == Some(200);
    let is_well_known = |it: &&Exchange| it.request.url.path().contains("/.well-known/");
    // Some clients search twice, with different parsers, so only the last search counts.
    let found = asked.clone().rfind(|it| is_metadata(it)).map(|it| it.seq);
    let since = asked.filter(|it| Some(it.seq) > found);
    let sought = since.clone().filter(is_miss).filter(is_well_known);
    if found.is_some() && sought.clone().next().is_none() {
        let message = format!(
            "the client sent {}, which is none of the endpoints in the metadata",
            titled(last)
        );
        return Some(Cause::failure(CauseRule::EndpointsGuessed, last, message));
    }
    let mut places = Vec::new();
    for place in sought.clone().map(|it| {
        format!(
            "{} at the {}",
            it.request.url.path(),
            name_of(it.request.party)
        )
    }) {
        if !places.contains(&place) && places.len() < MAX_PLACES {
            places.push(place);
        }
    }
    let names_metadata = |it: &Exchange| {
        let mut challenges = it
            .reply
            .iter()
            .flat_map(|it| it.headers.get_all("www-authenticate"));
        challenges.any(|it| {
            it.to_str()
                .is_ok_and(|it| it.to_lowercase().contains("resource_metadata"))
        })
    };
    let was_read = |it: &Exchange| {
        it.request.endpoint == Endpoint::ResourceMetadata && it.status() == Some(200)
    };
    let message = if places.is_empty() {
        format!(
            "the client sent {} without reading the authorization server's metadata",
            titled(last)
        )
    } else if symptom.in_step().any(names_metadata) && !since.clone().any(was_read) {
        "the client did not follow the challenge's `resource_metadata`, and looked in vain at"
            .into()
    } else {
        "the client found no metadata where it looked".into()
    };
    let first_miss = sought.clone().next().unwrap_or(last);
    let quote = (!places.is_empty()).then(|| places.join(", "));
    Some(Cause::failure(CauseRule::WrongPlace, first_miss, message).quoting(quote))
}

fn name_of(party: Party) -> &'static str {
    match party {
        Party::As | Party::SecondAs => "authorization server",
        Party::Resource => "resource",
        Party::Stranger => "stranger",
    }
}
