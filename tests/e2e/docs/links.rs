//! The links between the pages, and from them to other files.

use std::path::{Path, PathBuf};

use regex::Regex;

/// The fragments that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let is_kept = |it: &char| it.is_alphanumeric() || "-_".contains(*it);
    let words = headings.map(|it| it.trim_start_matches(['#', ' ']).replace(' ', "-"));
    words
        .map(|it| it.chars().filter(is_kept).collect())
        .collect()
}

#[test]
fn every_link_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let is_ours = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_hidden = entry.depth() > 0 && name.starts_with('.');
        !is_hidden && !["target", "node_modules", "dist"].contains(&&*name)
    };
    let files = walkdir::WalkDir::new(&root)
        .into_iter()
        .filter_entry(is_ours);
    let files = files
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let mut pages: Vec<PathBuf> = files.map(|entry| entry.into_path()).collect();
    // The links of `reading.md` are those of the page that it is copied into.
    pages.retain(|page| {
        page.extension().is_some_and(|it| it == "md") && !page.ends_with("reading.md")
    });

    let link = Regex::new(r"\]\(([^):#]*)#?([^):]*)\)").unwrap();
    let mut broken = Vec::new();
    for page in &pages {
        let text = std::fs::read_to_string(page).unwrap();
        for (whole, [file, anchor]) in link.captures_iter(&text).map(|it| it.extract()) {
            let target = match file {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).contains(&anchor.into())
            {
                broken.push(format!("{}: {whole}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
