//! Tells what may be a secret from its name, its look or its place, where no ledger knows it.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

/// A word of a name that ends in one of these, as `PGPASSWORD` and `apikey` do, marks a secret.
const SECRET_ENDINGS: &str =
    "token secret key password passwd passphrase credential credentials cookie";
/// These mark a secret only as whole words, or `bypass` and `oauth` would.
const SECRET_WORDS: &str = "auth authorization authentication bearer cred creds dsn jwt otp pass pat pin pw \
    secrets sig signature";
/// A name that ends in one of these says something about a secret, as `TOKEN_URL` does.
const DESCRIBING_WORDS: &str = "alg algorithm dir enabled endpoint file format hint host id index method mode \
    name path port provider scope scopes server sock store timeout ttl type uri url user username version";
/// Switches, log levels, and what stands in where a program demands a key that it never uses.
const STOCK_VALUES: &str = "true false yes no on off none null undefined unused dummy test auto always never \
    trace debug verbose info warn warning error production development basic bearer oauth";
const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "dpop "];
/// A port has no more, and a one-time code has.
const MAX_SMALL_DIGITS: usize = 5;
const SHORTEST_RANDOM: usize = 16;
/// A shorter name before a URL's host is a user's, such as `git`.
const SHORTEST_LONE_TOKEN: usize = 8;

/// Whether a variable, a header, an option or a parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let words = words_of(name);
    let marks_secret = |word: &String| {
        is_among(SECRET_WORDS, word)
            || (SECRET_ENDINGS.split(' ')).any(|ending| word.ends_with(ending))
            // Alone, `PWD` is the current folder.
            || (word == "pwd" && words.len() > 1)
    };
    match &words[..] {
        [first, ..] if is_among("no skip disable", first) => false,
        [.., last] if is_among(DESCRIBING_WORDS, last) => false,
        _ => words.iter().any(marks_secret),
    }
}

/// Whether a value is empty, a small number, a switch or the like, which no secret is.
pub fn is_stock_value(value: &str) -> bool {
    is_small_number(value.as_bytes()) || is_among(STOCK_VALUES, value)
}

/// The parts of a command line, a config file or a URL that may be secret: the credentials in
/// URLs, the values of secret names, and what looks random.
pub fn secrets_in(text: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    for part in url_credentials(text)
        .chain(named_values(text))
        .chain(random_parts(text))
    {
        // A client is likely to print or send the value of a URL decoded.
        for spelling in [part.into(), percent_decode_str(part).decode_utf8_lossy()] {
            if !is_stock_value(&spelling) && !secrets.iter().any(|known| *known == spelling) {
                secrets.push(spelling.into_owned());
            }
        }
    }
    secrets
}

/// A header's value without the scheme, such as `Bearer`, that it may start with.
pub fn without_scheme(value: &str) -> &str {
    let rest = SCHEMES.iter().find_map(|scheme| {
        let (start, rest) = value.split_at_checked(scheme.len())?;
        start.eq_ignore_ascii_case(scheme).then_some(rest)
    });
    rest.unwrap_or(value).trim()
}

/// Where each well-formed URL in some text has its password.
pub(crate) fn url_passwords(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    memchr::memmem::find_iter(text, b"://").filter_map(|scheme_end| {
        let start = scheme_end + "://".len();
        let ends_authority = |byte: &u8| *byte <= b' ' || b"/?#\"<>\\`".contains(byte);
        let authority = text[start..].split(ends_authority).next()?;
        let user_info = &authority[..memchr::memrchr(b'@', authority)?];
        let from = memchr::memchr(b':', user_info)? + 1;
        let password = &user_info[from..];
        let is_stand_in = ["‹", "{{", "${"]
            .iter()
            .any(|mark| password.starts_with(mark.as_bytes()));
        // In `http://127.0.0.1:80@other.test/`, the number is what a reader has to see.
        (!is_stand_in && !is_small_number(password)).then(|| start + from..start + user_info.len())
    })
}

