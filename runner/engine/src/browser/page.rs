//! Reads what a client shows in answer to its callback.

use authstage_judge::record::Page;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Client, Response};
use url::Url;

const MAX_REDIRECTS: usize = 4;
const MAX_BYTES: usize = 256 << 10;

/// Fills the page in as it comes, since a client may exit or fall silent halfway. Redirects are
/// followed while they stay with the client.
pub(super) async fn read(
    http: &Client,
    callback: &Url,
    mut reply: Response,
    page: &mut Page,
) -> reqwest::Result<()> {
    page.params = callback.query_pairs().into_owned().collect();
    for redirects in 0..=MAX_REDIRECTS {
        for value in reply.headers().values() {
            page.head += &(String::from_utf8_lossy(value.as_bytes()) + "\n");
        }
        let location = reply
            .headers()
            .get(LOCATION)
            .filter(|_| reply.status().is_redirection());
        let next = location.and_then(|it| reply.url().join(it.to_str().ok()?).ok());
        match next.filter(|it| it.origin() == callback.origin() && redirects < MAX_REDIRECTS) {
            Some(next) => reply = http.get(next).header(ACCEPT, "text/html").send().await?,
            None => break,
        }
    }
    let media_type = reply
        .headers()
        .get(CONTENT_TYPE)
        .map(|it| it.as_bytes().to_ascii_lowercase());
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await?.filter(|_| body.len() < MAX_BYTES) {
        body.extend_from_slice(&chunk);
        page.body = String::from_utf8_lossy(&body).into_owned();
        page.is_html = match &media_type {
            Some(it) => it.starts_with(b"text/html") || it.starts_with(b"application/xhtml"),
            // With no type, a browser goes by how the body starts.
            None => page.body.trim_start().starts_with('<'),
        };
    }
    Ok(())
}
