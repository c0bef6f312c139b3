//! Parameters that several endpoints read in the same way.

use std::sync::Arc;

use authstage_wire::{Deviation, FORM, Notes, Request};

use crate::refusal::Refusal;
use crate::server::AuthServer;

/// Bounds what a grant or a pending request keeps of the client's own text.
const MAX_VALUE: usize = 8 << 10;

pub(crate) fn required<'a>(request: &'a Request, name: &str) -> Result<&'a str, Refusal> {
    let missing = || Refusal::request(format!("`{name}` is missing"));
    request.param(name).ok_or_else(missing)
}

pub(crate) fn check_params(request: &Request) -> Result<(), Refusal> {
    if let Some(name) = request.repeated_params().next() {
        return Err(Refusal::request(format!("`{name}` is given twice")));
    }
    match request
        .params
        .iter()
        .find(|(_, value)| value.len() > MAX_VALUE)
    {
        Some((name, _)) => Err(Refusal::request(format!("`{name}` is over 8 KiB long"))),
        None => Ok(()),
    }
}

pub(crate) fn check_form(request: &Request) -> Result<(), Refusal> {
    if !request.has_media_type(FORM) {
        return Err(Refusal::request(format!("the body must be {FORM}")));
    }
    check_params(request)
}

pub(crate) fn requested_scopes(request: &Request) -> impl Iterator<Item = &str> {
    let scope = request.param("scope").unwrap_or_default();
    scope.split(' ').filter(|scope| !scope.is_empty())
}

impl AuthServer {
    /// The scopes that a new grant gets.
    pub(crate) fn grant_scopes(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Arc<[String]>, Refusal> {
        let listed = |list: &[String], scope: &str| list.iter().any(|listed| listed == scope);
        let unknown: Vec<_> = requested_scopes(request)
            .filter(|scope| !listed(&self.settings.scopes, scope))
            .filter(|scope| !listed(&self.place.resource_scopes, scope))
            .collect();
        if !unknown.is_empty() {
            let detail = format!("no server offers the scope {}", unknown.join(" "));
            self.deviates(notes, Deviation::UnknownScope, detail)?;
        }
        let granted = requested_scopes(request);
        let granted = granted.filter(|scope| !listed(&self.settings.withheld_scopes, scope));
        Ok(granted.map(String::from).collect())
    }
}
