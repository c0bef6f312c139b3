//! Resource indicators (RFC 8707): which a request names, and which a grant is good for.

use std::sync::Arc;

use authstage_wire::{Deviation, Notes, Request};
use url::Url;

use crate::refusal::Refusal;
use crate::server::AuthServer;
use crate::store::Grant;

pub(crate) fn named_resources(request: &Request) -> impl Iterator<Item = &str> {
    let given = request.params.iter();
    given
        .filter(|(name, value)| name == "resource" && !value.is_empty())
        .map(|(_, value)| value.as_str())
}

fn is_respelling(url: &Url, published: &str) -> bool {
    url.as_str().trim_end_matches('/') == published.trim_end_matches('/')
}

impl AuthServer {
    fn published(&self) -> impl Iterator<Item = &str> {
        let all = self
            .place
            .resource
            .iter()
            .chain(&self.place.second_resource);
        all.map(String::as_str)
    }

    /// The audience that a request asks for.
    pub(crate) fn resource(
        &self,
        request: &Request,
        notes: &mut Notes,
    ) -> Result<Option<Arc<str>>, Refusal> {
        let mut audience = None;
        for resource in named_resources(request) {
            if self.published().any(|own| own == resource) {
                audience = Some(resource);
                continue;
            }
            let url = Url::parse(resource).ok();
            let Some(url) = url.filter(|url| url.fragment().is_none()) else {
                let detail = "`resource` must be an absolute URI with no fragment";
                return Err(Refusal::new("invalid_target", detail));
            };
            audience = audience.or(Some(resource));
            let respelt = self.published().find(|own| is_respelling(&url, own));
            if let Some(published) = respelt.or(self.published().next()) {
                let deviation = match respelt {
                    Some(_) => Deviation::RespelledResource,
                    None => Deviation::OtherResource,
                };
                let detail = format!("`resource` is {resource}, but {published} was published");
                self.deviates(notes, deviation, detail)?;
            }
        }
        if audience.is_none() && self.place.resource.is_some() {
            self.deviates(notes, Deviation::NoResource, "`resource` is missing")?;
        }
        Ok(audience.map(Arc::from))
    }

    /// Refuses a token request for a resource that the grant is not for. One that names none is for
    /// the audience of its `earlier` token, or else for the server's own resources, if it has any.
    pub(crate) fn check_bound(
        &self,
        request: &Request,
        grant: &Grant,
        earlier: Option<&str>,
    ) -> Result<(), Refusal> {
        let mut granted = Vec::from_iter(grant.resources.iter().map(String::as_str));
        if granted.is_empty() {
            granted = earlier.map_or_else(|| self.published().collect(), |audience| vec![audience]);
        }
        let is_granted = |asked| {
            granted
                .iter()
                .any(|granted| self.is_same_resource(granted, asked))
        };
        match named_resources(request).find(|asked| !granted.is_empty() && !is_granted(asked)) {
            Some(asked) => {
                let detail = format!(
                    "the grant is for {}, not for {asked}",
                    granted.join(" and ")
                );
                Err(Refusal::new("invalid_target", detail))
            }
            None => Ok(()),
        }
    }

    /// Identifiers on one origin stand for one resource, unless they are those of two. That they
    /// differ is a deviation, which one scenario judges.
    fn is_same_resource(&self, one: &str, other: &str) -> bool {
        let (Ok(one), Ok(other)) = (Url::parse(one), Url::parse(other)) else {
            return false;
        };
        let which = |url| self.published().position(|own| is_respelling(url, own));
        let are_two = which(&one).zip(which(&other)).is_some_and(|(a, b)| a != b);
        one == other || (one.origin() == other.origin() && !are_two)
    }
}
