//! What a survey has found, in the form that a result stores.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::question::Question;
use crate::plan::habits::Habits;

/// One of the programs that a client may consist of. Each has habits of its own.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub enum Program {
    Host,
    Bridge,
    /// The client as a web application, where it has that form beside its own.
    Service,
}

/// The answers for each program that a run used.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Survey(pub(crate) BTreeMap<Program, Answers>);

/// The habits that each question has turned up in one program.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Answers(BTreeMap<Question, Habits>);

impl Answers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, question: Question) -> bool {
        self.0.contains_key(&question)
    }

    /// The first answer to a question stands.
    pub fn add(&mut self, question: Question, habits: Habits) {
        self.0.entry(question).or_insert(habits);
    }

    /// The habits that some questions have turned up.
    pub fn to<'a>(&self, questions: impl IntoIterator<Item = &'a Question>) -> Habits {
        let answers = (questions.into_iter()).filter_map(|question| self.0.get(question));
        answers.fold(Habits::default(), Habits::and)
    }
}
