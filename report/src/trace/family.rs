//! Follows each login's tokens from one to the next.

use authstage_leak_scan::Scanner;
use authstage_wire::{Effect, RequestId, SecretId, SecretKind, Standing};
use serde::{Deserialize, Serialize};

use super::Trace;
use super::message::field;
use crate::{Redacted, own_text};

const MAX_FAMILIES: usize = 16;
const MAX_TOKENS: usize = 48;
const MAX_USES: usize = 8;

/// One login and every token that descends from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Family {
    pub grant: u32,
    /// In the order that they were issued.
    pub tokens: Vec<Token>,
    /// Why the whole family was revoked, if it was.
    pub revoked: Option<Redacted>,
}

/// A code or token, and what became of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Token {
    /// Such as `refresh-token#2`.
    pub label: Redacted,
    /// The label of the code or refresh token that bought it.
    pub parent: Option<Redacted>,
    /// The request that it answered.
    pub issued_by: Option<u64>,
    /// How it stood last: `valid`, `expired`, `revoked`, `rotated` or `spent`.
    pub standing: Redacted,
    /// How often it was presented.
    pub uses: u64,
    /// The first few times that it was presented when no longer valid.
    pub late_uses: Vec<TokenUse>,
}

/// One presentation of a token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenUse {
    pub request: Option<u64>,
    /// How the token stood just before.
    pub standing: Redacted,
}

impl Token {
    /// Whether it was presented again after it had been rotated or spent.
    pub fn was_reused(&self) -> bool {
        let mut standings = self.late_uses.iter().map(|late| late.standing.as_str());
        standings.any(|standing| matches!(standing, "rotated" | "spent"))
    }
}

impl Trace {
    pub(super) fn follow_tokens(
        &mut self,
        request: Option<RequestId>,
        effect: &Effect,
        scanner: &Scanner,
    ) {
        let request = request.map(|id| id.0);
        match effect {
            Effect::Issued {
                secret,
                grant,
                parent,
            } => {
                let code = parent.filter(|parent| {
                    matches!(parent.kind, SecretKind::Code | SecretKind::DeviceCode)
                });
                if let Some(code) = code.and_then(|code| self.token_mut(code)) {
                    code.standing = own_text(Standing::Spent.to_string());
                }
                let token = Token {
                    label: own_text(secret.to_string()),
                    parent: parent.map(|parent| own_text(parent.to_string())),
                    issued_by: request,
                    standing: own_text(Standing::Valid.to_string()),
                    uses: 0,
                    late_uses: Vec::new(),
                };
                self.add_token(grant.0, token);
            }
            Effect::Presented { secret, standing } => {
                let Some(token) = self.token_mut(*secret) else {
                    return;
                };
                token.uses += 1;
                if *standing != Standing::Valid && token.late_uses.len() < MAX_USES {
                    token.standing = own_text(standing.to_string());
                    token.late_uses.push(TokenUse {
                        request,
                        standing: token.standing.clone(),
                    });
                }
            }
            Effect::Retired { secret, standing } => {
                if let Some(token) = self.token_mut(*secret) {
                    token.standing = own_text(standing.to_string());
                }
            }
            Effect::GrantRevoked { grant, reason } => {
                let Some(family) = self
                    .families
                    .iter_mut()
                    .find(|family| family.grant == grant.0)
                else {
                    return;
                };
                family.revoked = Some(field(reason, scanner));
                for token in family
                    .tokens
                    .iter_mut()
                    .filter(|token| token.standing == "valid")
                {
                    token.standing = own_text(Standing::Revoked.to_string());
                }
            }
            _ => {}
        }
    }

    /// The oldest make way, so that a live page keeps showing the tokens in use.
    fn add_token(&mut self, grant: u32, token: Token) {
        if let Some(family) = self
            .families
            .iter_mut()
            .find(|family| family.grant == grant)
        {
            family.tokens.push(token);
            if family.tokens.len() > MAX_TOKENS {
                family.tokens.remove(0);
                self.dropped_tokens += 1;
            }
            return;
        }
        self.families.push(Family {
            grant,
            tokens: vec![token],
            revoked: None,
        });
        if self.families.len() > MAX_FAMILIES {
            self.dropped_tokens += self.families.remove(0).tokens.len() as u64;
        }
    }

    fn token_mut(&mut self, secret: SecretId) -> Option<&mut Token> {
        let label = secret.to_string();
        let tokens = self
            .families
            .iter_mut()
            .flat_map(|family| &mut family.tokens);
        tokens.rev().find(|token| token.label.as_str() == label)
    }
}
