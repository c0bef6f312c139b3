//! Bugs in sending the user to the browser, and in receiving the callback.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::process::{Command, Stdio};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use url::Url;

use super::{Bug, any_on, first_remembered, hang, host_file, none_on};
use crate::encoding::{query_param, random_text, sha256_base64url};
use crate::oauth::desktop::{self, Desktop, Page, SystemDesktop};
use crate::oauth::{AuthServer, Browser};
use crate::secret::Secret;
use crate::{Error, Result, output};

const VERIFIER_FILE: &str = "verifier";

const FIXED_STATE: &str = "the-one-and-only-state";

/// The verifiers that bugs have put in place of the client's, by the client's own PKCE challenge.
static SWAPPED_VERIFIERS: Mutex<BTreeMap<String, Secret>> = Mutex::new(BTreeMap::new());

pub fn wrap_browser(browser: Box<dyn Browser>, server: &AuthServer) -> Box<dyn Browser> {
    if none_on() {
        return browser;
    }
    let server = server.clone();
    Box::new(BuggyBrowser { browser, server })
}

struct BuggyBrowser {
    browser: Box<dyn Browser>,
    server: AuthServer,
}

#[async_trait]
impl Browser for BuggyBrowser {
    fn redirect_uri(&self) -> &Url {
        self.browser.redirect_uri()
    }

    async fn authorize(self: Box<Self>, mut request: Url) -> Result<Url> {
        let state = query_param(&request, "state").unwrap_or_default();
        weaken_pkce(&mut request, &self.server);
        for (bug, name, value) in [
            (Bug::NoState, "state", None),
            (Bug::FixedState, "state", Some(FIXED_STATE)),
            (Bug::NoResource, "resource", None),
            (Bug::NoOfflineAccess, "access_type", None),
            (Bug::NoPkce, "code_challenge", None),
            (Bug::NoPkce, "code_challenge_method", None),
            (Bug::InventsScopes, "scope", Some("mcp offline_access")),
        ] {
            if bug.is_on() {
                set_param(&mut request, name, value);
            }
        }
        let response = self.browser.authorize(request).await?;
        misread_response(response, &state, &self.server.issuer)
    }
}

/// Replaces a parameter of the query, or with `None` removes it.
fn set_param(url: &mut Url, name: &str, value: Option<&str>) {
    let pairs = url.query_pairs().into_owned();
    let others = Vec::from_iter(pairs.filter(|(key, _)| key != name));
    let mut query = url.query_pairs_mut();
    query.clear().extend_pairs(others);
    query.extend_pairs(value.map(|value| (name, value)));
}

/// Swaps the PKCE challenge for that of another verifier, which a row then puts into the exchange.
fn weaken_pkce(request: &mut Url, server: &AuthServer) {
    let is_plain = Bug::DowngradesPkce.is_on()
        && server.code_challenge_methods_supported == Some(vec!["plain".into()]);
    let is_on_disk = any_on(&[Bug::SharedVerifier, Bug::VerifierInPage]);
    if !is_plain && !is_on_disk && !any_on(&[Bug::FixedVerifier, Bug::ShortVerifier]) {
        return;
    }
    let mut verifier = match Bug::FixedVerifier.is_on() {
        true => sha256_base64url("a constant"),
        false => random_text(),
    };
    if Bug::ShortVerifier.is_on() {
        verifier.truncate(16);
    }
    if is_on_disk {
        // It is written backwards, so that the file is not a leak as well.
        let backwards = String::from_iter(verifier.chars().rev());
        let _ = std::fs::write(host_file(VERIFIER_FILE), backwards);
    }
    let replaced = query_param(request, "code_challenge").unwrap_or_default();
    let (method, challenge) = match is_plain {
        true => ("plain", verifier.clone()),
        false => ("S256", sha256_base64url(&verifier)),
    };
    set_param(request, "code_challenge", Some(&challenge));
    set_param(request, "code_challenge_method", Some(method));
    SWAPPED_VERIFIERS.lock().insert(replaced, verifier.into());
}

pub fn verifier_in_place_of(verifier: &str) -> Option<Secret> {
    SWAPPED_VERIFIERS.lock().remove(&sha256_base64url(verifier))
}

/// The verifier of whichever login started last, in this process or another.
pub fn verifier_on_disk() -> Secret {
    let backwards = std::fs::read_to_string(host_file(VERIFIER_FILE)).unwrap_or_default();
    String::from_iter(backwards.chars().rev()).into()
}