/// Also takes a password whose `/` or `#` was not escaped, and a token that stands for a user.
fn url_credentials(text: &str) -> impl Iterator<Item = &str> {
    static USER_INFO: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"://([^ \t\n"/:@]*)(?::([^ \t\n"/]*|[^ \t\n"@]*))?@"#)
            .expect("a valid pattern")
    });
    USER_INFO.captures_iter(text).filter_map(|found| {
        let (user, password) = (
            found.get(1)?.as_str(),
            found.get(2).map_or("", |part| part.as_str()),
        );
        match password.split_once('/') {
            // This is a port and a path, as in `http://localhost:4873/@scope/name`.
            Some((port, _)) if !port.is_empty() && is_small_number(port.as_bytes()) => None,
            _ if password.is_empty() => (user.len() >= SHORTEST_LONE_TOKEN).then_some(user),
            _ => Some(password),
        }
    })
}

/// The values in `API_KEY=a`, `"token": "b"`, `X-Api-Key: c`, `--password d` and `Bearer e`.
fn named_values(text: &str) -> impl Iterator<Item = &str> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[A-Za-z0-9_.-]+").expect("a valid pattern"));
    let names = NAME
        .find_iter(text)
        .filter(|name| is_secret_name(name.as_str()));
    names.filter_map(|name| {
        let is_host = text[..name.start()].ends_with("://") || text[..name.start()].ends_with('@');
        let after = text[name.end()..].trim_start_matches(['"', '\'']);
        let takes_next_word =
            name.as_str().starts_with("--") || name.as_str().eq_ignore_ascii_case("bearer");
        let value = match after.trim_start_matches(' ').strip_prefix(['=', ':']) {
            Some(_) if is_host => return None,
            Some(rest) => value_at(rest.trim_start_matches(' '), "&,;{}[]"),
            None if takes_next_word => value_at(after.strip_prefix([' ', ','])?.trim_start(), ""),
            None => return None,
        };
        (!value.starts_with("--") && !value.contains("://")).then_some(value)
    })
}

/// The value that `text` starts with. Without quotes, it ends at a space or at one of `marks`.
fn value_at<'a>(text: &'a str, marks: &str) -> &'a str {
    let value = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => without_scheme(&text[1..]).split(quote).next(),
        _ => without_scheme(text)
            .split(|next: char| {
                next.is_whitespace() || "\"'".contains(next) || marks.contains(next)
            })
            .next(),
    };
    value.unwrap_or_default()
}

/// Leaves out the names of files, and the hashes that pin a commit or an image.
fn random_parts(text: &str) -> impl Iterator<Item = &str> {
    let is_path = |word: &str| {
        ["/", ".", "~", "{{dir}}", "{{home}}"]
            .iter()
            .any(|start| word.starts_with(start))
    };
    let words = text.split(|next: char| next.is_whitespace() || "\"'=,;".contains(next));
    let words = words.filter(move |word| !is_path(word));
    words.flat_map(|word| {
        let is_hash = |pin: &str| {
            pin.trim_start_matches("sha256:")
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit())
        };
        let unpinned = match word.rsplit_once(['@', '#']) {
            Some((name, pin)) if is_hash(pin) => name,
            _ => word,
        };
        let parts =
            unpinned.split(|next: char| !next.is_ascii_alphanumeric() && !"_-+".contains(next));
        parts.filter(|part| is_random(part))
    })
}

/// Words and version numbers seldom switch between letters and digits, or to a capital.
fn is_random(part: &str) -> bool {
    let is_mixed_run = |run: &str| {
        run.len() >= SHORTEST_RANDOM
            && run.contains(|next: char| next.is_ascii_digit())
            && run.contains(char::is_alphabetic)
    };
    let switches = part.as_bytes().windows(2).filter(|pair| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()))
    });
    part.split(['_', '-', '+']).any(is_mixed_run)
        || (part.len() >= SHORTEST_RANDOM && switches.count() * 5 >= part.len())
}

fn is_small_number(text: &[u8]) -> bool {
    text.len() <= MAX_SMALL_DIGITS
        && text
            .iter()
            .all(|byte| byte.is_ascii_digit() || *byte == b'.')
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The words of `npm_config__authToken` are `npm`, `config`, `auth` and `token`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for next in name.chars() {
        if next.is_ascii_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = next.is_ascii_lowercase();
        spaced.push(if next.is_ascii_alphabetic() {
            next.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(String::from).collect()
}
