//! Measures the scan with 100 secrets: `cargo run --release -p authstage-leak-scan --example throughput [MEGABYTES]`.

use std::io::{self, Read};
use std::time::Instant;

use authstage_leak_scan::{Needle, Scanner};
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const ROUNDS: usize = 5;

/// Repeats a block for ever.
struct Endless<'a> {
    block: &'a [u8],
    rest: &'a [u8],
}

impl Read for Endless<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.rest.is_empty() {
            self.rest = self.block;
        }
        self.rest.read(buffer)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let megabytes: u64 = std::env::args().nth(1).map_or(Ok(64), |arg| arg.parse())?;
    let mut rng = StdRng::seed_from_u64(7);
    let secrets: Vec<String> = (0..100)
        .map(|_| Alphanumeric.sample_string(&mut rng, 43))
        .collect();

    let started = Instant::now();
    let scanner = Scanner::new(
        secrets
            .iter()
            .map(|secret| Needle::new("token", secret))
            .collect(),
    );
    println!("{:<16} {:>6} µs", "build", started.elapsed().as_micros());

    let log = "2026-01-01T00:00:00Z \x1b[32mINFO\x1b[0m GET /mcp?cursor=a%2Fb {\"id\":1,\"text\":\"one\\ntwo\"}\n";
    let repeated = |text: &str| text.repeat((1 << 20) / text.len()).into_bytes();
    let inputs = [
        ("coloured log", repeated(log)),
        (
            "one endless line",
            Alphanumeric.sample_string(&mut rng, 1 << 20).into_bytes(),
        ),
        ("random bytes", (0..1 << 20).map(|_| rng.random()).collect()),
        ("newlines", repeated("\n")),
        ("zeros", repeated("\0")),
        ("colour codes", repeated("\x1b[0m")),
        ("bare escapes", repeated("\x1b")),
        ("backslashes", repeated("\\")),
        ("percent escapes", repeated("%41")),
        ("broken escapes", repeated("%4\\u")),
        (
            "UTF-16",
            log.bytes()
                .flat_map(|byte| [byte, 0])
                .cycle()
                .take(1 << 20)
                .collect(),
        ),
        ("one secret", repeated(&secrets[0])),
    ];
    // The inputs take turns, so that a noisy moment spoils no median.
    let mut speeds = vec![Vec::new(); inputs.len()];
    for _ in 0..ROUNDS {
        for ((_, block), speeds) in inputs.iter().zip(&mut speeds) {
            let started = Instant::now();
            scanner.scan(Endless { block, rest: &[] }.take(megabytes * 1_000_000))?;
            speeds.push(megabytes as f64 / started.elapsed().as_secs_f64());
        }
    }
    for ((name, _), mut speeds) in inputs.iter().zip(speeds) {
        speeds.sort_by(f64::total_cmp);
        println!("{name:<16} {:>6.0} MB/s", speeds[ROUNDS / 2]);
    }
    Ok(())
}
