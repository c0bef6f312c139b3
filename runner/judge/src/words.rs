//! What a client says to its user, in its output and on its pages.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::Page;

/// How far back in a step's output its last error is looked for.
const LAST_LINES: usize = 60;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Clients word their errors freely, so this is generous. But banners say "not" too, so it counts
/// only after a verb that tells what happened, or before a word for what was wanted.
pub static TELLS_OF_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix)
        deni|declin|reject|refus|cancel|abort|error|fail|conflict|already|unable|cannot|could\s?n
        | unauthori[sz]ed|unavailable|✗|✘
        | \b(ca|can|did|was|were|has|have|had|will|wo|would) (\s?not|n['’]t) \b
        | (\bnot|n['’]t) \s ((be|been|being|yet|currently|fully|an?)\s)*
          ( able|accept|allow|approv|authenticat|authori[sz]|availab|compatib|complet|configur
          | connect|continu|enough|establish|exist|finish|found|get|given|grant|have|implement
          | issu|known|log(ged)?\s?in|match|obtain|ok\b|overwrit|permit|possib|proceed|reach|ready
          | receiv|recogni[sz]|regist|remov|replac|respond|sav|sign(ed)?\s?in|succe|sufficient
          | support|trust|valid|verif|work )";
    Regex::new(pattern).expect("the pattern is a constant")
});
/// Words that mark a line as worth quoting, although they do not tell a user that a login failed.
static TELLS_OF_TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)invalid|expired|exception|panic|timed? ?out|missing|mismatch|disconnected|(needs|requires?) (auth|a login)",
    )
});
/// A line that calls itself a warning, after any tags, may be printed in every run.
static ONLY_WARNS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(\[[^\]]*\]\s*)*warning:"));
static TELLS_OF_SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\bsuccess(ful)?\b|\bsucceeded|\bsuccessfully \w+ed\b|\wed successfully|",
        r"\b(logged|signed) in\b|\bauthorized\b|\b(authentication|authorization|login|sign-in) (is )?complete|✓|✅"
    ))
});
/// A web application says this of its own session, on any page.
static TELLS_OF_SESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(logged|signed) in\b"));

pub static TAG: LazyLock<Regex> = LazyLock::new(|| pattern("<[a-zA-Z][^<>]*>"));
/// What stands within these is not markup, and is not shown.
pub static INERT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?is)<script\b.*?</script|<style\b.*?</style|<!--.*?-->"));

/// The words that a page shows.
pub fn text_of(page: &Page) -> String {
    let markup = INERT.replace_all(&page.body, "");
    let text = TAG.replace_all(&markup, " ");
    let pieces = text.split(['<', '>']);
    let shown = pieces.filter(|piece| !piece.starts_with(['/', '!']));
    Vec::from_iter(shown.flat_map(str::split_whitespace)).join(" ")
}

/// The page's words, if they tell of a success and of no failure.
pub fn success_told_by(page: &Page, is_web: bool) -> Option<String> {
    let text = text_of(page);
    let news = match is_web {
        true => TELLS_OF_SESSION.replace_all(&text, ""),
        false => text.as_str().into(),
    };
    (TELLS_OF_SUCCESS.is_match(&news) && !TELLS_OF_FAILURE.is_match(&text)).then_some(text)
}

/// The last line of some output that tells of a failure. If the client `has_failed` by its own
/// account, its last line will do in place of that.
///
/// An indented line is taken last, since that is how runtimes print a stack or an error's fields.
pub fn last_error(output: &str, has_failed: bool) -> Option<String> {
    let lines = Vec::from_iter(output.lines());
    let last = (0..lines.len()).rev().take(LAST_LINES);
    let last =
        last.filter(|index| words(lines[*index]).any(|word| word.contains(char::is_alphabetic)));
    let mut errors = last.clone().filter(|index| {
        let said = Vec::from_iter(words(lines[*index])).join(" ");
        (TELLS_OF_FAILURE.is_match(&said) || TELLS_OF_TROUBLE.is_match(&said))
            && !ONLY_WARNS.is_match(&said)
    });
    let unindented = (errors.clone()).find(|index| !lines[*index].starts_with(char::is_whitespace));
    let index = (unindented.or(errors.next())).or(last.clone().next().filter(|_| has_failed))?;
    // A line that opens a list or ends in a colon has its substance on the lines that follow.
    let goes_on = lines[index].trim_end().ends_with(['[', '{', '(', ':']);
    let told = &lines[index..if goes_on { lines.len() } else { index + 1 }];
    Some(Vec::from_iter(told.iter().flat_map(|line| line.split_whitespace())).join(" "))
}

/// A URL says nothing to the user, whatever is in it.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().filter(|word| !word.contains("://"))
}

/// A line without what differs from run to run: URLs, and the numbers of ports, times and processes.
pub fn gist(line: &str) -> String {
    let without_digits = |word: &str| word.replace(|c: char| c.is_ascii_digit(), "");
    Vec::from_iter(words(line).map(without_digits)).join(" ")
}
