//! The habits that a client may have, and what the stage does about each.

use std::collections::BTreeSet;
use std::time::Duration;

use authstage_judge::LearnedStore;
use authstage_scenarios::model::{Ability, Control, Scenario, StepKind};
use authstage_scenarios::text::Source;
use serde::{Deserialize, Serialize};

/// Something about a client that would keep scenarios from their point.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
pub enum Habit {
    FixedPort,
    RootMetadata,
    DefaultPaths,
    ResourceOrigin,
    Stateless,
    LegacySse,
    GuessedRefreshUrl,
    ClockRefresh,
    MemoryOnly,
    UnreadableStore,
    Unwatchable,
}

#[derive(Default)]
pub struct About {
    /// Follows "the client".
    pub does: &'static str,
    pub adaptation: &'static str,
    /// In the words of a scenario file.
    settings: &'static str,
    pub lacks: Option<Ability>,
    /// The scenario that judges the habit itself, if it may be a bug.
    pub owner: Option<&'static str>,
    /// Which clients the owner can judge, if not all. It follows "judges that".
    owner_needs: &'static str,
    /// The habit is allowed, so its owner runs only if it was selected.
    is_legal: bool,
}

impl Habit {
    pub fn about(self) -> About {
        match self {
            Self::FixedPort => About {
                does: "needs one callback port for every login",
                adaptation: "scenarios ran one at a time, as under `serial = true`",
                ..About::default()
            },
            Self::RootMetadata => About {
                does: "looks for the resource's metadata only at the root",
                adaptation: "it was served there",
                settings: "mcp.metadata = 'root'",
                owner: Some("discovery/resource-metadata-elsewhere"),
                ..About::default()
            },
            Self::DefaultPaths => About {
                does: "finds the OAuth endpoints only at their default paths",
                adaptation: "they were served there",
                settings: "as.endpoint_prefix = ''",
                owner: Some("discovery/endpoints-under-path"),
                ..About::default()
            },
            Self::ResourceOrigin => About {
                does: "finds the authorization server only on the resource's origin",
                adaptation: "it was served there, as in 2025-03-26",
                settings: "as.on_resource_origin = true",
                lacks: Some(Ability::ResourceMetadata),
                owner: Some("discovery/separate-server"),
                ..About::default()
            },
            Self::Stateless => About {
                does: "speaks only 2026-07-28",
                adaptation: "the resource offered that revision",
                settings: "mcp.revisions = ['2026-07-28']",
                lacks: Some(Ability::Handshake),
                owner: Some("transport/probe-refused"),
                is_legal: true,
                ..About::default()
            },
            Self::LegacySse => About {
                does: "speaks only the HTTP+SSE transport of 2024-11-05",
                adaptation: "the resource offered that transport",
                settings: "mcp.transport = 'http-sse'",
                ..About::default()
            },
            Self::GuessedRefreshUrl => About {
                does: "sends a refresh only to /token on the resource's origin",
                adaptation: "scenarios that provoke a refresh served it there",
                settings: "as = { on_resource_origin = true, endpoint_prefix = '' }",
                owner: Some("refresh/cold-start-under-path"),
                ..About::default()
            },
            Self::ClockRefresh => About {
                does: "refreshes only by its own clock",
                adaptation: "Authstage issued short-lived tokens and waited for them to expire",
                lacks: Some(Ability::RefreshOn401),
                owner: Some("retry/refresh-on-401"),
                ..About::default()
            },
            Self::MemoryOnly => About {
                does: "keeps its login in memory",
                adaptation: "restarts were left out",
                lacks: Some(Ability::Store),
                owner: Some("bridge-first-use"),
                owner_needs: " in a bridge",
                ..About::default()
            },
            Self::Unwatchable => About {
                does: "works only without the watch",
                adaptation: "it was run without",
                ..About::default()
            },
            Self::UnreadableStore => About {
                does: "keeps its login in a store that cannot be read",
                adaptation: "a logout was judged by what was sent afterwards",
                ..About::default()
            },
        }
    }

    pub fn settings(self) -> Control {
        let source = Source::new("a habit", self.about().settings);
        source
            .parse()
            .expect("the settings of every habit are tested")
    }

