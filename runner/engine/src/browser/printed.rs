//! Takes the browser to an authorization URL that the client only printed.

use std::time::{Duration, Instant};

use authstage_judge::record::Verb;
use authstage_sandbox::Processes;
use authstage_stage::Stage;
use authstage_wire::{Effect, Exchange, SecretKind};
use url::Url;

use super::opener::Browser;

/// How long an opener may lag behind a printed URL.
const OPENER_LAG: Duration = Duration::from_millis(400);

/// The fallback for a client that prints the authorization URL and runs no opener.
#[derive(Default)]
pub struct PrintedUrl {
    output_seen: u64,
    found: Option<(Url, Instant)>,
}

impl PrintedUrl {
    /// Looks at the output once more. Call it on a timer.
    pub fn follow(&mut self, browser: &Browser, processes: &Processes<Verb>, first_seq: u64) {
        if browser.has_opener() {
            return;
        }
        let output = processes.output_bytes();
        if std::mem::replace(&mut self.output_seen, output) != output {
            let newest = newest_url(browser.stage(), processes)
                .filter(|url| self.found.as_ref().is_none_or(|(known, _)| known != url));
            self.found = newest
                .map(|url| (url, Instant::now()))
                .or(self.found.take());
        }
        if let Some((url, _)) = self
            .found
            .take_if(|(_, since)| since.elapsed() > OPENER_LAG)
        {
            // An adapter fetches the URL that it prints, and reads the redirect itself.
            let exchanges = Exchange::collect(&browser.stage().journal().events_from(first_seq));
            let has_code = |effect: &Effect| match effect {
                Effect::Presented { secret, .. } => secret.kind == SecretKind::Code,
                _ => false,
            };
            let mut since_fetch = exchanges
                .iter()
                .skip_while(|exchange| exchange.request.url != url);
            if !since_fetch.any(|exchange| exchange.effects.iter().any(has_code)) {
                browser.open_printed(url);
            }
        }
    }
}

fn newest_url(stage: &Stage, processes: &Processes<Verb>) -> Option<Url> {
    let running = processes
        .started()
        .into_iter()
        .filter(|process| process.exit().is_none());
    let text: String = running.map(|process| process.recent_text()).collect();
    authorization_url_in(&text, stage)
}

/// The last one in a text, which may be JSON or HTML.
pub fn authorization_url_in(text: &str, stage: &Stage) -> Option<Url> {
    // Go and PHP escape the first two in JSON.
    let text = text
        .replace(r"\u0026", "&")
        .replace(r"\/", "/")
        .replace("&amp;", "&");
    urls_in(&text).find(|url| url.query().is_some() && stage.is_authorization_url(url))
}

/// The last URLs in a text, newest first.
fn urls_in(text: &str) -> impl Iterator<Item = Url> {
    let starts = text
        .rmatch_indices("http")
        .take(50)
        .map(|(start, _)| &text[start..]);
    let words = starts.filter_map(|rest| {
        rest.split(|c: char| c.is_whitespace() || "\"'<>\\".contains(c))
            .next()
    });
    words.filter_map(|word| Url::parse(word.trim_end_matches(['.', ',', ')'])).ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_url_is_found_in_prose_json_or_brackets(
            before in "[a-zé :(<\"'\n]{0,8}",
            query in "[a-z0-9_%&=+-]{1,12}",
            after in "([.,)]{0,2}([ \n\"'>\\\\][a-zé ]{0,6})?)",
        ) {
            let url = format!("https://localhost:1/authorize?{query}");
            let text = format!("{before}{url}{after}");
            prop_assert!(urls_in(&text).any(|found| found.as_str() == url));
        }
    }
}
