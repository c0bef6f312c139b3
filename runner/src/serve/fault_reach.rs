//! Turns down a well-formed fault that no request to this stage would set off.

use authstage_fake_as::Consent;
use authstage_scenarios::model::templates_of;
use authstage_scenarios::text::did_you_mean;
use authstage_stage::Stage;
use authstage_wire::placeholder::{OF_A_REQUEST, names};
use authstage_wire::{Actor, Endpoint, Fault, Party, Pattern, Server};

use super::kinds::RPC_METHODS;

const HTTP_METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const TOOLS: [&str; 2] = ["echo", "test-tool"];

/// An `optional` fault is let through, since its author has said that it need not fire.
pub fn check(fault: &Fault, stage: &Stage) -> Result<(), String> {
    check_placeholders(fault, stage)?;
    let on = &fault.on.pattern;
    let flaw = || {
        misspelt(on)
            .or_else(|| at_odds(on))
            .or_else(|| not_served(on, stage))
            .or_else(|| unknown_path(on, stage))
    };
    match (!fault.optional).then(flaw).flatten() {
        Some(why) => Err(format!(
            "the fault would never fire: {why}\nTo arm it all the same, add `optional = true`."
        )),
        None => Ok(()),
    }
}

fn check_placeholders(fault: &Fault, stage: &Stage) -> Result<(), String> {
    let of_stage = stage.placeholders();
    let known = Vec::from_iter(of_stage.keys().map(String::as_str).chain(OF_A_REQUEST));
    let mut used = templates_of(fault).into_iter().flat_map(names);
    match used.find(|name| !known.contains(name)) {
        Some(name) if !fault.optional => Err(format!(
            "there is no placeholder {{{{{name}}}}}; {}\nTo send it as it is written, add `optional = true`.",
            did_you_mean(name, known.iter().copied())
                .unwrap_or_else(|| format!("there are {}", known.join(", ")))
        )),
        _ => Ok(()),
    }
}

/// Clients try well-known paths that a server may not have, and ask for no other by themselves.
fn unknown_path(on: &Pattern, stage: &Stage) -> Option<String> {
    let path = on.path.as_deref()?;
    if on.endpoint == Some(Endpoint::Unknown)
        || path.contains("{{")
        || path.contains("/.well-known/")
    {
        return None;
    }
    let paths = stage.paths();
    let served = || paths.iter().map(String::as_str);
    served().all(|it| it != path).then(|| {
        let hint = did_you_mean(path, served());
        let hint = hint.unwrap_or_else(|| "if that is meant, say `endpoint = \"unknown\"`".into());
        format!("nothing is served at {path}; {hint}")
    })
}

/// A name that is far from every known one may be an extension's.
fn misspelt(on: &Pattern) -> Option<String> {
    let method = on.method.as_deref().map(str::to_uppercase);
    if let Some(method) = method.filter(|it| !HTTP_METHODS.contains(&it.as_str())) {
        return Some(format!("{method:?} is none of {}", HTTP_METHODS.join(", ")));
    }
    let near = |what: &str, name: &Option<String>, known: &[&str]| {
        let name = name.as_deref().filter(|it| !known.contains(it))?;
        let hint = did_you_mean(name, known.iter().copied())?;
        Some(format!("there is no {what} {name:?}; {hint}"))
    };
    near("MCP method", &on.rpc, &RPC_METHODS).or_else(|| near("tool", &on.tool, &TOOLS))
}

/// The keys that tie a request to an endpoint.
fn ties(on: &Pattern) -> impl Iterator<Item = (&'static str, Endpoint)> {
    let all = [
        on.endpoint.map(|endpoint| ("endpoint", endpoint)),
        on.grant.as_ref().map(|_| ("grant", Endpoint::Token)),
        on.rpc.as_ref().map(|_| ("rpc", Endpoint::Mcp)),
        on.tool.as_ref().map(|_| ("tool", Endpoint::Mcp)),
    ];
    all.into_iter().flatten()
}

fn at_odds(on: &Pattern) -> Option<String> {
    let (key, endpoint) = ties(on).next()?;
    // A client that guesses its URLs sends these to paths that nothing serves.
    if endpoint == Endpoint::Unknown {
        return None;
    }
    if let Some((other, own)) = ties(on).find(|(_, it)| *it != endpoint) {
        return Some(format!(
            "`{other}` is only in requests to the `{own}` endpoint, but `{key}` asks for `{endpoint}`"
        ));
    }
    if on.tool.is_some() && on.rpc.as_ref().is_some_and(|it| it != "tools/call") {
        return Some("only `tools/call` names a `tool`".into());
    }
    let is_post = (on.method.as_ref()).is_none_or(|it| it.eq_ignore_ascii_case("POST"));
    if !is_post && (on.rpc.is_some() || on.tool.is_some()) {
        return Some("MCP messages come by POST".into());
    }
    if on.actor == Some(Actor::Browser) && endpoint != Endpoint::Authorize {
        return Some("the browser goes only to the `authorize` endpoint".into());
    }
    let is_resources = matches!(endpoint, Endpoint::Mcp | Endpoint::ResourceMetadata);
    let party = on.party.filter(|party| match party {
        Party::Resource => !is_resources,
        Party::As | Party::SecondAs => is_resources,
        Party::Stranger | Party::Model => false,
    })?;
    Some(format!("the party `{party}` has no `{endpoint}` endpoint"))
}

fn not_served(on: &Pattern, stage: &Stage) -> Option<String> {
    let is_manual = stage.auth().settings().consent == Consent::Manual;
    if on.actor == Some(Actor::Runner) || (is_manual && on.actor == Some(Actor::Browser)) {
        return Some("`actor` tells only the client from the stand-in browser".into());
    }
    let is_elsewhere = |endpoint: &Endpoint| {
        use Endpoint::{ClientMetadata, Mcp, ResourceMetadata, Unknown};
        [ClientMetadata, Mcp, ResourceMetadata, Unknown].contains(endpoint)
    };
    let endpoint = on.endpoint.filter(|it| !is_elsewhere(it))?;
    let servers = [stage.auth()].into_iter().chain(stage.auth().trusted());
    let routes = servers.flat_map(Server::routes);
    let paths: Vec<_> = routes
        .filter(|it| it.1 == endpoint)
        .map(|it| it.0)
        .collect();
    let Some(usual) = paths.first() else {
        return Some(format!("this stage has no `{endpoint}` endpoint"));
    };
    let path = (on.path.as_ref()).filter(|it| !paths.contains(it) && !it.contains("{{"))?;
    Some(format!(
        "the `{endpoint}` endpoint is at {usual}, not at {path}"
    ))
}
