//! Lengths of time, which are written as seconds or with units, such as "8h" or "1h 30m".

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

const ADVICE: &str =
    "give a number of seconds, or a length of time such as \"90s\", \"8h\" or \"7d\"";

/// A length of time as it is written. It also stands for one in a schema.
#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number of seconds, or a length of time such as \"8h\""
)]
pub enum Written {
    Whole(u64),
    Number(f64),
    Text(String),
}

/// A type that holds a number of seconds.
pub trait Seconds: Sized {
    fn read(written: Option<Written>) -> Result<Self, String>;
}

/// For `#[serde(deserialize_with)]`.
pub fn deserialize<'de, D: Deserializer<'de>, T: Seconds>(deserializer: D) -> Result<T, D::Error> {
    T::read(Option::deserialize(deserializer)?).map_err(D::Error::custom)
}

pub fn parse<T: Seconds>(text: &str) -> Result<T, String> {
    T::read(Some(Written::Text(text.into())))
}

/// In the largest unit that gives a whole number, such as `8h`.
pub fn words(seconds: u64) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let fitting = units
        .into_iter()
        .find(|(size, _)| seconds > 0 && seconds.is_multiple_of(*size));
    let (size, unit) = fitting.unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

impl Seconds for f64 {
    fn read(written: Option<Written>) -> Result<Self, String> {
        let with_units = |text: &str| {
            let (sign, length) = text
                .strip_prefix('-')
                .map_or((1.0, text), |rest| (-1.0, rest));
            Some(sign * humantime::parse_duration(length).ok()?.as_secs_f64())
        };
        let (seconds, text) = match written.ok_or(ADVICE)? {
            Written::Whole(seconds) => return Ok(seconds as f64),
            Written::Number(seconds) => (Some(seconds), seconds.to_string()),
            Written::Text(text) => (text.parse().ok().or_else(|| with_units(&text)), text),
        };
        seconds
            .filter(|seconds| seconds.is_finite())
            .ok_or_else(|| format!("{ADVICE}, not {text:?}"))
    }
}

macro_rules! whole_seconds {
    ($($kind:ty),*) => {$(
        impl Seconds for $kind {
            fn read(written: Option<Written>) -> Result<Self, String> {
                let (whole, number) = match written {
                    Some(Written::Whole(seconds)) => (Some(i128::from(seconds)), seconds as f64),
                    other => {
                        let number = f64::read(other)?;
                        ((number.fract() == 0.0).then_some(number as i128), number)
                    }
                };
                let range = || format!("give a whole number of seconds from {} to {}, not {number}", Self::MIN, Self::MAX);
                whole.and_then(|seconds| seconds.try_into().ok()).ok_or_else(range)
            }
        }
    )*};
}
whole_seconds!(u32, u64, i32);

impl<T: Seconds> Seconds for Option<T> {
    fn read(written: Option<Written>) -> Result<Self, String> {
        written.map(|written| T::read(Some(written))).transpose()
    }
}

impl JsonSchema for Written {
    fn schema_name() -> Cow<'static, str> {
        "Seconds".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["number", "string"] })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn units_add_up_and_nonsense_is_explained() {
        assert_eq!(
            ["90", "1h 30m", "7d"].map(parse::<u32>),
            [Ok(90), Ok(5400), Ok(604_800)]
        );
        assert_eq!((parse("-5m"), parse("500ms")), (Ok(-300_i32), Ok(0.5)));
        for text in ["", "soon", "8 lunches", "inf", "NaN"] {
            assert_eq!(parse::<f64>(text), Err(format!("{ADVICE}, not {text:?}")));
        }
        for text in ["-1", "1.5", "200y"] {
            assert!(
                parse::<u32>(text).unwrap_err().contains("whole number"),
                "{text}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn words_are_read_back(count in 0..5000_u32, unit in prop::sample::select(&[1, 60, 3600, 86_400][..])) {
            prop_assert_eq!(parse(&words((count * unit).into())), Ok(count * unit));
        }

        #[test]
        fn no_text_gives_a_length_that_is_not_finite(text in "[-0-9. a-zA-Zµ]{0,24}") {
            prop_assert!(parse::<f64>(&text).into_iter().all(f64::is_finite));
        }
    }
}