    pub fn describe(self) -> String {
        let About {
            does,
            adaptation,
            owner,
            owner_needs,
            ..
        } = self.about();
        let judged = owner.map(|owner| format!("; {owner} judges that{owner_needs}"));
        format!(
            "the client {does}, so {adaptation}{}",
            judged.unwrap_or_default()
        )
    }

    /// Whether it makes a difference to a scenario.
    pub fn bears_on(self, scenario: &Scenario) -> bool {
        let provokes = scenario.has_step(StepKind::ProvokeRefresh);
        let steps = || scenario.steps.iter();
        match self {
            Self::FixedPort
            | Self::RootMetadata
            | Self::DefaultPaths
            | Self::ResourceOrigin
            | Self::Stateless
            | Self::LegacySse
            | Self::Unwatchable => true,
            Self::GuessedRefreshUrl => provokes || scenario.needs.contains(&Ability::RefreshOn401),
            Self::ClockRefresh => provokes,
            Self::MemoryOnly => steps()
                .any(|it| it.kind() == StepKind::Restart || it.only_if == Some(Ability::Store)),
            Self::UnreadableStore => scenario.has_step(StepKind::Logout),
        }
    }
}

/// What is known of one client.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Habits {
    #[serde(rename = "habits", skip_serializing_if = "BTreeSet::is_empty")]
    pub found: BTreeSet<Habit>,
    /// Its longest silence on a healthy stage, if that is long enough to matter.
    #[serde(skip_serializing_if = "is_default")]
    pub pause_ms: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub store: LearnedStore,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Habits {
    pub fn is_empty(&self) -> bool {
        is_default(self)
    }

    pub fn pause(&self) -> Duration {
        Duration::from_millis(self.pause_ms.into())
    }

    /// What is known from both.
    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        self.found.extend(&other.found);
        self.pause_ms = self.pause_ms.max(other.pause_ms);
        self.store.files.extend_from_slice(&other.store.files);
        self.store.is_sealed |= other.store.is_sealed;
        self
    }

    /// The habits that make a difference to a scenario.
    pub fn bearing_on(&self, scenario: &Scenario) -> impl Iterator<Item = Habit> {
        (self.found.iter().copied()).filter(|habit| habit.bears_on(scenario))
    }

    /// The habits that a scenario is fitted to. It meets the one that it judges as that is.
    pub fn adapted_in(&self, scenario: &str) -> Self {
        let mut adapted = self.clone();
        (adapted.found).retain(|habit| habit.about().owner != Some(scenario));
        adapted
    }

    /// The habit that costs the client an ability.
    pub fn against(&self, ability: Ability) -> Option<Habit> {
        self.found
            .iter()
            .copied()
            .find(|habit| habit.about().lacks == Some(ability))
    }

    /// The scenarios that must join the run, to judge the habits themselves.
    pub fn owners(&self) -> impl Iterator<Item = &'static str> {
        let abouts = self.found.iter().map(|habit| habit.about());
        abouts.filter(|it| !it.is_legal).filter_map(|it| it.owner)
    }

    /// A sentence for each.
    pub fn describe(&self) -> Vec<String> {
        let seconds = self.pause().as_secs_f64();
        let slow = format!(
            "the client pauses for up to {seconds:.1} s on a healthy stage, so Authstage waited longer whenever it was silent"
        );
        let found = self.found.iter().map(|habit| habit.describe());
        found.chain((self.pause_ms > 0).then_some(slow)).collect()
    }
}

#[cfg(test)]
mod tests {
    use authstage_scenarios::model::Catalogue;
    use strum::VariantArray;

    use super::*;

    #[test]
    fn every_habit_has_valid_settings_and_an_owner_that_exists() {
        let catalogue = Catalogue::built_in();
        for habit in Habit::VARIANTS {
            let Control { auth, mcp } = habit.settings();
            assert_eq!(auth.check().and(mcp.check()), Ok(()), "{habit:?}");
            assert!(
                habit
                    .about()
                    .owner
                    .is_none_or(|it| catalogue.get(it).is_some()),
                "{habit:?}"
            );
        }
    }
}
