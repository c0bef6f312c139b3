//! The leak rules, which are judged in every scenario.

mod browser;
mod files;
mod requests;
mod search;

pub use search::find;
