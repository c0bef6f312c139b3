//! Bugs in sending the user to the browser, and in meeting them at the callback.

use std::process::{Command, Stdio};

use url::Url;

use super::{Bug, host_file};
use crate::secret::Secret;
use crate::{Error, Result, output};

const VERIFIER: &str = "verifier";

/// Whether the URL has been opened.
pub fn open_or_exit(opener: &str, url: &Url) -> bool {
    let open = || {
        Command::new(opener)
            .arg(url.as_str())
            .stdin(Stdio::null())
            .status()
    };
    if Bug::NeedsOpener.is_on() && !open().is_ok_and(|status| status.success()) {
        output::note("error: cannot open a browser");
        std::process::exit(1);
    }
    Bug::NeedsOpener.is_on()
}

pub fn misdirect(mut uri: Url) -> Url {
    if Bug::RedirectsOffDocument.is_on() {
        uri.set_path("/oauth/done");
    }
    let own = Url::parse("reference://callback").ok();
    own.filter(|_| Bug::OwnRedirectScheme.is_on())
        .unwrap_or(uri)
}

/// Where a bug can find it again. It is reversed, so that the file is no leak as well.
pub(super) fn keep_verifier(verifier: &Secret) {
    if Bug::SharedVerifier.is_on() || Bug::VerifierInPage.is_on() {
        let _ = std::fs::write(
            host_file(VERIFIER),
            String::from_iter(verifier.expose().chars().rev()),
        );
    }
}

fn kept_verifier() -> String {
    let kept = std::fs::read_to_string(host_file(VERIFIER)).unwrap_or_default();
    kept.chars().rev().collect()
}

pub fn verifier_to_send(own: Secret) -> Secret {
    if Bug::SharedVerifier.is_on() {
        kept_verifier().into()
    } else {
        own
    }
}

pub fn logs_in_side_by_side() -> bool {
    Bug::ParallelLogins.is_on() || Bug::SharedVerifier.is_on()
}

/// HTML to show in place of the plain page.
pub fn page_for(response: &Url) -> Option<String> {
    let mut params = response.query_pairs();
    if Bug::PageEchoesError.is_on() {
        let (_, text) =
            params.find(|(name, value)| name == "error_description" || value.contains(' '))?;
        Some(format!("<h1>The login failed</h1><p>{text}</p>"))
    } else if Bug::VerifierInPage.is_on() {
        Some(format!(
            "<p>You can close this page.</p><!-- {} -->",
            kept_verifier()
        ))
    } else {
        Bug::PageAlwaysSucceeds
            .is_on()
            .then(|| "<h1>Authorization successful</h1>".into())
    }
}

pub fn misread_code(code: Secret, response: &Url) -> Result<Secret> {
    let is_known = |name: &str| ["code", "state", "iss"].contains(&name);
    if Bug::RejectsExtraParameters.is_on()
        && !response.query_pairs().all(|(name, _)| is_known(&name))
    {
        return Err(Error::Invalid(
            "the callback has an unknown parameter".into(),
        ));
    }
    let mut pairs = response.query().unwrap_or_default().split('&');
    let raw = pairs.find_map(|pair| pair.strip_prefix("code="));
    Ok(raw
        .filter(|_| Bug::CodeNotDecoded.is_on())
        .map_or(code, Secret::from))
}