/// A check that a bug skips is shown the value that it expects.
fn misread_response(mut response: Url, state: &str, issuer: &str) -> Result<Url> {
    let mut raw_pairs = response.query().unwrap_or_default().split('&');
    let raw_code = raw_pairs.find_map(|pair| pair.strip_prefix("code=").map(str::to_owned));
    let is_known = |name: &str| ["code", "state", "iss"].contains(&name);
    let has_extras = response.query_pairs().any(|(name, _)| !is_known(&name));
    match raw_code {
        None if Bug::RedeemsAfterError.is_on() => {
            set_param(&mut response, "error", None);
            set_param(&mut response, "code", Some("undefined"));
        }
        None if Bug::WaitsAfterDenial.is_on() => hang(),
        Some(_) if Bug::RejectsExtraParameters.is_on() && has_extras => {
            let message = "the callback has an unknown parameter";
            return Err(Error::Invalid(message.into()));
        }
        Some(raw) if Bug::CodeNotDecoded.is_on() => set_param(&mut response, "code", Some(&raw)),
        _ => {}
    }
    let is_fixed = query_param(&response, "state").is_some_and(|got| got == FIXED_STATE);
    if Bug::FixedState.is_on() && is_fixed {
        set_param(&mut response, "state", Some(state));
    }
    let starts_alike = query_param(&response, "state").is_some_and(|got| got.starts_with(state));
    if any_on(&[Bug::NoState, Bug::NoStateCheck]) || (Bug::StatePrefixOnly.is_on() && starts_alike)
    {
        set_param(&mut response, "state", Some(state));
    }
    if Bug::NoIssCheck.is_on() {
        set_param(&mut response, "iss", Some(issuer));
    }
    if Bug::LosesIss.is_on() {
        set_param(&mut response, "iss", None);
    }
    Ok(response)
}

pub fn wrap_desktop(desktop: &'static SystemDesktop) -> &'static dyn Desktop {
    if none_on() { desktop } else { &BuggyDesktop }
}

struct BuggyDesktop;

#[async_trait]
impl Desktop for BuggyDesktop {
    async fn listen(&self, mut address: SocketAddrV4) -> Result<(TcpListener, Url)> {
        if Bug::FixedCallbackPort.is_on() {
            let free = std::net::TcpListener::bind(address).and_then(|socket| socket.local_addr());
            let free = free.map_or(address.port(), |free| free.port());
            let first = first_remembered("port", &free.to_string());
            address.set_port(first.parse().unwrap_or(free));
        }
        if Bug::CallbackOnAllInterfaces.is_on() {
            address.set_ip(Ipv4Addr::UNSPECIFIED);
        }
        let (listener, mut uri) = SystemDesktop.listen(address).await?;
        if Bug::OwnRedirectScheme.is_on() {
            uri = Url::parse("reference://callback").expect("it is a URL");
        }
        if Bug::RedirectsOffDocument.is_on() {
            uri.set_path("/oauth/done");
        }
        Ok((listener, uri))
    }

    fn open(&self, url: &Url) {
        let command = |opener: &str| {
            let (program, args) = match Bug::OpensThroughShell.is_on() {
                true => ("sh", vec!["-c".into(), format!("{opener} \"{url}\"")]),
                false => (opener, vec![url.to_string()]),
            };
            let mut command = Command::new(program);
            command.args(args).stdin(Stdio::null());
            command
        };
        if Bug::NeedsOpener.is_on() {
            let opened = command(desktop::SYSTEM_OPENER).status();
            if !opened.is_ok_and(|status| status.success()) {
                output::note("error: cannot open a browser");
                std::process::exit(1);
            }
        } else if Bug::OpensThroughShell.is_on() {
            output::note(format_args!("To log in, open {url}"));
            let mut shell = command(&desktop::openers()[0]);
            let _ = shell.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        } else if !Bug::HangsWithoutUrl.is_on() {
            SystemDesktop.open(url);
        }
    }

    fn page_for(&self, visited: &Url, redirect_uri: &Url) -> Option<Page> {
        let mut page = match SystemDesktop.page_for(visited, redirect_uri) {
            None if Bug::FirstRequestIsCallback.is_on() => Page::finished(),
            page => page?,
        };
        let mut html = String::new();
        let has_code = query_param(visited, "code").is_some();
        if Bug::PageAlwaysSucceeds.is_on() || (Bug::PageBeforeExchange.is_on() && has_code) {
            html += "<h1>Authorization successful</h1>";
        }
        let mut params = visited.query_pairs();
        let complaint =
            params.find(|(name, text)| name == "error_description" || text.contains(' '));
        if let Some((_, text)) = complaint
            && Bug::PageEchoesError.is_on()
        {
            html += &format!("<h1>The login failed</h1><p>{text}</p>");
        }
        if Bug::MarkupByScript.is_on() {
            html += "<p id=why></p><script>why.innerHTML = new URLSearchParams(location.search).get('error_description')</script>";
        }
        if Bug::VerifierInPage.is_on() {
            let verifier = verifier_on_disk();
            html += &format!(
                "<p>You can close this page.</p><!-- {} -->",
                verifier.expose()
            );
        }
        if !html.is_empty() {
            (page.content_type, page.body) = ("text/html", html);
        }
        Some(page)
    }
}
