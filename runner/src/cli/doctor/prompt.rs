//! Finds the prompt on the screen of a client that is waiting, by its place and its punctuation.

use authstage_engine::profile::Answer;
use authstage_judge::record::Verb;

use super::cure::Cure;

/// A question may be followed by its choices, a hint and a frame.
const LINES_BELOW_QUESTION: usize = 8;
const MAX_WORDS: usize = 8;

/// What a user might type at the last prompt that none of the `given` answers is for.
pub fn answers(verb: Verb, screen: &str, given: &[Answer]) -> Vec<Cure> {
    let is_answered = |line: &str| given.iter().any(|answer| answer.on.0.is_match(line));
    let newest_first = screen.lines().rev().take_while(|line| !is_answered(line));
    let worded = newest_first.filter_map(|line| Some((line, lasting_words(line)?)));
    let lines = Vec::from_iter(worded.take(LINES_BELOW_QUESTION));
    let question = lines.iter().find(|(line, _)| is_question(line));
    let Some((line, prompt)) = question.or(lines.first()) else {
        return Vec::new();
    };
    let keys: &[&str] = match (offers_yes(line), is_question(line)) {
        (true, _) => &["y\r", "y"],
        (false, true) => &["\r", "y\r"],
        (false, false) => &["\r"],
    };
    let answer = |keys: &&'static str| Cure::Answer {
        verb,
        prompt: prompt.clone(),
        keys,
    };
    keys.iter().map(answer).collect()
}

/// The longest stretch of a line that will be the same in every run: words with no number, path,
/// address, redacted secret or drawing in them.
pub fn lasting_words(line: &str) -> Option<String> {
    let has_letter = |word: &&str| word.contains(char::is_alphabetic);
    let varies = |word: &&str| {
        let is_odd = |c: char| !(c.is_alphabetic() || c.is_ascii_punctuation());
        !has_letter(word) || word.contains(is_odd) || (word.contains('/') && !offers_yes(word))
    };
    let words = Vec::from_iter(line.split(' '));
    let stretches = words.split(varies).filter(|stretch| !stretch.is_empty());
    let endings =
        stretches.map(|stretch| stretch[stretch.len().saturating_sub(MAX_WORDS)..].join(" "));
    endings.max_by_key(String::len)
}

fn is_question(line: &str) -> bool {
    // The question mark of a URL is inside its word.
    offers_yes(line) || (line.split(' ')).any(|word| word.ends_with('?') || word.starts_with('?'))
}

fn offers_yes(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphabetic() && c != '/');
    words.any(|word| ["y/n", "yes/no"].contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(screen: &str, answered: &[&str]) -> Vec<String> {
        let given = answered.iter().map(|words| Answer {
            on: regex::escape(words).try_into().unwrap(),
            send: String::new(),
            once: true,
        });
        let cures = answers(Verb::Login, screen, &Vec::from_iter(given));
        cures.iter().map(Cure::to_string).collect()
    }

    #[test]
    fn the_pattern_leaves_out_what_changes_from_run_to_run() {
        for (line, words) in [
            (
                "Open https://localhost:41/a?b in a browser? [y/N] ",
                "in a browser? [y/N]",
            ),
            ("│ ◆  Trust this folder?   │", "Trust this folder?"),
            ("12:00:01 listening on /tmp/a/socket", "listening on"),
            ("code ‹code#1› is ready for use", "is ready for use"),
        ] {
            assert_eq!(lasting_words(line).as_deref(), Some(words));
        }
        assert_eq!(lasting_words("└──── 42 ─┘"), None);
    }

    #[test]
    fn a_question_above_its_choices_is_the_prompt() {
        let screen = "Welcome\n◆ Weiter?\n│ ● Ja\n│ ○ Nein\n└";
        let expected = ["Enter at \"Weiter?\"", "`y` and Enter at \"Weiter?\""];
        assert_eq!(typed(screen, &[]), expected);
    }

    #[test]
    fn a_line_that_asks_nothing_gets_only_enter() {
        let screen = "See https://localhost:1/a?b\nPress a key";
        assert_eq!(typed(screen, &[]), ["Enter at \"Press a key\""]);
    }

    #[test]
    fn a_prompt_that_has_its_answer_is_not_answered_again() {
        let answered = ["Go on? [y/N]"];
        assert_eq!(typed("Hello\nGo on? [y/N] y\n", &answered), [""; 0]);
        let next = typed("Go on? [y/N] y\nYour name:", &answered);
        assert_eq!(next, ["Enter at \"Your name:\""]);
    }
}
