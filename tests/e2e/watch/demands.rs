//! Clients that make work for the watch, or take a way that it might lose them on.

use std::fs;

use super::{assert_mentions, before_call, runs};
use crate::common::Workshop;

const ONE: &[&str] = &["healthy.toml"];

/// The reference host, which before each call runs `perl` in a folder outside the sandbox.
fn running(perl: &str) -> Workshop {
    let workshop = before_call("TOKEN=$token perl client.pl");
    let head = "$token = $ENV{TOKEN};
        sub put { open my $file, '>', $_[0] or die $!; print $file $_[1] // $token; close $file }";
    workshop.write("client.pl", format!("{head}\n{perl}"));
    workshop
}

/// Grows a file to 100 pieces of 16 KiB, and does `between` after each.
fn growing(between: &str) -> String {
    format!(
        r#"$f = "$ENV{{TMPDIR}}/db"; open F, '>>', $f or die;
        for (1..100) {{ syswrite F, pack('N', $_) x 4096; {between} }}"#
    )
}

#[test]
fn the_copies_grow_no_faster_than_the_file() {
    for between in [
        "truncate F, -s F",
        "truncate F, (-s F) - 100",
        "chmod 0600, $f; chmod 0644, $f",
    ] {
        let workshop = running(&growing(between));
        let run = workshop.run(&["healthy.toml", "--keep"]);
        let kept = run.assert(&["pass"], &[]).scenarios()[0]["kept_sandbox"].as_str();
        let copies = fs::metadata(format!("{}/output/watch.bin", kept.unwrap())).unwrap();
        assert!(copies.len() < 3 * 100 * 16384, "{between}: {copies:?}");
    }
}

#[test]
fn a_secret_is_found_wherever_it_lies_in_a_file_that_is_copied_in_parts() {
    let grown = growing("truncate F, -s F");
    for then in [
        "$end = -s F; syswrite F, $token; truncate F, $end",
        "syswrite F, $token; truncate F, (-s F) - 8; truncate F, 0",
        "syswrite F, 'x' x 8180 . substr $token, 0, 12; chmod 0600, $f; chmod 0644, $f;
         syswrite F, substr $token, 12; unlink $f",
        "chmod 0600, $f; chmod 0644, $f; open G, '+<', $f; sysseek G, 99999, 0; syswrite G, $token; unlink $f",
    ] {
        running(&format!("{grown} {then}"))
            .run(ONE)
            .assert(&["fail"], &["leak/file"]);
    }
}

#[test]
fn a_secret_is_found_at_the_end_of_any_list_of_arguments() {
    running("system '/bin/true', ('a') x 4100, $token")
        .run(ONE)
        .assert(&["fail"], &["leak/arguments"]);
}

const GOES_DEEP: &str = "for (1..45) { mkdir 'd' x 200; chdir 'd' x 200 or die }";

#[test]
fn a_file_is_found_however_it_got_its_place() {
    for perl in [
        &format!("{GOES_DEEP} put 'a'"),
        "symlink 'a', 'link'; put 'link'",
        "put '/proc/self/cwd/a'",
        "mkdir 'old'; put 'old/a'; rename 'old', 'new' or die",
        "umask 077; put 'a'; link 'a', 'b' or die; unlink 'a'",
        "umask 077; put 'a'; mkdir 'folder'; rename 'a', 'folder' and die",
        "umask 077; put 'a'; rmdir 'a'; rename 'a', 'a' or die",
    ] {
        for run in runs(|| running(perl), ONE) {
            assert_eq!(run.rules(), ["leak/file"], "{perl}");
        }
    }
}

#[test]
fn a_file_that_the_watch_cannot_name_does_not_pass_in_silence() {
    let perl = format!("{GOES_DEEP} open F, '>', 'a'; syswrite F, $token; truncate F, 0");
    running(&perl)
        .run(ONE)
        .assert(&["warn"], &["leak/not-scanned"]);
}

#[test]
fn a_file_that_is_written_often_does_not_crowd_out_a_leak() {
    let perl = r#"chdir $ENV{TMPDIR}; for (1..1100) { put 'often'; unlink 'often' } put 'last'; unlink 'last'"#;
    let run = running(perl).run(ONE);
    assert_mentions(run.assert(&["fail"], &["leak/file"]), "findings", "/last");
}

#[test]
fn calls_that_fail_by_themselves_are_no_gap() {
    let perl = "open F, '>', $_ for 'no/folder', 'x' x 300, '/dev/null/a', 'locked';
        symlink 'loop', 'loop'; open F, '>', 'loop'; unlink 'none'; system 'no-such-program'; 1";
    let make = || {
        running(&format!(
            "umask 0777; put 'locked', ''; umask 022; chmod 0400, 'locked'; {perl}"
        ))
    };
    for run in runs(make, ONE) {
        run.assert(&["pass"], &[]);
    }
}

#[test]
fn a_32_bit_program_is_reported_as_not_watched() {
    let perl = r#"put 'old', "\x7fELF\x01"; chmod 0755, 'old'; system './old 2> /dev/null'; 1"#;
    let run = running(perl).run(ONE);
    assert_mentions(run.assert(&["pass"], &[]), "notes", "32-bit");
}
