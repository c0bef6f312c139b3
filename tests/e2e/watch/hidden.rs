//! Clients that turn dumps off, which keeps an ordinary user from inspecting them.

use std::fs;
use std::process::Command;

use super::{assert_mentions, before_call};
use crate::common::{Run, SCENARIO, Workshop};

/// The reference host, which before each call runs `perl` in a process that has turned dumps off.
/// After `forked`, the rest is run by a child, whose memory the watch never had a chance to open.
fn hiding(perl: &str) -> Workshop {
    let prctl = if cfg!(target_arch = "x86_64") {
        157
    } else {
        167
    };
    let head = format!(
        "use IO::Socket::INET; syscall({prctl}, 4, 0) == 0 or die; syscall({prctl}, 3) == 0 or die;
         sub forked {{ if (fork) {{ wait; exit($? != 0) }} }}"
    );
    let workshop = before_call("TOKEN=$token perl hidden.pl");
    workshop.write("hidden.pl", format!("{head}\n{perl}"));
    workshop
}

const USES_LOOPBACK: &str = "
    $server = IO::Socket::INET->new(Listen => 1, LocalAddr => '127.0.0.1') or die $!;
    IO::Socket::INET->new('127.0.0.1:' . $server->sockport) or die $!;";

#[test]
fn it_keeps_loopback_and_passes_the_strict_gate() {
    for flag in [
        "--watch=auto",
        "--offline",
        "--url=https://mcp.example.test/mcp",
    ] {
        let args = ["healthy.toml", "--strict", flag];
        let run = hiding(USES_LOOPBACK).run_unprivileged(&args);
        assert_eq!(run.assert(&["pass"], &[]).code, 0);
        assert!(!run.json.to_string().contains("inspect it"));

        let run = hiding(&format!("forked; {USES_LOOPBACK}")).run_unprivileged(&args);
        assert_eq!(run.assert(&["pass"], &[]).code, 0);
        assert_mentions(&run, "notes", "no ordinary user inspect it");
    }
}

#[test]
fn whoever_demands_the_watch_is_warned_of_what_it_could_not_see() {
    hiding(&format!("forked; {USES_LOOPBACK}"))
        .run_unprivileged(&["healthy.toml", "--watch=on"])
        .assert(&["warn"], &["leak/not-scanned"]);
}

#[test]
fn its_leak_is_still_found() {
    let leak = r#"$f = "$ENV{TMPDIR}/a"; open F, '>', $f; print F $ENV{TOKEN}; close F; unlink $f"#;
    hiding(leak)
        .run_unprivileged(&["healthy.toml"])
        .assert(&["fail"], &["leak/file"]);
}

/// The run, and how many packets left by the one device of a network namespace of its own. That
/// device leads only to its twin in the same namespace.
fn beside_a_dead_end(perl: &str, flag: &str) -> (Run, u64) {
    let workshop = hiding(perl);
    workshop.script(
        "isolated.sh",
        &format!(
            "set -e; ip link set lo up; ip link add name out type veth peer name twin
             for device in out twin; do ip link set $device addrgenmode none || :; ip link set $device up; done
             ip address add 192.0.2.2/24 dev out
             ip neighbour add 192.0.2.1 lladdr 02:00:00:00:00:01 dev out
             setpriv --bounding-set=-sys_ptrace '{SCENARIO}' run healthy.toml --format=json {flag} || :
             awk '$1 == \"out:\" {{ print $11 }}' /proc/net/dev > packets"
        ),
    );
    let output = Command::new("unshare")
        .args(["-rn", "sh", "isolated.sh"])
        .current_dir(workshop.path(""))
        .env_remove("GITHUB_ACTIONS")
        .output();
    let run = Run::of(&output.unwrap());
    let packets = fs::read_to_string(workshop.path("packets")).unwrap();
    (run, packets.trim().parse().unwrap())
}

#[test]
fn nothing_of_it_leaves_the_machine_under_offline() {
    let sends = "
        IO::Socket::INET->new(PeerAddr => '192.0.2.1:8000', Blocking => 0);
        $socket = IO::Socket::INET->new(Proto => 'udp') or die $!;
        send $socket, 'hello', 0, pack_sockaddr_in(8000, inet_aton('192.0.2.1'));";
    for start in ["", "forked;"] {
        let perl = format!("{start} {sends} {USES_LOOPBACK}");
        for (flag, may_leave) in [("", true), ("--offline", false)] {
            let (run, packets) = beside_a_dead_end(&perl, flag);
            run.assert(&["pass"], &[]);
            assert_eq!(packets > 0, may_leave, "{start} {flag}");
            let told = if start.is_empty() {
                "192.0.2.1:8000"
            } else {
                "no ordinary user inspect it"
            };
            assert_mentions(&run, "notes", told);
        }
    }
}
