//! The leak rules, which are judged in every scenario.

mod files;
mod search;

pub use search::find;
