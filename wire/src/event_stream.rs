//! Reads the data of an event stream, however the stream is spelled.

use std::ops::Range;

/// The data of one server-sent event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventData {
    /// The values of its `data` lines, joined.
    pub text: String,
    /// From the first of those values to the end of the last, in the stream.
    pub span: Range<usize>,
}

impl EventData {
    /// One for each event of `stream` that has data.
    pub fn all(stream: &str) -> Vec<Self> {
        let (mut events, mut is_open, mut start) = (Vec::<Self>::new(), false, 0);
        while let Some(len) = stream[start..].find(['\r', '\n']) {
            let end = start + len;
            is_open &= len > 0;
            if let Some(value) = stream[start..end].strip_prefix("data:") {
                let value = value.strip_prefix(' ').unwrap_or(value);
                match events.last_mut().filter(|_| is_open) {
                    Some(event) => {
                        event.text.extend(["\n", value]);
                        event.span.end = end;
                    }
                    None => events.push(Self {
                        text: value.to_owned(),
                        span: end - value.len()..end,
                    }),
                }
                is_open = true;
            }
            start = end + 1 + usize::from(stream[end..].starts_with("\r\n"));
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_spelling_gives_the_same_data(
            events in prop::collection::vec(prop::collection::vec("[a{é:][ a}]{0,4}", 1..4), 1..4),
            end in "\n|\r|\r\n",
            colon in ": ?",
            comment in "(: data: decoy)?",
        ) {
            let after = if comment.is_empty() { end.clone() } else { format!("{end}{comment}{end}") };
            let spell = |lines: &Vec<String>| {
                let data = lines.iter().map(|line| format!("data{colon}{line}{after}"));
                format!("id{colon}1{after}{}{end}", data.collect::<String>())
            };
            let mut stream: String = events.iter().map(spell).collect();
            let mut read = EventData::all(&stream);
            let texts: Vec<_> = events.iter().map(|lines| lines.join("\n")).collect();
            prop_assert!(read.iter().map(|event| &event.text).eq(&texts));

            stream.replace_range(read.pop().unwrap().span, "new");
            let earlier = &events[..events.len() - 1];
            let edited: String = earlier.iter().chain([&vec!["new".into()]]).map(spell).collect();
            prop_assert_eq!(stream, edited);
        }
    }
}
