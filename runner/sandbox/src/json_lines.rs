//! Reads messages from a command's output while it runs.

use std::sync::Arc;

use crate::spool::{CHUNK, MAX_LINE, Spool};

/// Follows a spool for lines that may be JSON objects, at its own pace.
pub struct JsonLines {
    spool: Arc<Spool>,
    offset: u64,
    pending: Vec<u8>,
    /// How much of `pending` is known to hold no line break.
    searched: usize,
}

impl JsonLines {
    pub fn new(spool: Arc<Spool>) -> Self {
        Self {
            spool,
            offset: 0,
            pending: Vec::new(),
            searched: 0,
        }
    }

    /// The next line that has a `{`, from that brace on. None at the end of the stream.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            // Skipping to a brace gets through a flood of other text quickly.
            let noise = memchr::memchr(b'{', &self.pending).unwrap_or(self.pending.len());
            if noise > 0 || self.pending.len() > MAX_LINE {
                self.pending
                    .drain(..if noise > 0 { noise } else { self.pending.len() });
                self.searched = 0;
            }
            tokio::task::coop::consume_budget().await;
            if let Some(end) = memchr::memchr(b'\n', &self.pending[self.searched..]) {
                let rest = self.pending.split_off(self.searched + end + 1);
                self.searched = 0;
                return Some(
                    String::from_utf8_lossy(&std::mem::replace(&mut self.pending, rest))
                        .into_owned(),
                );
            }
            self.searched = self.pending.len();
            if !self.spool.grown_past(self.offset).await {
                return None;
            }
            let chunk = self.spool.read(self.offset, CHUNK);
            if chunk.is_empty() {
                return None;
            }
            self.offset += chunk.len() as u64;
            self.pending.extend_from_slice(&chunk);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use tempfile::TempDir;

    use super::*;
    use crate::spool::tests::{filled, lines};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]

        #[test]
        fn every_line_with_a_brace_comes_once_and_in_order(lines in lines()) {
            let (folder, runtime) = (TempDir::new()?, tokio::runtime::Runtime::new()?);
            let text = lines.join("\n") + "\n";
            let mut reader = JsonLines::new(runtime.block_on(filled(&folder, &text)));
            let read = std::iter::from_fn(|| runtime.block_on(reader.next()));
            let braced = text.split_inclusive('\n').filter_map(|line| Some(&line[line.find('{')?..]));
            prop_assert!(read.eq(braced));
        }
    }
}
