//! Trace entries in words, for logs and diagrams.

use std::fmt;

use super::{Entry, EntryKind, Exchange, Role};
use crate::text::one_line;

impl Exchange {
    /// Such as `POST /token refresh_token`.
    pub fn title(&self) -> String {
        let operation = self.operation.as_deref().unwrap_or_default();
        let (method, path) = (one_line(&self.method, 12), one_line(self.path(), 64));
        one_line(&format!("{method} {path} {operation}"), 110)
    }

    /// Such as `400 invalid_grant` or `200, not delivered`.
    pub fn outcome(&self) -> String {
        let Some(reply) = &self.reply else {
            return match self.delivered {
                Some(_) => "connection closed".to_owned(),
                None => "no reply".to_owned(),
            };
        };
        let error = self.refused.as_deref().unwrap_or_default();
        let lost = if self.delivered == Some(false) {
            ", not delivered"
        } else {
            ""
        };
        one_line(&format!("{} {error}", reply.status), 40) + lost
    }

    /// Whether it was answered with an error, or not at all.
    pub fn went_badly(&self) -> bool {
        self.delivered == Some(false) || self.reply.as_ref().is_none_or(|reply| reply.status >= 400)
    }
}

impl Entry {
    /// Who addressed whom, unless it is an event that concerns the whole stage.
    pub fn direction(&self) -> Option<(Role, Role)> {
        match &self.kind {
            EntryKind::Request(exchange) => Some((self.actor, exchange.party)),
            EntryKind::HandshakeFailed { party, .. } => Some((self.actor, *party)),
            EntryKind::BrowserOpened { .. } => Some((Role::Client, Role::Browser)),
            EntryKind::Callback { .. } => Some((Role::Browser, Role::Client)),
            EntryKind::Changed { .. } | EntryKind::ClientKilled | EntryKind::Printed { .. } => None,
        }
    }

    /// What happened, in a few words.
    pub fn title(&self) -> String {
        let without_query = |url: &str| one_line(url.split('?').next().unwrap_or(url), 80);
        match &self.kind {
            EntryKind::Request(exchange) => exchange.title(),
            EntryKind::HandshakeFailed { reason, .. } => {
                format!("TLS handshake failed: {}", one_line(reason, 120))
            }
            EntryKind::Changed { change } => format!("stage: {}", one_line(change, 80)),
            EntryKind::Printed { text, .. } => text.replace(char::is_control, " "),
            EntryKind::ClientKilled => "the runner stopped the client".to_owned(),
            EntryKind::BrowserOpened { url, visited: true } => {
                format!("open {}", without_query(url))
            }
            EntryKind::BrowserOpened { url, .. } => {
                format!("open {} (not visited)", without_query(url))
            }
            EntryKind::Callback {
                status: Some(status),
                ..
            } => format!("callback, answered {status}"),
            EntryKind::Callback { .. } => "callback, not answered".to_owned(),
        }
    }
}

/// Secrets by label, as in ` ‹code#1› ‹verifier#1›`.
pub(crate) fn labels(labels: &[crate::Redacted]) -> String {
    labels
        .iter()
        .map(|label| format!(" ‹{}›", one_line(label, 40)))
        .collect()
}

impl fmt::Display for Entry {
    /// One line of a log: `#7 client → AS  POST /token refresh_token ‹refresh-token#1› → 400 invalid_grant`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let EntryKind::Printed { process, .. } = &self.kind {
            return write!(f, "     {:<16} │ {}", one_line(process, 30), self.title());
        }
        let id = self.exchange().map(|exchange| format!("#{}", exchange.id));
        let direction = self.direction().map(|(from, to)| format!("{from} → {to}"));
        let (id, direction) = (id.unwrap_or_default(), direction.unwrap_or_default());
        write!(f, "{id:>4} {direction:<18} {}", self.title())?;
        let Some(exchange) = self.exchange() else {
            return Ok(());
        };
        let (presented, issued) = (labels(&exchange.presented), labels(&exchange.issued));
        write!(f, "{presented} → {}{issued}", exchange.outcome())?;
        (exchange.process.iter()).try_for_each(|process| write!(f, "  [{}]", one_line(process, 30)))
    }
}
