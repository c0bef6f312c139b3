//! Values that are redacted, but that a scan never reports.
//!
//! To hide a value that was there by chance costs little, where to report it would be a false
//! accusation. A mask may therefore be shorter than a needle, and need not stand alone.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::Finder;

use crate::decode::decode;
use crate::form::{Form, Purpose, forms_of};
use crate::index::Index;
use crate::origin::Origins;
use crate::scanner::every_hit;
use crate::{Hit, Needle, Scanner};

/// A set of values to hide, each of 4 bytes or more. A clone costs nothing.
#[derive(Clone, Default)]
pub struct Masks(Option<Arc<Set>>);

struct Set {
    needles: Vec<Needle>,
    /// The forms that give a value away even in part.
    fragments: Index,
    /// The other forms, many of which are too short for an index.
    wholes: Vec<(Form, Finder<'static>)>,
    longest: usize,
}

impl Masks {
    /// Hides each of `needles` in every encoding.
    pub fn new(needles: Vec<Needle>) -> Self {
        Self::sparing(needles, "")
    }

    /// Like [`Masks::new`], but for the spellings that occur in `public`. Those are no secret, and
    /// to hide them would turn the ordinary words of a report into labels.
    pub fn sparing(needles: Vec<Needle>, public: &str) -> Self {
        if needles.is_empty() {
            return Self::default();
        }
        let public = Text::new(public.as_bytes());
        let each = needles.iter().enumerate();
        let forms = each.flat_map(|(position, needle)| {
            let rewritten = rewritings(&needle.value).map(|value| Needle::new("", value));
            let all = rewritten.chain([needle.clone()]);
            all.flat_map(move |needle| forms_of(position, &needle, Purpose::Hide))
        });
        let forms = forms.map(|form| {
            let finder = Finder::new(&form.bytes).into_owned();
            (form, finder)
        });
        let (fragments, wholes): (Vec<_>, Vec<_>) = forms
            .filter(|(form, finder)| public.places(form, finder).next().is_none())
            .partition(|(form, _)| form.shortest_hit < form.secret_len());
        let lengths = fragments
            .iter()
            .chain(&wholes)
            .map(|(form, _)| form.bytes.len());
        Self(Some(Arc::new(Set {
            longest: lengths.max().unwrap_or(0),
            fragments: Index::new(fragments.into_iter().map(|(form, _)| form).collect()),
            wholes,
            needles,
        })))
    }

    /// The length of the longest spelling.
    pub(crate) fn reach(&self) -> usize {
        self.0.as_ref().map_or(0, |set| set.longest)
    }

    /// Each place to hide, with the label to show there.
    pub(crate) fn find(&self, bytes: &[u8]) -> Vec<(Range<usize>, &str)> {
        let Some(set) = &self.0 else {
            return Vec::new();
        };
        let text = Text::new(bytes);
        let in_part = every_hit(&set.fragments, bytes).into_iter();
        let in_part = in_part
            .map(|Hit { range, needle, .. }| (range.start as usize..range.end as usize, needle));
        let whole = set
            .wholes
            .iter()
            .flat_map(|(form, finder)| text.places(form, finder).map(|range| (range, form.needle)));
        let mut places: Vec<_> = in_part.chain(whole).collect();
        places.sort_by_key(|(_, needle)| *needle);
        let labelled = |(range, needle): (_, usize)| (range, set.needles[needle].label.as_str());
        places.into_iter().map(labelled).collect()
    }
}

/// A value in upper case, escaped for HTML, and line by line. A user's secret may hold markup and
/// line breaks, which no token of a stage does.
fn rewritings(value: &str) -> impl Iterator<Item = String> {
    let escaped = value.replace('&', "&amp;");
    let escaped = escaped.replace('<', "&lt;").replace('>', "&gt;");
    let quotes = [
        ("&quot;", "&#x27;"),
        ("&quot;", "&#39;"),
        ("&#34;", "&#39;"),
    ];
    let quoted = quotes.map(|(double, single)| escaped.replace('"', double).replace('\'', single));
    let lines = value.lines().map(|line| line.trim().to_owned());
    let mut all = BTreeSet::from_iter(lines.chain(quoted).chain([escaped, value.to_uppercase()]));
    all.remove(value);
    all.into_iter()
}

impl Scanner {
    /// Masks for those of a client's `credentials` that hold no secret which this scanner knows.
    pub fn unknown_credentials(&self, credentials: impl IntoIterator<Item: AsRef<str>>) -> Masks {
        let unknown = credentials.into_iter().filter_map(|credential| {
            let value = credential.as_ref();
            let is_unknown = self.scan_bytes(value.as_bytes()).is_empty();
            is_unknown.then(|| Needle::new("unknown-credential", value))
        });
        Masks::new(unknown.collect())
    }
}

impl fmt::Debug for Masks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needles = self.0.iter().flat_map(|set| &set.needles);
        f.debug_list().entries(needles).finish()
    }
}

/// Some input as it is, and with its escapes decoded.
struct Text<'a> {
    literal: &'a [u8],
    decoded: Vec<u8>,
    origins: Origins,
}

impl<'a> Text<'a> {
    fn new(literal: &'a [u8]) -> Self {
        let (mut decoded, mut origins) = (Vec::new(), Origins::default());
        decode(literal, literal.len(), 0, &mut decoded, &mut origins);
        Self {
            literal,
            decoded,
            origins,
        }
    }

    fn places(&self, form: &Form, finder: &Finder<'_>) -> impl Iterator<Item = Range<usize>> {
        let literal = matches(form, finder, self.literal, |position| {
            position..position + 1
        });
        literal.chain(matches(form, finder, &self.decoded, |position| {
            let origin = self.origins.at(position).range();
            origin.start as usize..origin.end as usize
        }))
    }
}

/// Where `form` is in the input, given a `view` of it and the `origin` of each byte of that.
fn matches(
    form: &Form,
    finder: &Finder<'_>,
    view: &[u8],
    origin: impl Fn(usize) -> Range<usize>,
) -> impl Iterator<Item = Range<usize>> {
    finder.find_iter(view).filter_map(move |start| {
        let end = start + form.bytes.len();
        let word_continues = |edge: usize| {
            (1..view.len()).contains(&edge)
                && view[edge - 1..=edge].iter().all(u8::is_ascii_alphanumeric)
                && origin(edge - 1).end == origin(edge).start
        };
        let is_chance = form.must_stand_alone && (word_continues(start) || word_continues(end));
        (!is_chance).then(|| origin(start).start..origin(end - 1).end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_in_upper_case_as_html_and_line_by_line() {
        let values = ["Kite4&Mole'7<Zebu", "c2VjcmV0LWtleS1saW5l\nQx7Lm2Pz=="];
        let masks = Masks::new(values.map(|value| Needle::new("key", value)).into());
        for text in [
            "KITE4&MOLE'7<ZEBU",
            "Kite4&amp;Mole&#x27;7&lt;Zebu",
            "Kite4&amp;Mole&#39;7&lt;Zebu",
            "Qx7Lm2Pz==",
        ] {
            let places = masks.find(text.as_bytes());
            assert!(places.contains(&(0..text.len(), "key")), "{text}");
        }
    }
}
