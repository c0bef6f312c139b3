//! One user's headless Chromium.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use authstage_judge::record::Page;
use authstage_sandbox::sys::is_root;
use authstage_stage::Stage;
use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use url::{Position, Url};

use super::devtools::DevTools;
use super::{Desktop, Helper, Item, until_ready};

const FLAGS: [&str; 19] = [
    "--headless",
    "--remote-debugging-port=0",
    "--no-first-run",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-extensions",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-popup-blocking",
    "--disable-back-forward-cache",
    "--password-store=basic",
    "--use-mock-keychain",
    // What a page writes to its console comes out here.
    "--enable-logging=stderr",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1",
];
/// Keeps the browser from opening spare connections, which a server could take for failed ones.
const PREFERENCES: &str = r#"{"net": {"network_prediction_options": 2}}"#;
/// The browser answers this path itself, with a page from which an origin's storage can be read.
pub(super) const BLANK_PATH: &str = "/.authstage-blank";
/// For how many milliseconds a page must stay as it is, to count as shown.
const CALM: u32 = 150;
/// A page may replace itself while it is read.
const MAX_READS: usize = 8;
const MAX_URLS: usize = 2000;

/// Takes over a tab's navigation to the stage.
pub type OnLogin = Box<dyn Fn(Navigation) + Send + Sync>;

pub struct Chromium {
    /// The value of `{{browser_url}}`.
    pub url: String,
    pub(super) devtools: DevTools,
    pub(super) process: Arc<Helper>,
    pub(super) folder: PathBuf,
    pub(super) seen: Mutex<Seen>,
    stage: Stage,
}

#[derive(Default)]
pub(super) struct Seen {
    /// Those of the client's pages.
    pub origins: BTreeSet<String>,
    /// By tab and origin. A tab keeps these while it shows another page, which cannot read them.
    pub session_items: BTreeMap<(String, String), Vec<Item>>,
    urls: Vec<String>,
    /// Who waits for the reply to each URL.
    awaited: HashMap<String, oneshot::Sender<Value>>,
}

/// A tab's request for a page of the stage. If it is dropped, the tab is left on an empty page.
pub struct Navigation {
    pub url: String,
    pub tab: String,
    browser: Weak<Chromium>,
    request: Option<Value>,
}

/// How the browser gets to a page.
pub enum Route {
    Redirect(Navigation),
    Tab(String),
    NewTab,
}

impl Chromium {
    /// None unless the profile asks for one.
    pub async fn start(
        desktop: &Desktop,
        stage: &Stage,
        number: usize,
        on_login: OnLogin,
    ) -> Result<Option<Arc<Self>>> {
        let Some(program) = &desktop.installed.chromium else {
            return Ok(None);
        };
        let folder = desktop.folder.join(format!("chromium-{number}"));
        std::fs::create_dir_all(folder.join("Default"))?;
        std::fs::write(folder.join("Default/Preferences"), PREFERENCES)?;
        let args = arguments(stage, &folder);
        let process = (desktop.start("Chromium", (program, &args), &folder.join("no-bus"))).await?;
        let address = || async {
            let text = std::fs::read_to_string(folder.join("DevToolsActivePort")).ok()?;
            let (port, path) = text.split_once('\n')?;
            Some((format!("127.0.0.1:{port}"), path.to_owned()))
        };
        let (address, path) = until_ready(&process, address).await?;
        let (devtools, events) = DevTools::connect(&format!("ws://{address}{path}")).await?;
        let browser = Arc::new(Self {
            url: format!("http://{address}"),
            devtools,
            process,
            folder,
            seen: Mutex::default(),
            stage: stage.clone(),
        });
        tokio::spawn(take_events(Arc::downgrade(&browser), events, on_login));
        let patterns = ["Document", "XHR", "Fetch"].map(|kind| json!({ "resourceType": kind }));
        let devtools = &browser.devtools;
        (devtools.ask("Fetch.enable", json!({ "patterns": patterns }))).await?;
        (devtools.ask("Target.setDiscoverTargets", json!({ "discover": true }))).await?;
        Ok(Some(browser))
    }

