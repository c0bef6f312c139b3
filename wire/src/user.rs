//! How a browser tells the authorization server who its user is.

use crate::Request;

const COOKIE: &str = "authstage_user=";
const MAX_NAME: usize = 32;

/// The `Cookie` header of a browser in which this user is signed in.
pub fn cookie(name: &str) -> String {
    format!("{COOKIE}{name}")
}

/// Who is signed in, in the browser that sent a request.
pub fn of(request: &Request) -> Option<&str> {
    let mut cookies = request.header("cookie")?.split(';');
    let name = cookies.find_map(|it| it.trim().strip_prefix(COOKIE));
    name.filter(|name| is_name(name))
}

/// A name needs no escaping, wherever it is put.
pub fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= MAX_NAME
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(is_plain)
}
