//! The suites that are made from the tables in scenarios/protocol.
//!
//! A generated scenario is a template with some [cases](super::cases) laid over it, so it uses
//! nothing that a user's file cannot.

mod case;
mod combinations;
mod errors;
mod providers;
mod variations;

pub use combinations::covered_settings;
pub use errors::covered_errors;
pub use variations::covered_fields;

use super::entry::Entry;

/// None for a suite that has only files.
pub(super) fn entries_of(suite: &str) -> Vec<Entry> {
    let cases = match suite {
        "combinations" => combinations::cases(),
        "errors" => errors::cases(),
        "providers" => providers::cases(),
        "variations" => variations::cases(),
        _ => Vec::new(),
    };
    cases
        .into_iter()
        .map(|case| case.into_entry(suite))
        .collect()
}