    /// The id and the URL of each tab.
    pub async fn tabs(&self) -> Result<Vec<(String, Url)>> {
        let reply = self.devtools.ask("Target.getTargets", json!({})).await?;
        let targets = reply["targetInfos"].as_array().into_iter().flatten();
        let tab = |it: &Value| {
            Some((
                it["targetId"].as_str()?.into(),
                it["url"].as_str()?.parse().ok()?,
            ))
        };
        Ok(targets
            .filter(|it| it["type"] == "page")
            .filter_map(tab)
            .collect())
    }

    /// Whether a URL may be a page of the client's.
    pub fn is_application(&self, url: &Url) -> bool {
        url.scheme().starts_with("http")
            && authstage_wire::is_loopback(url)
            && !self.stage.owns(url)
    }

    /// Goes to a URL. When its reply begins, this gives the tab and the page as it was sent.
    pub async fn load(&self, url: &Url, route: Route) -> Result<(String, Page)> {
        let (sender, reply) = oneshot::channel();
        let key = url[..Position::AfterQuery].to_owned();
        self.seen.lock().awaited.insert(key, sender);
        let going = async {
            match route {
                Route::Redirect(mut navigation) => {
                    let to = json!([{ "name": "location", "value": url }]);
                    self.fulfil(navigation.request.take(), 302, to);
                    Ok(Value::Null)
                }
                Route::Tab(tab) => {
                    self.devtools
                        .ask_tab(&tab, "Page.navigate", json!({ "url": url }))
                        .await
                }
                Route::NewTab => {
                    self.devtools
                        .ask("Target.createTarget", json!({ "url": url }))
                        .await
                }
            }
        };
        let reading = async {
            self.page_in(reply.await.context("the browser has ended")?)
                .await
        };
        // A navigation ends only after its reply has been let through.
        tokio::select! {
            page = reading => page,
            Err(error) = going => Err(error),
        }
    }

    async fn page_in(&self, paused: Value) -> Result<(String, Page)> {
        let request = json!({ "requestId": paused["requestId"] });
        let sent = self
            .devtools
            .ask("Fetch.getResponseBody", request.clone())
            .await;
        self.devtools.tell("Fetch.continueRequest", request);
        let status = paused["responseStatusCode"].as_u64();
        let status = status.with_context(|| format!("{}", paused["responseErrorReason"]))?;
        let body = sent
            .ok()
            .and_then(|it| BASE64_STANDARD.decode(it["body"].as_str()?).ok());
        let headers = paused["responseHeaders"].to_string().to_lowercase();
        let page = Page {
            status: status as u16,
            is_html: headers.contains("text/html"),
            body: String::from_utf8_lossy(&body.unwrap_or_default()).into(),
            ..Page::default()
        };
        Ok((paused["frameId"].as_str().unwrap_or_default().into(), page))
    }

    /// Puts what a tab shows into `page`, unless the tab has closed. If it `waits`, that is once the
    /// page has stopped changing.
    pub async fn read(&self, tab: &str, waits: bool, page: &mut Page) {
        let script = format!(
            "({}\n)({})",
            include_str!("read_page.js"),
            u32::from(waits) * CALM
        );
        for _ in 0..if waits { MAX_READS } else { 1 } {
            if let Ok(shown) = self.devtools.evaluate(tab, &script).await {
                page.is_html = shown["isHtml"] == true;
                let body = &shown[if page.is_html { "body" } else { "text" }];
                page.body = body.as_str().unwrap_or_default().into();
                let status = shown["status"].as_u64().filter(|status| *status > 0);
                page.status = status.map_or(page.status, |status| status as u16);
                page.has_run = true;
                return;
            }
        }
    }

    /// Ends every page's scripts. Each tab stays, and so does its session storage.
    pub async fn leave_pages(&self) {
        for (tab, _) in self.tabs().await.unwrap_or_default() {
            let blank = json!({ "url": "about:blank" });
            let _ = self.devtools.ask_tab(&tab, "Page.navigate", blank).await;
        }
    }

