//! What a terminal would show of a command's output.

use vt100::{Callbacks, Parser};

use crate::sys::{TERMINAL_COLUMNS, TERMINAL_ROWS};

/// Of a flood, only this much of the end is played. The rest has scrolled away.
pub(crate) const MAX_BYTES: u64 = 4 << 20;
const MAX_LINES: usize = 2000;
const LEAVE_FULL_SCREEN: &[u8] = b"\x1b[?1049l";
const CLEAR: &[u8] = b"\x1b[2J";
const MAX_REPLY_BYTES: usize = 1024;
/// A longer run of a border or of blanks is only there to fill the width.
const LONGEST_FILL: usize = 12;

pub(crate) struct Screen {
    parser: Parser<Replies>,
    /// How much of the output has been played.
    pub played: u64,
    /// What a program drew before it wiped the screen, as many do when they exit.
    wiped: String,
    was_full_screen: bool,
}

/// What a terminal answers when it is asked where the cursor is, or what it is.
#[derive(Default)]
struct Replies(String);

impl Callbacks for Replies {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        marker: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        letter: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (marker, params, letter) {
            _ if self.0.len() > MAX_REPLY_BYTES => {}
            (None, [[6]], 'n') => self.0 += &format!("\x1b[{};{}R", row + 1, column + 1),
            (None, [] | [[0]], 'c') => self.0 += "\x1b[?62c",
            _ => {}
        }
    }
}

impl Default for Screen {
    fn default() -> Self {
        Self {
            parser: Parser::new_with_callbacks(
                TERMINAL_ROWS,
                TERMINAL_COLUMNS,
                0,
                Replies::default(),
            ),
            played: 0,
            wiped: String::new(),
            was_full_screen: false,
        }
    }
}

impl Screen {
    pub fn play(&mut self, bytes: &[u8]) {
        let start = memchr::memrchr_iter(b'\n', bytes).nth(MAX_LINES);
        let bytes = &bytes[start.unwrap_or(0)..];
        let mut wipes = [LEAVE_FULL_SCREEN, CLEAR].map(|wipe| memchr::memmem::rfind(bytes, wipe));
        wipes.sort();
        let mut done = 0;
        for wipe in wipes.into_iter().flatten() {
            self.parser.process(&bytes[done..wipe]);
            let drawn = self.now();
            if !drawn.is_empty() {
                (self.wiped, self.was_full_screen) =
                    (drawn, self.parser.screen().alternate_screen());
            }
            done = wipe;
        }
        self.parser.process(&bytes[done..]);
    }

    /// The screen, after the one that was wiped if the program has left nothing in its place.
    pub fn text(&self) -> String {
        let now = self.now();
        let has_left = self.was_full_screen && !self.parser.screen().alternate_screen();
        match now.is_empty() || has_left {
            true => format!("{}\n{now}", self.wiped).trim().to_owned(),
            false => now,
        }
    }

    pub fn take_replies(&mut self) -> String {
        std::mem::take(&mut self.parser.callbacks_mut().0)
    }

    fn now(&self) -> String {
        let contents = self.parser.screen().contents();
        let mut rows = Vec::from_iter(contents.lines().map(|row| without_fill(row.trim_end())));
        // An empty window is many rows of nothing but its border.
        rows.dedup();
        rows.join("\n").trim_matches('\n').to_owned()
    }
}

fn without_fill(row: &str) -> String {
    let (mut previous, mut run) = ('\n', 0);
    let is_kept = |next: &char| {
        run = if *next == previous { run + 1 } else { 1 };
        previous = *next;
        // Curses draws a line as `q`, in a character set that the emulator does not have.
        run <= LONGEST_FILL || (next.is_ascii_alphanumeric() && *next != 'q')
    };
    row.chars().filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(output: &str) -> String {
        let mut screen = Screen::default();
        screen.play(output.as_bytes());
        screen.text()
    }

    #[test]
    fn redraws_leave_only_the_last_frame() {
        let frames = String::from_iter((0..100).map(|n| format!("\x1b[H\x1b[Kframe\x1b[1C{n}")));
        assert_eq!(shown(&frames), "frame 99");
        assert_eq!(shown(&format!("╭{}╮", "─".repeat(900))), "╭────────────╮");
    }

    #[test]
    fn a_screen_that_is_wiped_at_exit_is_kept() {
        assert_eq!(
            shown("\x1b[?1049hit failed\x1b[2J\x1b[?1049lbye"),
            "it failed\nbye"
        );
        assert_eq!(shown("old\x1b[2J\x1b[Hnew"), "new");
        assert_eq!(shown("old\x1b[2J\x1b[H"), "old");
    }

    #[test]
    fn a_program_that_asks_for_the_cursor_is_told() {
        let mut screen = Screen::default();
        screen.play(b"ab\x1b[6n\x1b[c");
        assert_eq!(screen.take_replies(), "\x1b[1;3R\x1b[?62c");
    }
}
