//! Markup that stays text until the page's script unpacks it, with what repeats written once.
//!
//! A fragment is an opening tag and all that follows, up to the next. One that came before is
//! replaced by its number. Compression would save more, but would hide a client's own secret
//! from whoever searches the file for it.

use std::collections::HashMap;

use maud::{Markup, PreEscaped, html};

/// Fragments past this many bytes are not remembered, so that a long run does not fill memory.
const MAX_REMEMBERED: usize = 1024 * 1024;
/// Longer fragments are bodies, which seldom repeat.
const MAX_FRAGMENT: usize = 1024;

/// Packs the parts of one page, which must be written in the order that they were packed.
#[derive(Default)]
pub(super) struct Packer {
    numbers: HashMap<String, usize>,
    spelled_out: usize,
    remembered: usize,
}

impl Packer {
    /// `markup` must start with a tag. Its text is escaped, so it cannot end the element.
    pub fn pack(&mut self, markup: Markup) -> Markup {
        let markup = markup.into_string();
        let tags = markup.match_indices('<').map(|(at, _)| at);
        let opening = tags.filter(|at| !markup[*at..].starts_with("</"));
        let bounds: Vec<_> = opening.chain([markup.len()]).collect();
        let mut packed = String::new();
        for fragment in bounds.windows(2).map(|it| &markup[it[0]..it[1]]) {
            match self.numbers.get(fragment) {
                Some(number) => packed += &format!("<{number}"),
                None => {
                    // Bodies are full of quotes, which need escaping only inside the opening tag.
                    let (tag, rest) = fragment.split_at(fragment.find('>').unwrap_or_default());
                    packed += tag;
                    packed += &rest.replace("&quot;", "\"");
                    self.remember(fragment);
                }
            }
        }
        html! { script.packed type="text/plain" { (PreEscaped(packed)) } }
    }

    fn remember(&mut self, fragment: &str) {
        if fragment.len() <= MAX_FRAGMENT && self.remembered < MAX_REMEMBERED {
            self.remembered += fragment.len();
            self.numbers.insert(fragment.to_owned(), self.spelled_out);
        }
        self.spelled_out += 1;
    }
}
