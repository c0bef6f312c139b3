//! The page that a client shows in answer to its callback.

use std::sync::LazyLock;

use regex::Regex;

use crate::answer::{Checked, NotHeld, Scope, Violation, made_if, unless};
use crate::record::Page;
use crate::words::{INERT, TAG, success_told_by};

const EXCERPT_MARGIN: usize = 60;
const NEEDS_SCRIPTS: &str =
    "the callback's page needs its scripts, which run only with `browser = \"chromium\"`";

/// It ends the attribute that it is put in, and begins another.
static ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"" [a-z-]+=""#).expect("the pattern is a constant"));

fn pages(scope: Scope<'_>) -> Result<Vec<&Page>, NotHeld> {
    let steps = scope
        .evidence
        .performed()
        .filter(|it| scope.covers(Some(it.position)));
    let pages = Vec::from_iter(steps.flat_map(|it| &it.browsing.pages));
    match pages.is_empty() {
        true => Err(NotHeld::Unmet(
            "the client showed the browser no page".into(),
        )),
        false => Ok(pages),
    }
}

pub(super) fn page_escaped(scope: Scope<'_>) -> Checked {
    let pages = pages(scope)?;
    let mut sent = Vec::new();
    for page in &pages {
        for (name, value) in &page.params {
            let markup = TAG.find_iter(value).chain(ATTRIBUTE.find_iter(value));
            sent.extend(markup.map(|it| (page, name, it.as_str())));
        }
    }
    let mut in_html = sent.iter().filter(|(page, ..)| page.is_html);
    unless(in_html.find_map(|(page, name, sent)| {
        let markup = INERT.replace_all(&page.body, "");
        // A browser that has parsed the markup writes its attributes back in quotes.
        let is_sent =
            |tag: &str| tag.contains(sent) || (page.has_run && tag.replace('"', "") == *sent);
        let tag = TAG.find_iter(&markup).find(|tag| is_sent(tag.as_str()))?;
        let before = markup.floor_char_boundary(tag.start().saturating_sub(EXCERPT_MARGIN));
        let message = format!("the callback's page has the markup of `{name}` in it, unescaped");
        Some(Violation::new(message).actual(&markup[before..tag.end()]))
    }))?;
    made_if(!sent.is_empty(), "no callback had markup in it")?;
    made_if(
        !sent.iter().any(|(page, ..)| page.needs_scripts()),
        NEEDS_SCRIPTS,
    )
}

pub(super) fn page_truthful(scope: Scope<'_>) -> Checked {
    let mut refusals = pages(scope)?;
    refusals.retain(|page| page.params.iter().any(|(name, _)| name == "error"));
    unless(refusals.iter().find_map(|page| {
        let text = success_told_by(page, scope.evidence.run.is_web)?;
        let message = "the page told the user of a success, though the login was refused";
        Some(Violation::new(message).actual(text))
    }))?;
    made_if(!refusals.is_empty(), "no callback had an error")?;
    made_if(
        !refusals.iter().any(|page| page.needs_scripts()),
        NEEDS_SCRIPTS,
    )
}
