//! The store is found by what the client does with it.

use super::{CREDENTIALS, after_call, assert_mentions, runs};
use crate::common::Workshop;

#[test]
fn a_private_dump_is_not_taken_for_the_store() {
    let make = || after_call("", "umask 77; echo $token > $TMPDIR/state");
    for run in runs(make, &["healthy.toml"]) {
        assert_mentions(run.assert(&["fail"], &["leak/file"]), "findings", "state");
    }
}

#[test]
fn nor_is_it_where_the_store_cannot_be_read() {
    let workshop = Workshop::new();
    let head = "[env]\nAUTHSTAGE_REFERENCE_FAULT = 'encrypted-store+token-in-gzip'";
    workshop.host_profile(head, &["login = 'sh {{dir}}/login.sh'"]);
    workshop.script(
        "login.sh",
        "umask 77; reference mcp login stage && mv ~/.refhost/old.log.gz $TMPDIR/state",
    );
    let run = workshop.run(&["healthy.toml"]);
    assert_mentions(run.assert(&["fail"], &["leak/file"]), "findings", "state");
}

#[test]
fn a_store_is_one_whatever_its_folder_is_called() {
    let make = || {
        let workshop = Workshop::new();
        let prepare = "umask 77; mkdir -p ~/.config/acme-debug; ln -s .config/acme-debug ~/.refhost; reference mcp add stage \"$1\"";
        workshop
            .script("prepare.sh", prepare)
            .host_profile("", &["prepare = 'sh {{dir}}/prepare.sh {{url}}'"]);
        workshop
    };
    for run in runs(make, &["healthy.toml"]) {
        assert_mentions(run.assert(&["pass"], &[]), "notes", "acme-debug");
    }
}

#[test]
fn a_declared_store_may_lie_behind_a_link_but_nothing_else_may() {
    let linked = |script| {
        let workshop = after_call("", script);
        let prepare =
            "umask 77; mkdir ~/dotfiles; ln -s dotfiles ~/.refhost; reference mcp add stage \"$1\"";
        workshop.script("prepare.sh", prepare).host_profile(
            CREDENTIALS,
            &[
                "prepare = 'sh {{dir}}/prepare.sh {{url}}'",
                "call = 'sh {{dir}}/call.sh {{args}}'",
            ],
        );
        workshop.run(&["healthy.toml"])
    };
    linked("").assert(&["pass"], &[]);
    linked("umask 77; echo $token > ~/.refhost/state").assert(&["fail"], &["leak/file"]);
}

#[test]
fn a_store_that_cannot_be_read_is_judged_on_its_mode_and_can_be_damaged() {
    let both = |client| {
        [
            "storage/file-modes",
            "storage/corrupt-store",
            "--client",
            client,
        ]
    };
    for run in runs(Workshop::new, &both("reference:encrypted-store")) {
        run.assert(&["pass", "pass"], &[]);
    }
    for run in runs(
        Workshop::new,
        &both("reference:encrypted-store+readable-store"),
    ) {
        run.assert(&["fail", "fail"], &["leak/readable-store"]);
    }
}

#[test]
fn so_is_a_mode_that_it_had_for_a_moment() {
    let client = "--client=reference:encrypted-store+readable-at-first";
    let run = Workshop::new().run(&["storage/file-modes", client]);
    assert_mentions(
        run.assert(&["fail"], &["leak/readable-store"]),
        "findings",
        "was for a time 0644",
    );
}

#[test]
fn without_the_watch_its_mode_is_reported_as_not_checked() {
    let run = Workshop::new().run(&[
        "storage/file-modes",
        "--client=reference:encrypted-store",
        "--watch=off",
    ]);
    assert_mentions(&run, "notes", "leak/readable-store");
}
