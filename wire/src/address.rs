//! Checks on URLs and scopes that both fakes make.

use url::{Host, Url};

/// Whether a URL's host is `localhost` or a loopback address.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Checks the setting `key`: empty, or a path that reaches the server as it is written.
pub fn check_path(key: &str, path: &str) -> Result<(), String> {
    let url = Url::parse(&format!("https://localhost{path}"));
    let survives = url.is_ok_and(|url| url.path() == path) && !path.ends_with('/');
    match path.is_empty() || survives {
        true => Ok(()),
        false => Err(format!(
            "`{key}` must be a plain path with a first slash and no last one, like \"/tenant\", not {path:?}"
        )),
    }
}

/// Checks that the setting `key` holds only scope tokens, as RFC 6749 §3.3 spells them.
pub fn check_scopes(key: &str, scopes: &[String]) -> Result<(), String> {
    let is_token = |scope: &str| {
        let allowed = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
        !scope.is_empty() && scope.chars().all(allowed)
    };
    match scopes.iter().find(|scope| !is_token(scope)) {
        None => Ok(()),
        Some(bad) => Err(format!(
            "{bad:?} in `{key}` is not a scope: use printable ASCII with no space, quote or backslash"
        )),
    }
}
