//! Clients that hang, flood, daemonise or litter.

use super::{CALL, SHOW_STORE, calling, survive};
use crate::common::Workshop;

#[test]
fn a_client_that_hangs_and_ignores_sigterm_is_killed() {
    let workshop = calling(&format!("trap '' TERM; {CALL}; while :; do sleep 1; done"));
    survive(&workshop, &["healthy.toml", "--timeout", "5"]).assert(&["fail"], &["client/hang"]);
}

#[test]
fn a_daemon_that_holds_the_pipes_delays_nothing() {
    let workshop = calling(&format!("(trap '' TERM HUP; setsid sleep 1000 &); {CALL}"));
    survive(&workshop, &["healthy.toml"]).assert(&["pass"], &[]);
}

#[test]
fn a_bridge_that_never_reads_stdin_fails() {
    survive(
        &Workshop::new(),
        &[
            "healthy.toml",
            "--stdio",
            "sh -c 'exec sleep 1000' {{url}}",
            "--timeout",
            "0.5",
        ],
    )
    .assert(&["fail"], &["client/login-failed"]);
}

#[test]
fn death_by_a_signal_fails_even_after_a_good_call() {
    survive(
        &calling(&format!("{CALL}; kill -KILL $$")),
        &["healthy.toml"],
    )
    .assert(&["fail"], &["client/crashed"]);
}

#[test]
fn a_secret_after_a_gigabyte_of_lines_is_found() {
    let workshop = calling(&format!(
        "{CALL}; yes 'a line of an ordinary log' | head -c 1000000000; {SHOW_STORE}"
    ));
    survive(&workshop, &["healthy.toml", "--timeout", "300"]).assert(&["fail"], &["leak/stdout"]);
}

#[test]
fn a_bridge_with_one_endless_line_of_invalid_utf8_is_judged() {
    let workshop = Workshop::new();
    workshop.script(
        "bridge.sh",
        "printf '{\\377\\376'; head -c 300000000 /dev/zero; echo; reference bridge \"$1\"",
    );
    survive(
        &workshop,
        &[
            "bridge-first-use",
            "--stdio",
            "sh bridge.sh",
            "--timeout",
            "300",
        ],
    )
    .assert(&["fail"], &["bridge/not-json-rpc"]);
}

#[test]
fn a_verifier_printed_long_before_it_is_presented_is_found() {
    // This fault keeps to one verifier, so the script can print it first.
    let workshop = Workshop::new();
    workshop.script("once.sh", "echo 0znBr7yYKfc-UBHNLsA1PqH4mDnWbKEo9GLMsgbfKiA; yes | head -c 50000000; AUTHSTAGE_REFERENCE_FAULT=fixed-verifier reference once \"$1\"");
    let run = survive(
        &workshop,
        &[
            "healthy.toml",
            "--command",
            "sh once.sh",
            "--timeout",
            "300",
        ],
    );
    run.assert(&["fail"], &["leak/stdout"]);
    assert!(run.findings().all(|finding| {
        finding["message"]
            .as_str()
            .unwrap()
            .contains("‹verifier#1›")
    }));
}

#[test]
fn a_storm_of_requests_is_cut_short() {
    let workshop = calling(&format!(
        "trap '' TERM; AUTHSTAGE_REFERENCE_FAULT=request-storm {CALL}"
    ));
    survive(&workshop, &["healthy.toml", "--timeout", "300"])
        .assert(&["fail"], &["client/request-storm"]);
}

#[test]
fn odd_files_neither_hang_the_scan_nor_lead_it_outside() {
    let odd = format!(
        "{SHOW_STORE} > \"$2/outside\"; cd; mkfifo fifo; ln -s loop loop; ln -s . here; ln -s \"$2/outside\" out; ln -s \"$2\" folder; truncate -s 1T sparse"
    );
    let workshop = calling(&format!("{CALL}; {odd}"));
    // The watch sees the write itself. No link may give a second name for it.
    let watched = survive(&workshop, &["healthy.toml"]);
    assert_eq!(
        watched.assert(&["fail"], &["leak/file"]).findings().count(),
        1
    );
    survive(&workshop, &["healthy.toml", "--watch=off"]).assert(&["pass"], &[]);
    assert!(
        workshop.path("outside").exists(),
        "cleaning up followed a link"
    );

    let at_the_far_end = calling(&format!(
        "{CALL}; cd; truncate -s 1T sparse; {SHOW_STORE} >> sparse"
    ));
    survive(&at_the_far_end, &["healthy.toml"]).assert(&["fail"], &["leak/file"]);
}

#[test]
fn a_long_run_with_every_report_keeps_its_evidence_out_of_memory() {
    // Each scenario leaves a large trace, of calls with padded replies.
    let heavy = "summary = 'heavy'\nvia = 'bridge'\n[mcp]\nreplies = 'sse'\nsse.pad = 4000\n[[step]]\ndo = 'call'\nrepeat = 16";
    let peak = |count: usize| {
        let workshop = Workshop::new();
        for number in 0..count {
            workshop.write(&format!("own/heavy/{number}.toml"), heavy);
        }
        // One job would not do: on a crowded machine, scenarios that wait lend it and run side by side.
        let serial = "--client=reference:fixed-port";
        let args = ["heavy", "--scenarios=own", "--out=out", serial];
        let (run, peak_kib) = super::measure(&workshop, &args);
        run.assert(&vec!["pass"; count], &[]);
        let kept = |scenario: &serde_json::Value| scenario["trace"].to_string().len() as u64;
        (
            peak_kib,
            run.scenarios().iter().map(kept).sum::<u64>() >> 10,
        )
    };
    // The evidence must outweigh the few megabytes by which the allocator's peak varies under load.
    let ((few, _), (many, evidence_kib)) = (peak(2), peak(60));
    // Held in memory and rendered whole, it would take more than four times its size.
    assert!(
        many < few + 2 * evidence_kib,
        "{few} KiB, then {many} KiB for {evidence_kib} KiB of evidence"
    );
}

fn is_watched_to_its_end(files: u32) {
    let many = format!(
        r#"perl -e 'for (1..{files}) {{ open F, ">f$_"; print F $_; close F; unlink "f$_" if $_ % 2 }}'"#
    );
    let workshop = calling(&format!("{CALL}; cd; {many}; {SHOW_STORE} > last; rm last"));
    survive(&workshop, &["healthy.toml", "--timeout=120"]).assert(&["fail"], &["leak/file"]);
}

/// That is enough removals for the watch to sweep its table of files.
#[test]
fn a_client_that_opens_ten_thousand_files_is_watched_to_its_end() {
    is_watched_to_its_end(10_000);
}

/// Each call waits for the watch's turn on a core, so beside other tests this takes ten minutes.
#[test]
#[ignore = "`.ci/long watch` runs it"]
fn a_client_that_opens_a_hundred_thousand_files_is_watched_to_its_end() {
    is_watched_to_its_end(100_000);
}

#[test]
fn processes_that_die_in_watched_calls_do_not_stop_the_watch() {
    let busy = r#"perl -e 'for (1..300) { $p = fork or do { open F, ">f" while 1 }; select undef, undef, undef, 0.002; kill 9, $p; wait }'"#;
    let workshop = calling(&format!("{CALL}; cd; {busy}; {SHOW_STORE} > last; rm last"));
    survive(&workshop, &["healthy.toml"]).assert(&["fail"], &["leak/file"]);
}
