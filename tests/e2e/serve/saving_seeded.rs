//! Whatever is done on the live page, and to whichever client, the reference client passes the saved file.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regex::Regex;
use serde_json::Value;

use super::saving::VERBS;
use super::{JOIN, User};

/// `SAVING_SEEDS=100..200` tries others.
const SEEDS: &str = "0..14";
const AT_ONCE: usize = 14;
const CLIENTS: [&str; 5] = [
    "",
    "keeps-dead-token",
    "keeps-old-refresh-token",
    "outage-ends-login",
    "resends-too-often",
];
const API: &str = r#"
    api() { curl -fsS -o /dev/null -X "$1" -H "Authorization: Bearer $AUTHSTAGE_CONTROL_KEY" "$AUTHSTAGE_CONTROL_URL$2" -d "${3:-}"; }"#;

/// What the page offers, as lines of shell. It is read from the page, so that nothing new is missed.
struct Offers {
    controls: Vec<String>,
    presets: Vec<String>,
}

impl Offers {
    fn read() -> Self {
        let user = User::new();
        let stage = user.serve(&["--http"]);
        let page = user.sh(0, &format!("curl -fsS {}", stage.get("control_url")));
        let all = |pattern: &str, line: &str| -> Vec<String> {
            let pattern = Regex::new(pattern).unwrap();
            let found = pattern.find_iter(&page);
            found
                .map(|it| pattern.replace(it.as_str(), line).replace("&quot;", "\""))
                .collect()
        };
        let mut controls = all(r#"data-method="(\w+)" data-path="([^"]+)""#, "api $1 $2");
        controls.extend(["ctl clock 3600", "api POST /mint"].map(String::from));
        let presets = all(r#"<option value="([^"]+)""#, "api POST /faults '$1'");
        assert!(controls.len() >= 10 && presets.len() >= 7, "{page}");
        Self { controls, presets }
    }

    /// Consecutive seeds take each preset and each control in turn, and chance does the rest.
    fn session(&self, seed: usize) -> String {
        let mut rng = ChaCha8Rng::seed_from_u64(seed as u64);
        let in_turn = |all: &[String]| all[seed % all.len()].clone();
        // A delay takes real time, so a session has at most one.
        let quick: Vec<_> = self
            .presets
            .iter()
            .filter(|it| !it.contains("hold"))
            .collect();
        let client = CLIENTS.choose(&mut rng).unwrap();
        let mut lines = vec![
            format!("export AUTHSTAGE_REFERENCE_FAULT={client}"),
            "login".into(),
        ];
        let turn_of_preset = rng.random_range(0..2);
        for round in 0..3 {
            if round == turn_of_preset {
                lines.extend([in_turn(&self.presets), "api POST /expire".into()]);
            } else if round == 2 {
                lines.push(in_turn(&self.controls));
            }
            for _ in 0..rng.random_range(0..3) {
                lines.push(match rng.random_range(0..4) {
                    0 => self.controls.choose(&mut rng).unwrap().clone(),
                    1 => quick.choose(&mut rng).unwrap().to_string(),
                    2 => "api POST /expire".into(),
                    _ => "login || true".into(),
                });
            }
            lines.extend(vec!["call || true".into(); rng.random_range(1..3)]);
        }
        lines.extend(["login || true", "call || true"].map(String::from));
        lines.join("\n")
    }
}

fn save_and_replay(seed: usize, session: &str) {
    let user = User::new();
    let _stage = user.serve(&[]);
    user.sh(
        0,
        &format!("{JOIN}{VERBS}{API}\n{session}\nctl save saved.toml"),
    );
    let saved = user.sh(0, "cat saved.toml");
    let output = user.sh(
        0,
        "scenario run saved.toml --client reference --format json 2>/dev/null || true",
    );
    let run: Value = serde_json::from_str(&output).unwrap();
    let result = &run["scenarios"][0];
    let (findings, reason) = (&result["findings"], &result["reason"]);
    assert_eq!(
        result["verdict"], "pass",
        "seed {seed}:\n{session}\n\n{saved}\n{findings:#} {reason}"
    );
}

#[test]
fn the_reference_client_passes_whatever_is_saved() {
    let offers = Offers::read();
    let seeds = std::env::var("SAVING_SEEDS").unwrap_or(SEEDS.into());
    let (from, to) = seeds.split_once("..").expect("SAVING_SEEDS is FROM..TO");
    let seeds: Vec<usize> = (from.parse().unwrap()..to.parse().unwrap()).collect();
    assert!(
        seeds.len() >= offers.controls.len().max(offers.presets.len()),
        "too few seeds to try everything"
    );
    for batch in seeds.chunks(AT_ONCE) {
        std::thread::scope(|scope| {
            for &seed in batch {
                let session = offers.session(seed);
                scope.spawn(move || save_and_replay(seed, &session));
            }
        });
    }
}
