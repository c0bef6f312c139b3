//! Writes a history a fact at a time. The nth issue of tokens has access token n and refresh token n.

use std::time::Duration;

use authstage_judge::Kind;
use authstage_judge::history::{
    Account, Authorization, Callback, Fact, Happening, History, Issued, Op, Outcome, Purpose,
    Refusal, Request, StepEnd, StepStart, StoreLook, Whom,
};
use authstage_judge::model::Conduct;
use authstage_wire::{GrantId, SecretId, SecretKind, Standing};

use crate::support::secret;

pub struct Writer {
    pub history: History,
    pub account: Account,
    position: usize,
    requests: u64,
    issues: u32,
}

pub fn tokens(number: u32) -> [SecretId; 2] {
    [SecretKind::AccessToken, SecretKind::RefreshToken].map(|kind| secret(kind, number))
}

pub fn refused(status: u16, error: &str) -> Outcome {
    Outcome::Refused(Refusal {
        status,
        error: Some(error.into()),
        own_error: Some(error.into()),
        blame: None,
    })
}

impl Writer {
    pub fn new() -> Self {
        Self {
            history: History {
                has_store: true,
                ..History::default()
            },
            account: Account::default(),
            position: 0,
            requests: 0,
            issues: 0,
        }
    }

    pub fn begin(&mut self, purpose: Purpose) -> &mut Self {
        self.position += 1;
        self.history.facts.push(Fact::Began(StepStart {
            position: self.position,
            purpose,
            accounts: vec![self.account.clone()],
            callers: 1,
            user_interferes: false,
        }));
        self
    }

    /// Ends the step, with these tokens in the store.
    pub fn end(&mut self, failed: bool, stored: &[SecretId]) -> &mut Self {
        self.history.facts.push(Fact::Ended(StepEnd {
            failed,
            has_exited: true,
            store: StoreLook {
                tokens: stored.iter().copied().collect(),
                is_whole: true,
            },
            ..StepEnd::default()
        }));
        self
    }

    pub fn happens(&mut self, happening: Happening, whom: Whom) -> &mut Self {
        self.history.facts.push(Fact::Happened(happening, whom));
        self
    }

    /// Sends a request, a second after the last, which `edit` makes differ from one that went well.
    pub fn send(&mut self, op: Op, edit: impl FnOnce(&mut Request)) -> &mut Self {
        self.requests += 1;
        let mut request = Request {
            step: Some(self.position),
            account: self.account.clone(),
            at: Duration::from_secs(self.requests),
            ..Request::new(self.requests, op)
        };
        edit(&mut request);
        self.history.facts.push(Fact::Sent(request.into()));
        self
    }

    /// A whole login with values of its own. Returns the number of its tokens.
    pub fn log_in(&mut self) -> u32 {
        let fresh = format!("value-{}", self.issues);
        self.log_in_with(&fresh, &fresh)
    }

    pub fn log_in_with(&mut self, state: &str, challenge: &str) -> u32 {
        let issued = self.issue();
        let code = Some(secret(SecretKind::Code, self.issues));
        let asked = Authorization {
            state: Some(state.into()),
            challenge: Some(challenge.into()),
            is_by_browser: true,
            callback: Callback::Good,
        };
        self.send(Op::Authorize(asked), |request| request.issued.code = code);
        let grant = Some(GrantId(self.issues));
        self.send(Op::Redeem { code }, |request| {
            request.issued = Issued { grant, ..issued };
        });
        self.issues
    }

    /// A refresh that the server serves. Returns the number of the new tokens.
    pub fn refresh(&mut self, token: u32, outcome: Outcome) -> u32 {
        let issued = self.issue();
        self.send(refresh_of(token), |request| {
            (request.issued, request.outcome) = (issued, outcome);
        });
        self.issues
    }

    /// A refresh for which the server issues nothing.
    pub fn fail_to_refresh(
        &mut self,
        token: u32,
        standing: Standing,
        outcome: Outcome,
    ) -> &mut Self {
        self.send(refresh_of(token), |request| {
            request.is_faulted = !matches!(outcome, Outcome::Refused(_));
            (request.standing, request.outcome) = (Some(standing), outcome);
        })
    }

    /// A tool call, which gets a 401 unless it has a token that is valid.
    pub fn call(&mut self, token: Option<(u32, Standing)>) -> &mut Self {
        let rpc = Some("tools/call".into());
        self.send(Op::Call { rpc, body: 0 }, |request| {
            request.bearer = token.map(|(number, _)| tokens(number)[0]);
            request.standing = token.map(|(_, standing)| standing);
            if request.standing != Some(Standing::Valid) {
                request.outcome = refused(401, "invalid_token");
            }
        })
    }

    pub fn departures(&self) -> Vec<Kind> {
        let departures = Conduct::of(&self.history).departures;
        departures.iter().map(|departure| departure.kind).collect()
    }

    /// What explains the last step, with the request that it marks.
    pub fn cause(&self) -> Option<(Kind, Option<u64>)> {
        let conduct = Conduct::of(&self.history);
        let cause = conduct.step(self.position)?.cause.as_ref()?;
        Some((cause.kind, cause.request.map(|id| id.0)))
    }

    fn issue(&mut self) -> Issued {
        self.issues += 1;
        let [access, refresh] = tokens(self.issues).map(Some);
        Issued {
            access,
            refresh,
            lifetime: Some(Duration::from_secs(3600)),
            ..Issued::default()
        }
    }
}

fn refresh_of(token: u32) -> Op {
    Op::Refresh {
        token: Some(tokens(token)[1]),
        is_astray: false,
    }
}
