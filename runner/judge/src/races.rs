//! Whether a run had a race in it, whose end may differ from one run to the next.

use std::collections::HashSet;

use authstage_wire::Endpoint;

use crate::evidence::Evidence;

/// True if the scenario has the client do several things at once, or if the client did so by itself:
/// two of its requests met the end of one token, or two were at the token endpoint together.
pub(crate) fn had_race(evidence: &Evidence<'_>) -> bool {
    let mut refused_tokens = HashSet::new();
    let refusals = (evidence.exchanges.iter()).filter(|sent| sent.status() == Some(401));
    let mut bearers = refusals.filter_map(|sent| sent.request.bearer);
    let at_token_endpoint = Vec::from_iter(
        (evidence.exchanges.iter()).filter(|sent| sent.request.endpoint == Endpoint::Token),
    );
    evidence.performed().any(|step| step.step().races())
        || bearers.any(|token| !refused_tokens.insert(token))
        || (at_token_endpoint.windows(2)).any(|pair| pair[0].replied_seq > Some(pair[1].seq))
}
