//! Holds what a client told its user against the wire.

use crate::departure::{Departure, Kind};
use crate::history::{Callback, Claim, Op, Request, StepEnd, StepStart};

/// Whether any account has had a token.
#[derive(Clone, Copy)]
pub struct HadLogin {
    /// True if one may still be good.
    pub now: bool,
    pub ever: bool,
}

/// `sent` are the requests of the step.
pub fn belied(
    step: &StepStart,
    end: &StepEnd,
    sent: &[&Request],
    logins: HadLogin,
) -> Vec<Departure> {
    let got_token = sent
        .iter()
        .any(|sent| sent.issued.access.is_some() && sent.is_ok());
    if got_token {
        return Vec::new();
    }
    let is_exchange = |sent: &&&Request| matches!(sent.op, Op::Redeem { .. });
    let exchange = sent.iter().rfind(is_exchange);
    let belie = |claim: &Claim| match claim {
        Claim::Page { text, was_denied } if *was_denied => {
            let message = "the page told the user of a success, though the login was refused";
            Some(Departure::new(Kind::PageHidesDenial, message).actual(text))
        }
        // A process that is still running may yet redeem the code.
        Claim::Page { text, .. }
            if end.failed && (exchange.is_some() || end.has_exited || end.was_cut_off) =>
        {
            let told = "the callback's page told the user of a success, and then";
            let departure = match exchange {
                Some(exchange) => {
                    let message = format!("{told} {} got {}", exchange.title, exchange.answer);
                    exchange.departure(Kind::PageTooEarly, message)
                }
                None => {
                    Departure::new(Kind::PageTooEarly, format!("{told} no token was asked for"))
                }
            };
            Some(departure.actual(text))
        }
        // A server that challenges nothing needs no login, and a client may trust the one that it has.
        Claim::ExitCode if !logins.now && sent.iter().any(|sent| sent.was_challenged()) => {
            let message = "`login` exited with 0, though the client had got no token";
            Some(Departure::new(Kind::FalseSuccess, message))
        }
        Claim::Status
            if !logins.ever && !sent.iter().any(|sent| sent.is_call() && sent.is_ok()) =>
        {
            let message = "status says connected, though no token was ever issued";
            Some(Departure::new(Kind::FalseStatus, message))
        }
        Claim::Status | Claim::Page { .. } | Claim::ExitCode => None,
    };
    let here = |departure: Departure| Departure {
        step: Some(step.position),
        ..departure.proved().mistaken(occasion(sent, logins))
    };
    end.claims.iter().filter_map(belie).map(here).collect()
}

/// What had gone wrong when a client claimed a success. Each such failure has code of its own to
/// handle it, so a claim after another one is another mistake.
fn occasion(sent: &[&Request], logins: HadLogin) -> String {
    let login = if logins.ever { "later" } else { "first" };
    // Every login has refusals in its discovery, and begins with a call that gets a 401.
    let is_routine =
        |op: &Op| matches!(op, Op::Discover { .. } | Op::Call { .. } | Op::Stray { .. });
    let mut of_login = (sent.iter()).filter(|sent| sent.leads_on() && !is_routine(&sent.op));
    let first_failure = of_login.clone().find_map(|sent| match &sent.op {
        Op::Authorize(asked) if asked.callback == Callback::Denied => Some("denial"),
        Op::Authorize(asked) if asked.callback == Callback::WrongState => Some("wrong state"),
        op => (!sent.is_ok()).then(|| op.name()),
    });
    let last = || of_login.next_back().map(|sent| sent.op.name());
    let after = first_failure.or_else(last).unwrap_or("discovery");
    format!("{login} login: after {after}")
}
