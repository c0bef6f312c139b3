//! The bugs and habits that a list of names switches on.

use crate::habits::{CONTRADICTIONS, Habit, Habits};
use crate::{Bug, Error, Result};

const VARIABLE: &str = "AUTHSTAGE_REFERENCE_FAULT";

#[derive(Debug)]
pub struct Switches {
    pub bugs: Vec<Bug>,
    pub habits: Habits,
}

/// Checks that `names`, joined by `+`, are bugs and habits that can all be on at once. Bugs
/// always can, but some habits contradict each other.
pub fn check_combination(names: &str) -> Result<(), String> {
    Switches::parse(names).map(drop)
}

impl Switches {
    pub fn from_environment() -> Result<Self> {
        Self::from_variable(&std::env::var(VARIABLE).unwrap_or_default())
    }

    pub fn from_variable(names: &str) -> Result<Self> {
        let wrong = |problem: &str| Error::Usage(format!("{VARIABLE}: {problem}"));
        let switches = Self::parse(names).map_err(|problem| wrong(&problem))?;
        if switches.habits.has(Habit::OneShot) {
            return Err(wrong(
                "`one-shot` is a matter of the profile; use `--client reference:one-shot`, or the `once` command",
            ));
        }
        Ok(switches)
    }

    fn parse(names: &str) -> Result<Self, String> {
        let (mut bugs, mut habits) = (Vec::new(), Vec::new());
        for name in names.split_terminator('+') {
            if let Ok(habit) = name.parse::<Habit>() {
                habits.push(habit);
            } else if let Ok(bug) = name.parse() {
                bugs.push(bug);
            } else {
                return Err(format!(
                    "there is no bug or habit `{name}`; `scenario list --bugs` and `scenario list --habits` show them"
                ));
            }
        }
        let habits = Habits::from_iter(habits);
        for (one, other, why) in CONTRADICTIONS {
            if habits.has(one) && habits.has(other) {
                return Err(format!("`{one}` and `{other}` cannot be combined: {why}"));
            }
        }
        Ok(Self { bugs, habits })
    }
}
