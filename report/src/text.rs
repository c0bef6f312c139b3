//! Formats and escapes plain text for several reports.

use std::borrow::Cow;

/// `412 ms` or `3.2 s`.
pub(crate) fn duration(ms: u64) -> String {
    if ms < 1000 {
        format!("{ms} ms")
    } else {
        format!("{:.1} s", ms as f64 / 1000.0)
    }
}

/// `1 scenario` or `8 scenarios`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `a, b, c and 4 more`.
pub(crate) fn some_of(names: &[&str], most: usize) -> String {
    match names.split_at_checked(most) {
        Some((shown, rest)) if rest.len() > 1 => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// `text` on one line of at most `width` characters.
pub(crate) fn one_line(text: &str, width: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= width {
        return line;
    }
    line.chars()
        .take(width.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// Keeps a CI runner from taking any line of `text` for a command.
///
/// GitHub obeys `::name::` at the start of a line and `##[name]` anywhere; Azure obeys `##vso[`.
pub fn defuse(text: &str) -> String {
    let text = text.replace("##[", r"##\[").replace("##vso[", r"##vso\[");
    let lines = text
        .split_inclusive('\n')
        .map(|line| match line.trim_start().starts_with("::") {
            true => Cow::Owned(line.replacen("::", r"\::", 1)),
            false => Cow::Borrowed(line),
        });
    lines.collect()
}

/// A run of text that is, or is not, the label of a secret.
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Label(&'a str),
}

/// Splits redacted text at labels such as `‹refresh-token#2›`, so that they can be highlighted.
pub(crate) fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once('‹') {
        let name =
            after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-#".contains(c));
        let (label, rest) = match name.strip_prefix('›') {
            Some(rest) => (true, rest),
            None => (false, after),
        };
        let marked = &text[before.len()..text.len() - rest.len()];
        pieces.push(Piece::Text(before));
        pieces.push(if label {
            Piece::Label(marked)
        } else {
            Piece::Text(marked)
        });
        text = rest;
    }
    pieces.push(Piece::Text(text));
    pieces
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn pieces_lose_nothing_and_label_only_labels(text in "[‹›a#1 é-]{0,24}") {
            let mut joined = String::new();
            for piece in pieces(&text) {
                match piece {
                    Piece::Text(text) => joined += text,
                    Piece::Label(label) => {
                        let name = label.strip_prefix('‹').and_then(|it| it.strip_suffix('›'));
                        prop_assert!(name.is_some_and(|name| name.chars().all(|c| "a#1-".contains(c))));
                        joined += label;
                    }
                }
            }
            prop_assert_eq!(joined, text);
        }

        #[test]
        fn no_defused_line_is_a_command(text in r"(::|##|#|\[|vso| |\n|a){0,16}") {
            let defused = defuse(&text);
            prop_assert!(!defused.contains("##[") && !defused.contains("##vso["));
            prop_assert!(defused.lines().all(|line| !line.trim_start().starts_with("::")));
            prop_assert_eq!(defused.replace('\\', ""), text);
        }
    }
}
