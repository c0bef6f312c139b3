//! Draws the gate's sample of a matrix that is too large to run on every change.
//!
//! The draw follows the commit id, so that one commit always gets the same cases, and many commits
//! cover the matrix. `SAMPLE_SEED=TEXT` stands in for the id.

use std::process::Command;
use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

static SEED: LazyLock<String> =
    LazyLock::new(|| std::env::var("SAMPLE_SEED").unwrap_or_else(|_| commit_id()));

fn commit_id() -> String {
    let output = Command::new("git")
        .args(["rev-parse", "--short=12", "HEAD"])
        .output()
        .expect("git gives the seed of a sample, unless SAMPLE_SEED is set");
    assert!(
        output.status.success(),
        "set SAMPLE_SEED, since git gives no commit id: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// The generator for the sample with this name. A failing test shows the seed in its output.
pub fn generator(name: &str) -> ChaCha8Rng {
    eprintln!("SAMPLE_SEED={} draws this sample of {name}", *SEED);
    let hash = digest(&SHA256, format!("{} {name}", *SEED).as_bytes());
    ChaCha8Rng::from_seed(hash.as_ref().try_into().unwrap())
}

/// All the cases, in the order in which this commit tries them.
pub fn shuffled<T>(name: &str, cases: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut cases = Vec::from_iter(cases);
    cases.shuffle(&mut generator(name));
    cases
}

/// What one case of a matrix showed.
#[derive(Debug, PartialEq)]
pub enum Trial {
    /// The claim was put to the test, and held.
    Held,
    /// The case says nothing about the claim, as when its scenario is skipped.
    Untested,
    Broken(String),
}

/// Tries cases in turn until the claim has held in `wanted` of them, and returns the complaints.
/// An untested case does not count, so no sample consists of skips.
pub fn until_held(wanted: usize, trials: impl IntoIterator<Item = Trial>) -> Vec<String> {
    let mut held = 0;
    for trial in trials {
        match trial {
            Trial::Held if held + 1 == wanted => return Vec::new(),
            Trial::Held => held += 1,
            Trial::Untested => {}
            Trial::Broken(complaint) => return vec![complaint],
        }
    }
    vec![format!(
        "the claim was tested in {held} cases, not {wanted}"
    )]
}

/// The complaints about a whole matrix, with one more if most of its cases tested nothing.
pub fn complaints(matrix: &str, trials: Vec<Trial>) -> Vec<String> {
    let total = trials.len();
    let (mut untested, mut complaints) = (0, Vec::new());
    for trial in trials {
        match trial {
            Trial::Held => {}
            Trial::Untested => untested += 1,
            Trial::Broken(complaint) => complaints.push(complaint),
        }
    }
    let tally = format!("{matrix}: {untested} of {total} cases tested nothing");
    eprintln!("{tally}");
    if total == 0 || 3 * untested > 2 * total {
        complaints.push(tally);
    }
    complaints
}

#[test]
fn an_untested_case_counts_for_nothing() {
    use Trial::{Broken, Held, Untested};
    let broken = || Broken("missed".into());
    assert_eq!(until_held(2, [Held, Untested, Held, broken()]), [""; 0]);
    assert_eq!(until_held(2, [Held, Untested, broken(), Held]), ["missed"]);
    assert_eq!(until_held(2, [Held, Untested, Untested]).len(), 1);
    assert_eq!(complaints("m", vec![Held, Untested, broken()]), ["missed"]);
    assert_eq!(complaints("m", vec![Untested]).len(), 1);
}
