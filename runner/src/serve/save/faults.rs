//! A fault that was armed by hand, as one step of a scenario must have it.

use authstage_judge::live::ended_grant;
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::{Change, Endpoint, Exchange, Fault, FaultId, Patch};

/// None if it fired on none of the step's requests.
pub fn for_step(
    id: FaultId,
    fault: &Fault,
    values: &Values,
    requests: &[&Exchange],
) -> Option<Fault> {
    let fault = recount(id, fault, values, requests)?;
    let mut met = requests.iter().filter(|it| it.faults.contains(&id));
    Some(match met.all(|it| ended_grant(it)) {
        true => in_earnest(fault),
        false => fault,
    })
}

/// Has the server mean a scripted `invalid_grant`. Otherwise the token would still work, and a
/// client that wrongly keeps it would do better than one that retires it.
fn in_earnest(mut fault: Fault) -> Fault {
    let is_dead = |json: &serde_json::Value| json["error"] == "invalid_grant";
    let Some(reply) = (fault.reply).take_if(|it| it.json.as_ref().is_some_and(is_dead)) else {
        return fault;
    };
    let fields = reply.json.iter().filter_map(|it| it.as_object()).flatten();
    let patch = Patch {
        status: Some(reply.status).filter(|status| *status != 400),
        set: (fields.filter(|(name, value)| *name != "error" && !value.is_null()))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
        headers: reply.headers,
        ..Patch::default()
    };
    Fault {
        change: Some(Change::RevokeGrant),
        patch: fault.patch.or((patch != Patch::default()).then_some(patch)),
        ..fault
    }
}

/// The fault as it must be armed for one step, in order to fire on the same requests of it.
fn recount(id: FaultId, fault: &Fault, values: &Values, requests: &[&Exchange]) -> Option<Fault> {
    let pattern = values.fill_pattern(&fault.on.pattern);
    let status = fault.patch.as_ref().and_then(|patch| patch.if_status);
    let counts = |it: &&&Exchange| {
        let is_probe = it.request.endpoint == Endpoint::Mcp && it.request.bearer.is_none();
        let is_spared = is_probe && pattern.authenticated.is_none();
        let has_status = status.is_none() || status == it.status();
        it.faults.contains(&id) || (pattern.matches(it) && !is_spared && has_status)
    };
    let counted = (1..).zip(requests.iter().filter(counts));
    let mut fired = counted
        .filter(|(_, it)| it.faults.contains(&id))
        .map(|(nth, _)| nth);
    let first: u32 = fired.next()?;
    let last = fault
        .on
        .nth
        .or(fault.on.to)
        .map(|_| fired.last().unwrap_or(first));
    let mut fault = fault.clone();
    (fault.on.nth, fault.on.from, fault.on.to) = match last {
        Some(last) if last == first => (Some(first), None, None),
        _ => (None, (first > 1).then_some(first), last),
    };
    Some(fault)
}
