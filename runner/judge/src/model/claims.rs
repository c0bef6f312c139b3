//! Holds what a client told its user against the wire.

use crate::departure::{Departure, Kind};
use crate::history::{Claim, Op, Request, StepEnd, StepStart};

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
            // Trusting a dead login is another bug than hiding the failure of a first one.
            let login = if logins.ever { "later" } else { "first" };
            let mistake = format!("{login} login: exit-0");
            Some(Departure::new(Kind::FalseSuccess, message).mistaken(mistake))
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
        ..departure.proved()
    };
    end.claims.iter().filter_map(belie).map(here).collect()
}