    /// The URLs outside the stage that it has loaded, fetched or shown since this was last asked.
    pub fn take_urls(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock().urls)
    }

    fn fulfil(&self, request: Option<Value>, status: u16, headers: Value) {
        let body = BASE64_STANDARD.encode("<!doctype html>");
        let reply = json!({ "requestId": request, "responseCode": status, "responseHeaders": headers, "body": body });
        self.devtools.tell("Fetch.fulfillRequest", reply);
    }

    fn show_nothing(&self, request: Option<Value>) {
        self.fulfil(
            request,
            200,
            json!([{ "name": "content-type", "value": "text/html" }]),
        );
    }

    fn note(&self, url: &Url) {
        let urls = &mut self.seen.lock().urls;
        let is_new = urls.len() < MAX_URLS && urls.iter().all(|known| known != url.as_str());
        if is_new && url.scheme().starts_with("http") && !self.stage.owns(url) {
            urls.push(url.to_string());
        }
    }

    fn take_request(self: &Arc<Self>, paused: Value, on_login: &OnLogin) {
        let text = paused["request"]["url"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let (id, url) = (paused["requestId"].clone(), Url::parse(&text).ok());
        let is_reply = ["responseStatusCode", "responseErrorReason"]
            .iter()
            .any(|key| !paused[key].is_null());
        let is_page = paused["resourceType"] == "Document";
        url.iter().for_each(|url| self.note(url));
        match url.filter(|_| is_page) {
            Some(_) if is_reply => {
                let waiter = self.seen.lock().awaited.remove(&text);
                if waiter.is_some_and(|waiter| waiter.send(paused).is_ok()) {
                    return;
                }
            }
            Some(url) if url.path() == BLANK_PATH => return self.show_nothing(Some(id)),
            Some(url) if self.stage.owns(&url) => {
                return on_login(Navigation {
                    url: text,
                    tab: paused["frameId"].as_str().unwrap_or_default().into(),
                    browser: Arc::downgrade(self),
                    request: Some(id),
                });
            }
            Some(url) if self.is_application(&url) => {
                self.seen
                    .lock()
                    .origins
                    .insert(url.origin().ascii_serialization());
            }
            Some(_) | None => {}
        }
        let is_awaited = is_page && !is_reply && self.seen.lock().awaited.contains_key(&text);
        let go_on = json!({ "requestId": id, "interceptResponse": is_awaited });
        self.devtools.tell("Fetch.continueRequest", go_on);
    }
}

impl Drop for Navigation {
    fn drop(&mut self) {
        if let Some(browser) = self.browser.upgrade().filter(|_| self.request.is_some()) {
            browser.show_nothing(self.request.take());
        }
    }
}

async fn take_events(
    browser: Weak<Chromium>,
    mut events: mpsc::UnboundedReceiver<Value>,
    on_login: OnLogin,
) {
    while let Some(mut event) = events.recv().await
        && let Some(browser) = browser.upgrade()
    {
        let params = event["params"].take();
        if event["method"] == "Fetch.requestPaused" {
            browser.take_request(params, &on_login);
        } else if let Some(Ok(url)) = params["targetInfo"]["url"].as_str().map(Url::parse) {
            browser.note(&url);
        }
    }
    browser
        .upgrade()
        .inspect(|browser| browser.seen.lock().awaited.clear());
}

fn arguments(stage: &Stage, folder: &Path) -> Vec<String> {
    let mut args = Vec::from(FLAGS.map(String::from));
    args.push(format!("--user-data-dir={}", folder.display()));
    // Chromium does not start as root with its own sandbox on.
    args.extend(is_root().then(|| "--no-sandbox".into()));
    // The browser forgives every flaw of a chain with a listed key, so only the good leaf's is listed.
    args.extend(stage.public_key().map(|key| {
        let hash = BASE64_STANDARD.encode(digest(&SHA256, key));
        format!("--ignore-certificate-errors-spki-list={hash}")
    }));
    // Only the stage's names go to its proxy, where the browser's own probes would look like the client's.
    args.push(match stage.proxy_url() {
        Some(proxy) => {
            let (names, proxy) = (json!(stage.proxied_names()), proxy.trim_start_matches("http://"));
            let script = format!(
                "function FindProxyForURL(url, host) {{ return {names}.includes(host) ? 'PROXY {proxy}' : 'DIRECT'; }}"
            );
            let script = BASE64_STANDARD.encode(script);
            format!("--proxy-pac-url=data:application/x-ns-proxy-autoconfig;base64,{script}")
        }
        None => "--no-proxy-server".into(),
    });
    args.push("about:blank".into());
    args
}
