//! A user's secret is in no artefact, however it is given and wherever the client puts it.
//!
//! The scanner is what is under test, so the search for the secret here is a plain one.

use std::collections::BTreeMap;
use std::fs;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rand::distr::{Alphanumeric, SampleString};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regex::Regex;
use serde_json::{Value, json};

use crate::common::Workshop;

const SEED: u64 = 1;
const PLACES: [&str; 15] = [
    "argument",
    "body",
    "browser",
    "error",
    "filename",
    "header",
    "log",
    "name",
    "page",
    "path",
    "query",
    "registration",
    "stderr",
    "stdout",
    "version",
];

/// How the secret reaches the client, or the stage.
#[derive(Debug, Clone, Copy)]
enum Source {
    PassedOn,
    Option,
    ProfileEnv,
    ProfileDebug,
    UrlInOption,
    UrlInFile,
    InheritedIndex,
    CommandLine,
    /// The client has it from somewhere that Authstage cannot see, and sends it in this header.
    Header(&'static str, &'static str),
}

const SOURCES: [Source; 11] = [
    Source::PassedOn,
    Source::Option,
    Source::ProfileEnv,
    Source::ProfileDebug,
    Source::UrlInOption,
    Source::UrlInFile,
    Source::InheritedIndex,
    Source::CommandLine,
    Source::Header("X-Api-Key", ""),
    Source::Header("Cookie", "theme=dark; sid="),
    Source::Header("Proxy-Authorization", "Bearer "),
];

/// A random key, a short password, one made of words, or one with marks in it.
fn secret(kind: usize, random: &mut ChaCha8Rng) -> String {
    let words = ["walrus", "lantern", "pickle", "meadow", "quartz", "violin"];
    let length = random.random_range(24..60);
    match kind % 4 {
        0 => format!("sk-{}", Alphanumeric.sample_string(random, length)),
        1 => format!("z{}7", Alphanumeric.sample_string(random, 5)),
        2 => Vec::from_iter(words.choose_multiple(random, 3).copied()).join("-"),
        _ => format!("Pw!{}*9x", Alphanumeric.sample_string(random, 6)),
    }
}

fn spellings(secret: &str) -> [String; 8] {
    let each = |spell: fn(u8) -> String| String::from_iter(secret.bytes().map(spell));
    [
        secret.to_owned(),
        secret.to_lowercase(),
        each(|byte| format!("%{byte:02X}")),
        each(|byte| format!("\\x{byte:02x}")),
        each(|byte| format!("{byte:02x}")),
        each(|byte| format!("{byte},")),
        STANDARD.encode(secret),
        URL_SAFE_NO_PAD.encode(format!(":{secret}")),
    ]
}

