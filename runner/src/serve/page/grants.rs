//! The logins on the live page, and how their codes and tokens stand.

use authstage_leak_scan::Scanner;
use authstage_report::html::{labelled, token_families};
use authstage_report::trace::Family;
use authstage_report::{Redacted, Trace};
use authstage_wire::Standing;
use maud::{Markup, html};

use crate::serve::LiveStage;
use crate::serve::control::views::Grant;
use crate::serve::traffic::WRONG_STATE;

/// Draws the logins, newest first, each under its client. Tokens link to the rows of the traffic,
/// whose ids start with `row_prefix`.
pub fn grants(live: &LiveStage, trace: &Trace, row_prefix: &str) -> Markup {
    let mut views: Vec<_> = (live.servers())
        .flat_map(|server| {
            let all = server.snapshot().grants.into_iter().chain(server.codes());
            all.map(move |view| (server, view))
        })
        .collect();
    views.retain(|(_, view)| {
        trace
            .families
            .iter()
            .any(|family| family.grant == view.id.0)
    });
    let grants = Grant::all(live, views);
    html! {
        @if trace.families.is_empty() { p.card.empty { "No login yet." } }
        @if trace.dropped_tokens > 0 {
            p #left-off .empty {
                "Only the newest logins and tokens are shown; older ones left off: " (trace.dropped_tokens) " tokens. "
                code { "scenario ctl grants" } " lists more."
            }
        }
        @for family in trace.families.iter().rev() {
            @let own: Vec<_> = grants.iter().filter(|grant| grant.id == family.grant).collect();
            @let has_wrong_state = had_wrong_state(family, trace);
            article.grant.card id={ "grant-" (family.grant) } {
                @if let Some(grant) = own.first() {
                    p { b { (labelled(grant.client_name.as_ref().unwrap_or(&grant.client_id))) } }
                    @if !grant.scope.is_empty() { p.quiet { "Scope: " (labelled(&grant.scope)) } }
                    @if !grant.trusted { p.caution { "From an issuer that the resource no longer trusts." } }
                }
                @if has_wrong_state { p.caution { "Sent back with a wrong state. The client must not redeem this code." } }
                (token_families(&with_current_standings(family.clone(), &own, has_wrong_state), row_prefix))
            }
        }
    }
}

fn had_wrong_state(family: &Family, trace: &Trace) -> bool {
    let source = family.tokens.first().and_then(|code| code.issued_by);
    (trace.exchanges()).any(|(_, exchange)| {
        Some(exchange.id) == source && exchange.operation.as_deref() == Some(WRONG_STATE)
    })
}

/// Takes each token's standing from the server, because the journal learns that a token has expired
/// only when the token is next presented.
fn with_current_standings(mut family: Family, own: &[&Grant], has_wrong_state: bool) -> Trace {
    for token in &mut family.tokens {
        let mut kept = own.iter().flat_map(|grant| &grant.tokens);
        let Some(kept) = kept.find(|kept| kept.label == token.label) else {
            continue;
        };
        token.standing = match kept.standing {
            Standing::Valid if !own[0].trusted => Redacted::from("not trusted"),
            Standing::Valid if has_wrong_state && kept.parent.is_none() => "not redeemed".into(),
            standing => Scanner::default().redact(standing.to_string()),
        };
    }
    Trace {
        families: vec![family],
        ..Trace::default()
    }
}
