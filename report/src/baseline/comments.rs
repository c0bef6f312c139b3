//! Keeps the comments of a baseline file while its entries come and go.

use toml_edit::{Array, Decor, DocumentMut, Item, RawString, Table, Value};

/// Removes the entries from a document, and returns them after the comments that head the file.
pub(super) fn take_entries(document: &mut DocumentMut) -> (String, Vec<Table>) {
    match document.remove_entry("known") {
        Some((_, Item::ArrayOfTables(tables))) => {
            let mut tables = Vec::from_iter(tables);
            let header = tables.first_mut().map(take_loose_comments);
            (header.unwrap_or_default(), tables)
        }
        Some((key, Item::Value(Value::Array(list)))) => {
            let (comments, tables) = tables_of_list(&list);
            (
                text(key.leaf_decor().prefix()).to_owned() + &comments,
                tables,
            )
        }
        // With no entries, the file is all comments.
        _ => (
            text(Some(std::mem::take(document).trailing())).to_owned(),
            Vec::new(),
        ),
    }
}

/// Removes the comments above an entry that an empty line sets apart from it, and returns them.
/// They are not about that entry: they head the file or a section, or are an entry commented out.
pub(super) fn take_loose_comments(entry: &mut Table) -> String {
    let above = text(entry.decor().prefix()).to_owned();
    let Some((loose, own)) = above.rsplit_once("\n\n") else {
        return String::new();
    };
    entry.decor_mut().set_prefix(format!("\n{own}"));
    format!("{loose}\n")
}

pub(super) fn prepend_comments(entry: &mut Table, comments: &str) {
    if !comments.is_empty() {
        let own = text(entry.decor().prefix()).trim_start();
        let above = format!("{comments}\n{own}");
        entry.decor_mut().set_prefix(above);
    }
}

/// Turns `known = [{ … }, …]` into tables, each below its comments. The comments that belong to no
/// entry are returned first.
fn tables_of_list(list: &Array) -> (String, Vec<Table>) {
    // The list's own comments, and then those of each entry.
    let mut comments = vec![String::new(); list.len() + 1];
    let gaps = list.iter().map(|entry| text(entry.decor().prefix()));
    for (before, gap) in gaps.chain([text(Some(list.trailing()))]).enumerate() {
        // A comment after a comma is about the entry on its own line.
        let (same_line, below) = gap.split_once('\n').unwrap_or_default();
        comments[before] += &comment_lines(same_line);
        let owner = if before < list.len() { before + 1 } else { 0 };
        comments[owner] += &comment_lines(below);
    }
    let entries = list.iter().filter_map(Value::as_inline_table);
    let tables = entries.zip(&comments[1..]).map(|(entry, above)| {
        let mut all = format!("\n{above}");
        for (keys, value) in entry.get_values() {
            all.extend(keys.iter().map(|key| comments_in(key.leaf_decor())));
            all += &comments_in(value.decor());
        }
        all += &comment_lines(text(Some(entry.trailing())));
        all += &comment_lines(text(entry.decor().suffix()));
        let mut table = entry.clone().into_table();
        table.decor_mut().set_prefix(all);
        table
    });
    (
        comments[0].clone() + &comments_in(list.decor()),
        tables.collect(),
    )
}

fn comments_in(decor: &Decor) -> String {
    comment_lines(text(decor.prefix())) + &comment_lines(text(decor.suffix()))
}

/// The comments in the space between two values, each on a line of its own.
fn comment_lines(space: &str) -> String {
    let comments = space.lines().map(str::trim).filter(|line| !line.is_empty());
    comments.map(|comment| format!("{comment}\n")).collect()
}

fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}
