//! The commands of docs/reproducing.md, run as a reader would.

use crate::{User, assert_has};

pub const REPRODUCING: &str = include_str!("../../docs/reproducing.md");

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    let fenced = REPRODUCING.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_walk_through_reproduces_both_bugs() {
    let user = User::new();
    let mut serve = user.spawn(&["serve"]);
    let banner = serve.read_until("Ctrl-C");
    for line in blocks("console").flat_map(str::lines).skip(1) {
        assert_has(&banner, line.split("http").next().unwrap());
    }

    let checked = |line: &str| match line.split_once("# exits ") {
        Some((command, code)) => format!("code=0; {command} || code=$?; test $code = {code}\n"),
        None => format!("{line}\n"),
    };
    let script: String = blocks("sh").flat_map(str::lines).map(checked).collect();
    let output = user.sh(0, &format!("set -x\n{script}"));
    let (_, log) = serve.stop();
    assert_eq!(blocks("text").count(), 2);
    for shown in blocks("text").flat_map(str::lines) {
        assert_has(&output, shown);
        assert_has(&log, shown);
    }
}
