//! Reads what a client sends to the browser.

use authstage_judge::record::Page;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, LOCATION, SET_COOKIE};

use super::tab::Tab;

/// As many as a browser follows.
const MAX_REDIRECTS: usize = 20;
const MAX_BYTES: usize = 4 << 20;

/// How far redirects are followed. None that leaves the client is.
#[derive(Debug, Clone, Copy)]
pub enum Reach {
    OneReply,
    /// Any other port on loopback may be some other program's.
    Origin,
    Loopback,
}

/// Fills the page in as it comes, since a client may exit or fall silent halfway.
pub async fn read(
    tab: &Tab,
    mut reply: Response,
    reach: Reach,
    page: &mut Page,
) -> reqwest::Result<()> {
    for redirects in 0..=MAX_REDIRECTS {
        page.status = reply.status().as_u16();
        for (name, value) in reply.headers() {
            let text = String::from_utf8_lossy(value.as_bytes());
            match *name {
                LOCATION => page.locations.push(text.into()),
                SET_COOKIE => page.cookies += &(text + "\n"),
                _ => page.head += &(text + "\n"),
            }
        }
        let location = reply
            .headers()
            .get(LOCATION)
            .filter(|_| reply.status().is_redirection());
        let next = location.and_then(|it| reply.url().join(it.to_str().ok()?).ok());
        page.leads_to = next.clone().map(String::from);
        let is_within = |next: &url::Url| match reach {
            Reach::OneReply => false,
            Reach::Origin => next.origin() == reply.url().origin(),
            Reach::Loopback => tab.is_application(next),
        };
        match next.filter(|it| is_within(it) && redirects < MAX_REDIRECTS) {
            Some(next) => reply = tab.send(tab.navigate(&next)).await?,
            None => break,
        }
    }
    let media_type = reply
        .headers()
        .get(CONTENT_TYPE)
        .map(|it| it.as_bytes().to_ascii_lowercase());
    let mut body = Arriving {
        bytes: Vec::new(),
        media_type,
        page,
    };
    while !body.page.is_cut
        && let Some(chunk) = reply.chunk().await?
    {
        body.bytes.extend_from_slice(&chunk);
        body.page.is_cut = body.bytes.len() > MAX_BYTES;
    }
    Ok(())
}

/// Goes into the page when it is dropped, however far it has got.
struct Arriving<'a> {
    bytes: Vec<u8>,
    media_type: Option<Vec<u8>>,
    page: &'a mut Page,
}

impl Drop for Arriving<'_> {
    fn drop(&mut self) {
        self.page.body = String::from_utf8_lossy(&self.bytes).into_owned();
        self.page.is_html = match &self.media_type {
            Some(it) => it.starts_with(b"text/html") || it.starts_with(b"application/xhtml"),
            // With no type, a browser goes by how the body starts.
            None => self.page.body.trim_start().starts_with('<'),
        };
    }
}
