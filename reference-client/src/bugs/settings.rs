//! Bugs in reading what the user has configured.

use std::time::Duration;

use url::Url;

use super::{Bug, any_on};
use crate::Settings;
use crate::settings::Grant;

pub fn misread_settings(settings: &mut Settings) {
    // No listener could receive a callback at a scheme of the client's own.
    settings.headless |= any_on(&[Bug::NoBrowser, Bug::OwnRedirectScheme]);
    if Bug::Impatient.is_on() {
        settings.login_timeout = Duration::from_secs(3);
    }
    if Bug::IgnoresGrant.is_on() {
        settings.grant = Grant::default();
    }
    if Bug::IgnoresGivenRedirect.is_on() {
        settings.redirect_uri = None;
    }
    if Bug::IgnoresGivenScope.is_on() {
        settings.scope = None;
    }
    if Bug::IgnoresClientId.is_on() {
        settings.credentials.client_id = None;
    }
    if Bug::TokenReplacesHeaders.is_on() {
        settings.headers.clear();
    }
}

/// What `tidies-url` makes of the MCP server's URL.
pub fn tidy_url(url: &mut Url) {
    let path = url.path().trim_end_matches('/').to_lowercase();
    url.set_path(if path.is_empty() { "/mcp" } else { &path });
    url.set_query(None);
}
