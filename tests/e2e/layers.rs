//! The layers of docs/contributing/architecture.md, as far as the compiler does not hold them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// Each module's source, by its path below the crate.
type Modules = BTreeMap<Vec<String>, String>;

fn modules_of(folder: &str) -> Modules {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(folder)
        .join("src");
    let files = walkdir::WalkDir::new(&root)
        .into_iter()
        .map(|it| it.unwrap().into_path());
    let module = |file: &Path| {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
        let text = fs::read_to_string(file).unwrap();
        let code = text.split("#[cfg(test)]").next().unwrap().lines();
        let code: Vec<_> = code
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        (
            names
                .filter(|name| name != "mod" && name != "lib")
                .collect(),
            code.join("\n"),
        )
    };
    let modules: Modules = files
        .filter(|file| file.is_file())
        .map(|file| module(&file))
        .collect();
    assert!(modules.len() > 1, "no modules in {folder}");
    modules
}

/// The other modules that one names.
fn imports(own: &[String], modules: &Modules) -> BTreeSet<Vec<String>> {
    let paths = Regex::new(r"\b(crate::|super::|use )((?:\w+::)*)(\{[^;]*\}|\w+)").unwrap();
    let code = modules[own]
        .replace("use crate::", "crate::")
        .replace("use super::", "super::");
    let mut found = BTreeSet::new();
    for path in paths.captures_iter(&code) {
        let base = match &path[1] {
            "crate::" => &[],
            "super::" => &own[..own.len() - 1],
            _ => own,
        };
        for last in path[3].trim_matches(['{', '}']).split(',').map(str::trim) {
            let names = path[2]
                .split("::")
                .chain(last.split("::"))
                .filter(|it| !it.is_empty());
            let mut target: Vec<String> = base
                .iter()
                .cloned()
                .chain(names.map(String::from))
                .collect();
            while !modules.contains_key(&target) {
                target.pop();
            }
            found.extend((!last.is_empty() && target != own).then_some(target));
        }
    }
    found
}

/// The modules that are in a cycle, or import one that is.
fn tangled(modules: &Modules) -> Vec<String> {
    let mut left: BTreeMap<_, _> = modules
        .keys()
        .map(|it| (it.clone(), imports(it, modules)))
        .collect();
    while let Some(leaf) = left
        .keys()
        .find(|it| left[*it].iter().all(|used| !left.contains_key(used)))
    {
        left.remove(&leaf.clone());
    }
    left.keys().map(|path| path.join("::")).collect()
}

#[test]
fn no_crate_of_the_runner_or_the_stage_has_an_import_cycle() {
    let of_stage = ["../fake-as", "../fake-mcp", "../scenarios"];
    for folder in [&["engine", "judge", "sandbox", "stage"][..], &of_stage].concat() {
        assert_eq!(tangled(&modules_of(folder)), [""; 0], "in {folder}");
    }
}

#[test]
fn a_cycle_through_a_reexport_is_found() {
    let files = [
        ("", ""),
        ("a", "pub use b::B;"),
        ("a::b", "use crate::{c::C, d};"),
        ("c", "fn f(_: super::a::B) {}"),
        ("d", "use std::fs;"),
    ];
    let path = |text: &str| text.split_terminator("::").map(String::from).collect();
    let modules = files
        .map(|(name, code)| (path(name), code.to_owned()))
        .into();
    assert_eq!(tangled(&modules), ["a", "a::b", "c"]);
}

#[track_caller]
fn assert_never_named(folder: &str, forbidden: &str, except_in: &str) {
    let forbidden = Regex::new(forbidden).unwrap();
    for (path, code) in modules_of(folder) {
        let is_exempt = path.first().is_some_and(|top| top == except_in);
        let found = forbidden.find(&code).filter(|_| !is_exempt);
        assert_eq!(found.map(|it| it.as_str()), None, "in {folder}, {path:?}");
    }
}

#[test]
fn the_judge_has_no_runtime_file_process_or_clock() {
    assert!(!include_str!("../../runner/judge/Cargo.toml").contains("tokio"));
    assert_never_named(
        "judge",
        r"\bstd::(fs|process|env|thread)\b|\b(Instant|SystemTime|File)\b",
        "",
    );
    // Of the sandbox, the judge knows only how a process ended and where it wrote.
    for (path, code) in modules_of("judge") {
        let code = code.replace("authstage_sandbox::{Exit, Stream};", "");
        let code = code.replace("authstage_sandbox::Exit;", "");
        assert!(!code.contains("authstage_sandbox"), "in {path:?}");
    }
}

#[test]
fn only_the_sys_module_of_the_sandbox_depends_on_the_system() {
    for folder in ["", "engine", "judge", "sandbox", "stage"] {
        assert_never_named(folder, r"\b(os::unix|os::fd|rustix|signal::unix)\b", "sys");
    }
}

#[test]
fn only_the_shapes_and_the_profile_ask_whether_a_client_is_a_web_application() {
    for (path, code) in modules_of("engine") {
        let may_ask = path
            .first()
            .is_some_and(|top| top == "clients" || top == "profile");
        let asks = code.contains("profile.is_web()") || code.contains("profile().is_web()");
        assert!(may_ask || !asks, "in {path:?}");
    }
}
