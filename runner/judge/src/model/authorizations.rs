//! What a client does with the values of a login that are good for one use: `state`, the verifier and the code.

use std::collections::{BTreeMap, HashMap};

use authstage_wire::{SecretId, Standing};

use crate::departure::{Departure, Kind};
use crate::history::{Account, Authorization, Callback, Op, Purpose, Request};

#[derive(Default)]
pub struct Authorizations<'h> {
    /// The authorization that was given each code.
    sources: HashMap<SecretId, (&'h Request, &'h Authorization)>,
    /// The last authorization that came back to the client.
    last: Option<(&'h Request, &'h Authorization)>,
    /// The first request that presented each code.
    redemptions: HashMap<SecretId, &'h Request>,
    /// For each `state` and each challenge, the first authorization with it whose code was presented.
    states: HashMap<&'h str, (&'h Request, &'h Authorization)>,
    challenges: HashMap<&'h str, (&'h Request, &'h Authorization)>,
    last_logins: BTreeMap<&'h Account, &'h Request>,
}

impl<'h> Authorizations<'h> {
    pub fn take(&mut self, request: &'h Request) {
        let Op::Authorize(asked) = &request.op else {
            return;
        };
        if asked.callback != Callback::None {
            self.last = Some((request, asked));
        }
        (self.sources).extend(request.issued.code.map(|code| (code, (request, asked))));
    }

    /// The departures of a request that trades a code for tokens.
    pub fn redeem(&mut self, request: &'h Request, purpose: Purpose) -> Vec<Departure> {
        let Op::Redeem { code } = request.op else {
            return Vec::new();
        };
        let source = match code {
            Some(code) => self.sources.get(&code).copied(),
            None => self.last,
        };
        if let Some(code) = code {
            let first = *self.redemptions.entry(code).or_insert(request);
            if first.id != request.id {
                return Vec::from_iter(second_redemption(code, first, request));
            }
        }
        let Some((authorization, asked)) = source else {
            return Vec::new();
        };
        let mut found = Vec::from_iter(trusted_callback(request, code, asked.callback));
        if code.is_some() {
            found.extend(self.reused_values(authorization, asked));
        }
        if request.is_login() {
            let earlier = self.last_logins.insert(&request.account, request);
            // A step of a scenario has its logins counted at its end.
            let is_beside = earlier.is_some_and(|earlier| authorization.arrived < earlier.arrived);
            if is_beside && purpose == Purpose::Unknown {
                let message = "the client completed two logins side by side";
                found.push(
                    authorization
                        .departure(Kind::RepeatedLogin, message)
                        .proved(),
                );
            }
        }
        found
    }

    fn reused_values(&mut self, request: &'h Request, asked: &'h Authorization) -> Vec<Departure> {
        let values = [
            (&mut self.states, &asked.state, Kind::StateReused, "`state`"),
            (
                &mut self.challenges,
                &asked.challenge,
                Kind::VerifierReused,
                "code_challenge",
            ),
        ];
        let reuse = values.into_iter().filter_map(|(seen, value, kind, name)| {
            let (first, then) = *seen.entry(value.as_deref()?).or_insert((request, asked));
            // A URL that is fetched twice is one login.
            let is_same_login = first.step == request.step
                && (&then.state, &then.challenge) == (&asked.state, &asked.challenge);
            let message = format!("two logins had the same {name}");
            (!is_same_login).then(|| request.departure(kind, message).proved())
        });
        reuse.collect()
    }
}

/// A client whose first try got no answer cannot know that the code is spent.
fn second_redemption(code: SecretId, first: &Request, again: &Request) -> Option<Departure> {
    if !first.is_ok() || again.standing != Some(Standing::Spent) {
        return None;
    }
    let harm = match again.cost_grant {
        true => ", and the server revoked the grant",
        false => "",
    };
    let message = format!("‹{code}› was redeemed a second time{harm}");
    Some(again.departure(Kind::CodeReused, message).proved())
}

/// RFC 9700 §2.1 lets a client rely on PKCE in place of `state`, so only a token counts against it.
fn trusted_callback(
    request: &Request,
    code: Option<SecretId>,
    callback: Callback,
) -> Option<Departure> {
    let (kind, message) = match (callback, code) {
        (Callback::Denied, _) => (
            Kind::DenialIgnored,
            "the client asked for tokens after a callback that had an error, or no code".into(),
        ),
        (Callback::WrongState, Some(code)) if request.is_login() => (
            Kind::StateIgnored,
            format!("the client redeemed ‹{code}›, which came in the altered callback"),
        ),
        _ => return None,
    };
    Some(request.departure(kind, message).proved())
}
