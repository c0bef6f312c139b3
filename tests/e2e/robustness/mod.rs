//! Clients that misbehave, and machines that are not tidy.

#![cfg(target_os = "linux")]

mod clients;
mod machines;
mod output;
mod printing;
mod shortages;

use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::common::{Run, Workshop};

const CALL: &str = "reference mcp call stage echo \"$1\"";
const SHOW_STORE: &str = "cat ~/.refhost/oauth/*.json";
const MEMORY_LIMIT_KIB: u64 = 200 << 10;

/// The reference host, with this script as its `call`.
fn calling(script: &str) -> Workshop {
    let workshop = Workshop::new();
    workshop
        .host_profile(
            "credentials = ['.refhost/oauth/**']",
            &["call = 'sh {{dir}}/call.sh {{args}} {{dir}}'"],
        )
        .script("call.sh", script);
    workshop
}

fn start(workshop: &Workshop, args: &[&str]) -> Child {
    workshop
        .command(&[&["run", "--format", "json"], args].concat())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap()
}

/// Runs to the end, and checks the runner's peak memory.
fn survive(workshop: &Workshop, args: &[&str]) -> Run {
    let (run, peak) = measure(workshop, args);
    assert!(peak < MEMORY_LIMIT_KIB, "the runner used {peak} KiB");
    run
}

/// The run and its peak memory in KiB. It must leave nothing behind.
fn measure(workshop: &Workshop, args: &[&str]) -> (Run, u64) {
    let runner = start(workshop, args);
    let status = format!("/proc/{}/status", runner.id());
    let waiter = std::thread::spawn(|| runner.wait_with_output().unwrap());
    let mut peak = 0;
    while !waiter.is_finished() {
        let status = fs::read_to_string(&status).unwrap_or_default();
        let high_water = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .trim()
                .trim_end_matches(" kB")
                .parse()
                .ok()
        });
        peak = peak.max(high_water.unwrap_or(0));
        std::thread::sleep(Duration::from_millis(10));
    }
    workshop.assert_nothing_left();
    (Run::of(&waiter.join().unwrap()), peak)
}
