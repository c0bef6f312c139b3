//! The ways in which a client can be used, each of which has a chain of its own.

use authstage_engine::ClientSpec;
use authstage_judge::record::Verb;
use authstage_scenarios::model::{HostKind, ScenarioFile, StepKind, StepTable, Via};

pub struct Way {
    /// Follows the client's name.
    pub title: &'static str,
    pub file: ScenarioFile,
}

impl Way {
    pub fn all_of(client: &ClientSpec) -> Vec<Self> {
        let has = |verb| client.profile.has(verb);
        let own_title = match client.profile.is_web() {
            true => "as a web application",
            false => "through its commands",
        };
        let ways = [
            (
                has(Verb::Login) || has(Verb::Call) || has(Verb::Connect),
                own_title,
                ScenarioFile::healthy(Via::Host),
            ),
            (
                has(Verb::Bridge),
                "through its bridge",
                ScenarioFile::healthy(Via::Bridge),
            ),
            (
                has(Verb::Setup),
                "as an extension on an old host",
                after_setup(),
            ),
        ];
        let existing = ways.into_iter().filter(|(exists, ..)| *exists);
        Vec::from_iter(existing.map(|(_, title, file)| Self { title, file }))
    }
}

/// An old host needs no command of the profile's but `setup`.
fn after_setup() -> ScenarioFile {
    let setup = StepTable {
        host: Some(HostKind::Old),
        ..StepTable::new(StepKind::Setup)
    };
    ScenarioFile {
        steps: vec![setup, StepTable::new(StepKind::Call)],
        ..ScenarioFile::healthy(Via::Host)
    }
}
