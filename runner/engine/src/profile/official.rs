//! Where a scenario of the official conformance suite differs from ours in what an adapter that was
//! written for it may count on. It applies under `--command` only.

use authstage_fake_as::AuthMethod;
use authstage_fake_mcp::Revision;
use authstage_scenarios::model::{Control, Scenario, StepKind};
use authstage_wire::Pattern;

use crate::profile::spec::{Attachment, ClientSpec};

/// The official runner tells adapters to speak 2026-07-28 in the scenarios that came with it.
const SINCE_2026: &[&str] = &[
    "auth/authorization-server-migration",
    "auth/iss-",
    "auth/metadata-issuer-mismatch",
    "auth/offline-access-",
    "auth/resource-mismatch",
];

/// The official server has only public clients in these, so an adapter may ignore a secret.
const PUBLIC_CLIENTS: &[&str] = &["auth/dpop"];

/// No token expires in these, so an adapter need have no code for a refresh there.
const WITHOUT_REFRESH: &[&str] = &["auth/dpop"];

/// In these, the official suite's own adapter lists the tools and calls none.
const ENDS_AT_LISTING: &[&str] = &[
    "auth/client-credentials-",
    "auth/pre-registration",
    "auth/wif-jwt-bearer",
];

/// The official scenario that a client is told it is in, if it is an adapter and there is one.
#[derive(Clone, Copy)]
pub struct Official<'a>(Option<&'a str>);

impl<'a> Official<'a> {
    pub fn of(spec: &ClientSpec, scenario: &'a Scenario) -> Self {
        match spec.attachment {
            Attachment::Command => Self(scenario.official.as_deref()),
            Attachment::Profile | Attachment::Stdio => Self(None),
        }
    }

    /// What to put under the scenario's own settings.
    pub fn settings(self) -> Control {
        let mut settings = Control::default();
        if self.is_among(SINCE_2026) {
            settings.mcp.revisions.push(Revision::V2026_07_28);
        }
        if self.is_among(PUBLIC_CLIENTS) {
            settings.auth.auth_methods = vec![AuthMethod::None];
        }
        settings
    }

    /// Makes a scenario that needs a refresh apply only to an adapter that tries one, where the
    /// official suite asks for none. One that tries is judged in full.
    pub fn narrow(self, scenario: &mut Scenario) {
        if self.is_among(WITHOUT_REFRESH) && scenario.has_step(StepKind::ProvokeRefresh) {
            scenario.applies_if.push(Pattern {
                grant: Some("refresh_token".into()),
                ..Pattern::default()
            });
        }
    }

    /// Whether an adapter has done its part once it has listed the tools.
    pub fn takes_listing(self) -> bool {
        self.is_among(ENDS_AT_LISTING)
    }

    fn is_among(self, prefixes: &[&str]) -> bool {
        (self.0).is_some_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }
}
