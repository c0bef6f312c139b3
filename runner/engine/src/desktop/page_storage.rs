//! Reads what the client's pages have left in a browser. The browser's history is not their doing.

use anyhow::{Context, Result};
use authstage_judge::record::Holder;
use cookie::Cookie;
use serde_json::{Value, json};
use url::Url;

use super::Item;
use super::chromium::{BLANK_PATH, Chromium};

const SESSION_STORAGE: &str =
    "Object.entries(sessionStorage).map(([key, text]) => [`sessionStorage/${key}`, text])";
/// Larger entries of the cache are scripts and images.
const MAX_CACHED_BYTES: u64 = 1 << 20;

impl Chromium {
    pub async fn items(&self, user: &str) -> Result<Vec<Item>> {
        let origin_of = |url: &Url| url.origin().ascii_serialization();
        let (mut items, tabs) = (Vec::new(), self.tabs().await?);
        for (tab, url) in tabs.iter().filter(|(_, url)| self.is_application(url)) {
            // A tab that shows an error has the URL of the page, and none of its storage.
            if let Ok(pairs) = self.devtools.evaluate(tab, SESSION_STORAGE).await {
                let key = (tab.clone(), origin_of(url));
                self.seen
                    .lock()
                    .session_items
                    .insert(key, stored(user, &pairs));
            }
        }
        let origins = {
            let mut seen = self.seen.lock();
            (seen.session_items).retain(|(tab, _), _| tabs.iter().any(|(open, _)| open == tab));
            items.extend(seen.session_items.values().flatten().cloned());
            seen.origins.clone()
        };
        for origin in origins {
            let tab = tabs.iter().find(|(_, url)| origin_of(url) == origin);
            let pairs = self.storage_of(&origin, tab.map(|(tab, _)| &**tab)).await?;
            items.extend(stored(user, &pairs));
        }
        items.extend(self.cookies().await?.iter().map(|cookie| Item {
            path: Holder::Cookies.path(&format!("{user}/{}", cookie.name())),
            contents: cookie.value().into(),
        }));
        items.extend(self.cache(user));
        items.push(self.console(user));
        Ok(items)
    }

    /// Reads through a tab that is at the origin, or else through a new one.
    async fn storage_of(&self, origin: &str, tab: Option<&str>) -> Result<Value> {
        let (devtools, script) = (
            &self.devtools,
            concat!("(", include_str!("read_storage.js"), "\n)()"),
        );
        if let Some(tab) = tab
            && let Ok(pairs) = devtools.evaluate(tab, script).await
        {
            return Ok(pairs);
        }
        let new = json!({ "url": "about:blank", "background": true });
        let target = devtools.ask("Target.createTarget", new).await?;
        let tab = target["targetId"]
            .as_str()
            .context("the browser opened no tab")?;
        let blank = json!({ "url": format!("{origin}{BLANK_PATH}") });
        devtools.ask_tab(tab, "Page.navigate", blank).await?;
        let pairs = devtools.evaluate(tab, script).await;
        devtools.ask("Target.closeTarget", target.clone()).await?;
        pairs
    }

    fn cache(&self, user: &str) -> Vec<Item> {
        let files = std::fs::read_dir(self.folder.join("Default/Cache/Cache_Data"));
        let files = files.into_iter().flatten().flatten();
        let small = files.filter(|it| it.metadata().is_ok_and(|it| it.len() <= MAX_CACHED_BYTES));
        let item = |contents| Item {
            path: Holder::BrowserCache.path(user),
            contents,
        };
        small
            .flat_map(|file| std::fs::read(file.path()))
            .map(item)
            .collect()
    }

    /// A line ends in the URL of the page that wrote it, which is no part of what the page said.
    fn console(&self, user: &str) -> Item {
        let log = self.process.outputs[1].text_since(0);
        let entries = log.split(":CONSOLE").skip(1);
        let said = entries.filter_map(|entry| Some(entry.split_once("\", source: ")?.0));
        Item {
            path: Holder::Console.path(user),
            contents: Vec::from_iter(said).join("\n").into(),
        }
    }

    pub async fn cookies(&self) -> Result<Vec<Cookie<'static>>> {
        let reply = self.devtools.ask("Storage.getCookies", json!({})).await?;
        let cookie = |it: &Value| {
            let text = |key: &str| it[key].as_str().unwrap_or_default().to_owned();
            let named = Cookie::build((text("name"), text("value")));
            named.domain(text("domain")).path(text("path")).build()
        };
        Ok(reply["cookies"]
            .as_array()
            .into_iter()
            .flatten()
            .map(cookie)
            .collect())
    }

    /// Takes the `Set-Cookie` lines of a reply to `url`.
    pub async fn set_cookies(&self, url: &Url, lines: &str) -> Result<()> {
        let cookies = lines.lines().flat_map(Cookie::parse).map(|cookie| {
            let is_over = cookie.max_age().is_some_and(|age| !age.is_positive());
            let expiry = cookie
                .expires_datetime()
                .map(|at| at.unix_timestamp().max(1));
            json!({
                "url": url,
                "name": cookie.name(),
                "value": cookie.value(),
                "path": cookie.path().unwrap_or("/"),
                "httpOnly": cookie.http_only() == Some(true),
                "expires": if is_over { 1 } else { expiry.unwrap_or(-1) },
            })
        });
        let cookies = json!({ "cookies": Vec::from_iter(cookies) });
        self.devtools
            .ask("Storage.setCookies", cookies)
            .await
            .map(drop)
    }
}

fn stored(user: &str, pairs: &Value) -> Vec<Item> {
    let item = |pair: &Value| {
        Some(Item {
            path: Holder::PageStorage.path(&format!("{user}/{}", pair[0].as_str()?)),
            contents: pair[1].as_str()?.into(),
        })
    };
    pairs
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(item)
        .collect()
}