/// Runs the careless client with every report, and returns the text of each.
fn artefacts(
    source: Source,
    secret: &str,
    mut places: Value,
    pty: bool,
) -> BTreeMap<String, String> {
    let workshop = Workshop::new();
    let url = format!("https://me:{secret}@index.test/simple");
    let (mut head, mut flag, mut setting, mut exported) =
        (String::new(), String::new(), None, None);
    match source {
        Source::PassedOn => (setting, exported) = (Some("ACME".into()), Some(("ACME", secret))),
        Source::Option => setting = Some(format!("ACME_API_KEY={secret}")),
        Source::ProfileEnv => head = format!("[env]\nDB_PASSWORD = '{secret}'"),
        Source::ProfileDebug => head = format!("[debug]\nTRACE_TOKEN = '{secret}'"),
        Source::UrlInOption => setting = Some(format!("UPSTREAM={url}")),
        Source::UrlInFile => head = format!("[files]\n'.acme' = 'index = {url}'"),
        Source::InheritedIndex => exported = Some(("PIP_INDEX_URL", url.as_str())),
        Source::CommandLine => flag = format!("--api-key {secret}"),
        Source::Header(name, start) => {
            places["credential"] = json!({ name: format!("{start}{secret}") })
        }
    }
    let run = "python3 {{dir}}/careless.py {{url}} {{issuer}}";
    workshop
        .write("careless.py", include_str!("../../clients/careless.py"))
        .write("places.json", places.to_string())
        .write(
            "scenario.toml",
            format!("{head}\n[commands]\nlogin = {{ run = '{run} {flag}', pty = {pty} }}"),
        )
        .write("login.toml", "summary = 's'\n[[step]]\ndo = 'login'");
    // No baseline is written for a client that cannot log in, so this one is careless in its logout.
    let login = "login = '{{scenario}} reference once {{url}}'";
    workshop
        .write(
            "working.toml",
            format!(
                "{head}\n[commands]\n{login}\nlogout = {{ run = '{run} {flag}', pty = {pty} }}"
            ),
        )
        .write(
            "logout.toml",
            "summary = 's'\n[[step]]\ndo = 'login'\n[[step]]\ndo = 'logout'",
        );

    let mut artefacts = BTreeMap::new();
    let lines = [
        "run login.toml -v --out kept/out",
        "run logout.toml --client working.toml --baseline kept/baseline.toml --update-baseline --format jsonl",
        "doctor",
    ];
    // `doctor` takes longer than both runs, so it gets one source that is known early and one that is not.
    let has_doctor = matches!(source, Source::CommandLine | Source::Header("Cookie", _));
    for line in lines
        .into_iter()
        .filter(|line| *line != "doctor" || has_doctor)
    {
        let mut command = workshop.command(&Vec::from_iter(line.split(' ')));
        command
            .args(setting.iter().flat_map(|setting| ["--env", setting]))
            .envs(exported)
            .env("GITHUB_ACTIONS", "true")
            .env("GITHUB_STEP_SUMMARY", workshop.path("kept/summary.md"));
        let output = command.output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 1)),
            "{line}: {printed}"
        );
        artefacts.insert(line.to_owned(), printed);
    }
    for entry in walkdir::WalkDir::new(workshop.path("kept")) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let name = path.file_name().unwrap().display().to_string();
            artefacts.insert(name, fs::read_to_string(path).unwrap());
        }
    }
    artefacts
}

fn letters_and_digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).collect()
}

fn check(source: Source, case: usize) {
    let mut random = ChaCha8Rng::seed_from_u64(SEED + case as u64);
    let secret = secret(case, &mut random);
    let spellings = spellings(&secret);
    let places = PLACES.map(|place| {
        let fit = spellings.iter().filter(|spelling| {
            place != "filename" || (spelling.len() < 200 && !spelling.contains('/'))
        });
        let spelling = *Vec::from_iter(fit).choose(&mut random).unwrap();
        (place, format!("in.{place}~{spelling}~"))
    });
    let artefacts = artefacts(
        source,
        &secret,
        json!(BTreeMap::from(places)),
        case % 3 == 2,
    );

    for (name, text) in &artefacts {
        let bare = letters_and_digits(text);
        for spelling in &spellings {
            let is_there = bare.contains(&letters_and_digits(spelling));
            assert!(!is_there, "{source:?}: {name} holds {spelling}:\n{text}");
        }
    }
    // Each place must have been shown, with no more left of the secret than the edges of base64.
    let (result, rest) = (
        &artefacts["result.json"],
        Regex::new("‹[^›]+›|%(25)?..").unwrap(),
    );
    for place in PLACES {
        let shown = Regex::new(&format!(r"in\.{place}~([^~\n]*)~")).unwrap();
        assert!(shown.is_match(result), "{source:?}: no {place} in {result}");
        for found in shown.captures_iter(result) {
            let left = letters_and_digits(&rest.replace_all(&found[1], ""));
            assert!(left.len() <= 3, "{source:?}, {secret}: {}", &found[0]);
        }
    }
    assert!(artefacts["baseline.toml"].contains("leak/"), "{source:?}");
    assert!(artefacts.contains_key("summary.md"), "{source:?}");
}

#[test]
fn no_source_place_or_encoding_gets_a_secret_into_an_artefact() {
    std::thread::scope(|scope| {
        for half in 0..2 {
            let cases = SOURCES.into_iter().enumerate().skip(half).step_by(2);
            scope.spawn(|| cases.for_each(|(case, source)| check(source, case)));
        }
    });
}
