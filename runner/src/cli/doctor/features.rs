//! Finds a client's optional abilities, by offering each and seeing which it takes.

use authstage_engine::ClientSpec;
use authstage_judge::record::RunRecord;
use authstage_scenarios::model::{Ability, ScenarioFile};
use authstage_wire::{Endpoint, Exchange, Request};

use super::cure::with_lines;
use super::way::Way;
use crate::cli::failure::Failure;

/// A healthy stage with more on offer.
struct Offer {
    features: &'static [Ability],
    /// The profile must pass one of these placeholders on, unless there are none.
    placeholders: &'static [&'static str],
    grant: Option<&'static str>,
    /// Lines of `[as]`.
    settings: &'static str,
}

/// Each also offers the usual login, so that a client without the feature is not left waiting.
const OFFERS: &[Offer] = &[
    Offer {
        features: &[Ability::Cimd, Ability::Dpop],
        placeholders: &[],
        grant: None,
        settings: "cimd = true\niss = 'advertised'\ndpop = 'on'",
    },
    Offer {
        features: &[Ability::PreRegistered],
        placeholders: &["client_id", "context"],
        grant: None,
        settings: "pre_registered = {}",
    },
    Offer {
        features: &[Ability::ClientCredentials],
        placeholders: &["grant"],
        grant: Some("client_credentials"),
        settings: "grants = ['authorization-code', 'client-credentials']\npre_registered = {}",
    },
    Offer {
        features: &[Ability::Device],
        placeholders: &["grant"],
        grant: Some("device_code"),
        settings: "grants = ['authorization-code', 'device']",
    },
];

/// The scenarios that could show a feature which the profile does not list.
pub fn offers(client: &ClientSpec, way: &Way) -> Result<Vec<ScenarioFile>, Failure> {
    let profile = &client.profile;
    let could_show_more = |offer: &&Offer| {
        let can_take = offer.placeholders.is_empty()
            || (offer.placeholders.iter()).any(|name| profile.has_placeholder(name));
        can_take && !(offer.features.iter()).all(|feature| profile.features.contains(feature))
    };
    let scenario = |offer: &Offer| {
        Ok(ScenarioFile {
            auth: with_lines(&way.file.auth, offer.settings)?,
            grant: offer.grant.map(String::from),
            ..way.file.clone()
        })
    };
    OFFERS
        .iter()
        .filter(could_show_more)
        .map(scenario)
        .collect()
}

/// The features that the client's requests show. One that it uses badly counts too, since its
/// scenarios are then the ones to run.
pub fn used_in(record: &RunRecord) -> Vec<Ability> {
    let given_id = record.values.get("client_id");
    let exchanges = Exchange::collect(&record.events);
    let requests = exchanges.iter().map(|exchange| &*exchange.request);
    let requests =
        requests.filter(|sent| matches!(sent.endpoint, Endpoint::Authorize | Endpoint::Token));
    requests.flat_map(|sent| shown_by(sent, given_id)).collect()
}

fn shown_by(request: &Request, given_id: &str) -> Vec<Ability> {
    let in_header = request.basic().map(|credentials| credentials.id);
    let id = request.param("client_id").or(in_header.as_deref());
    let (id, grant) = (id.unwrap_or_default(), request.grant().unwrap_or_default());
    let signs = [
        (Ability::Cimd, id.starts_with("https://")),
        (
            Ability::PreRegistered,
            !id.is_empty() && id == given_id && request.endpoint == Endpoint::Authorize,
        ),
        (Ability::ClientCredentials, grant == "client_credentials"),
        (Ability::Device, grant.ends_with("device_code")),
        (Ability::Dpop, request.header("dpop").is_some()),
    ];
    let shown = signs.into_iter().filter(|(_, is_shown)| *is_shown);
    shown.map(|(feature, _)| feature).collect()
}
