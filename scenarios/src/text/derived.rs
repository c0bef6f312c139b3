//! Leads from a key of a text that was put together back to where the user wrote it.

use std::sync::Arc;

/// A value that stands at one path in the derived text, and at another in the file.
#[derive(Debug, Clone)]
pub(crate) struct Move {
    pub to: Vec<String>,
    pub from: Vec<String>,
}

#[derive(Debug, Clone)]
pub(super) struct Written {
    pub text: Arc<str>,
    /// In the order in which they were made. Any other value is at the same path in both texts.
    pub moves: Vec<Move>,
}

impl Written {
    pub fn place_of(&self, path: Vec<String>) -> Vec<String> {
        let mut moves = self.moves.iter();
        match moves.rfind(|it| path.starts_with(&it.to)) {
            Some(Move { to, from }) => [from, &path[to.len()..]].concat(),
            None => path,
        }
    }
}
