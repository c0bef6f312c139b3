//! Which path serves what.

use authstage_wire::Endpoint;

use crate::choices::{GrantType, MetadataLocation};
use crate::place::Place;
use crate::settings::Settings;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Metadata(MetadataLocation),
    Register,
    /// Where a client reads its own registration.
    Registration,
    Authorize,
    /// Where the consent page posts the user's answer.
    Decision,
    Token,
    Revoke,
    Introspect,
    Jwks,
    Userinfo,
    Device,
    /// Where the user approves a device.
    Verification,
}

impl Route {
    pub fn endpoint(self) -> Endpoint {
        match self {
            Self::Metadata(_) => Endpoint::AsMetadata,
            Self::Register | Self::Registration => Endpoint::Register,
            Self::Authorize | Self::Decision | Self::Verification => Endpoint::Authorize,
            Self::Token => Endpoint::Token,
            Self::Revoke => Endpoint::Revoke,
            Self::Introspect => Endpoint::Introspect,
            Self::Jwks => Endpoint::Jwks,
            Self::Userinfo => Endpoint::Userinfo,
            Self::Device => Endpoint::Device,
        }
    }

    pub fn methods(self) -> &'static str {
        match self {
            Self::Metadata(_) | Self::Jwks | Self::Registration | Self::Verification => "GET",
            Self::Authorize | Self::Userinfo => "GET, POST",
            _ => "POST",
        }
    }
}

pub(crate) struct Routes {
    origin: String,
    paths: Vec<(String, Route)>,
}

impl Routes {
    pub fn new(settings: &Settings, place: &Place) -> Self {
        let issuer = &settings.issuer_path;
        // A Fibonacci hash, so that neighbouring seeds share no digits.
        let tag = (place.seed.wrapping_add(1)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48;
        let seeded = || format!("{issuer}/oauth-{tag:04x}");
        let prefix = settings.endpoint_prefix.clone().unwrap_or_else(seeded);
        let device = settings.grants.contains(&GrantType::Device);
        let endpoints = [
            ("token", Route::Token, true),
            ("authorize", Route::Authorize, true),
            ("consent", Route::Decision, true),
            ("register", Route::Register, settings.dcr),
            ("client", Route::Registration, settings.registration_token),
            ("revoke", Route::Revoke, true),
            ("introspect", Route::Introspect, true),
            ("jwks", Route::Jwks, true),
            ("userinfo", Route::Userinfo, settings.offers_openid()),
            ("device", Route::Device, device),
            ("activate", Route::Verification, device),
        ];
        let endpoints = (endpoints.into_iter().filter(|(.., offered)| *offered))
            .map(|(name, route, _)| (format!("{prefix}/{name}"), route));
        let metadata = settings.metadata.iter().map(|&location| {
            let path = match location {
                MetadataLocation::Oauth => {
                    format!("/.well-known/oauth-authorization-server{issuer}")
                }
                MetadataLocation::Oidc => format!("/.well-known/openid-configuration{issuer}"),
                MetadataLocation::OidcAppended => {
                    format!("{issuer}/.well-known/openid-configuration")
                }
            };
            (path, Route::Metadata(location))
        });
        Self {
            origin: place.origin.clone(),
            paths: endpoints.chain(metadata).collect(),
        }
    }

    pub fn endpoints(&self) -> Vec<(String, Endpoint)> {
        let paths = self.paths.iter();
        paths
            .map(|(path, route)| (path.clone(), route.endpoint()))
            .collect()
    }

    pub fn find(&self, path: &str) -> Option<Route> {
        let found = self.paths.iter().find(|(known, _)| known == path);
        found.map(|(_, route)| *route)
    }

    /// The URL of a route, if it is on offer.
    pub fn offered(&self, route: Route) -> Option<String> {
        let (path, _) = self.paths.iter().find(|(_, known)| *known == route)?;
        Some(format!("{}{path}", self.origin))
    }

    pub fn url(&self, route: Route) -> String {
        self.offered(route).unwrap_or_default()
    }
}
