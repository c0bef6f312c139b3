//! The rules that code names, and not a scenario file.

use authstage_scenarios::model::RuleId;

/// A rule that is judged in every scenario.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
pub enum Everywhere {
    #[strum(serialize = "client/login-failed")]
    LoginFailed,
    #[strum(serialize = "client/call-failed")]
    CallFailed,
    #[strum(serialize = "client/command-failed")]
    CommandFailed,
    #[strum(serialize = "client/hang")]
    Hang,
    #[strum(serialize = "client/no-answer")]
    NoAnswer,
    #[strum(serialize = "client/crashed")]
    Crashed,
    #[strum(serialize = "client/request-storm")]
    RequestStorm,
    #[strum(serialize = "leak/stdout")]
    StdoutLeak,
    #[strum(serialize = "leak/stderr")]
    StderrLeak,
    #[strum(serialize = "leak/terminal")]
    TerminalLeak,
    #[strum(serialize = "leak/frame")]
    FrameLeak,
    #[strum(serialize = "leak/page")]
    PageLeak,
    #[strum(serialize = "leak/relayed")]
    RelayedLeak,
    #[strum(serialize = "leak/file")]
    FileLeak,
    #[strum(serialize = "leak/readable-store")]
    ReadableStore,
    #[strum(serialize = "leak/arguments")]
    ArgumentsLeak,
    #[strum(serialize = "leak/url")]
    UrlLeak,
    #[strum(serialize = "leak/wrong-party")]
    WrongPartyLeak,
    #[strum(serialize = "leak/private-too-late")]
    PrivateTooLate,
    #[strum(serialize = "leak/debug")]
    DebugLeak,
    #[strum(serialize = "leak/not-scanned")]
    NotScanned,
}

impl Everywhere {
    /// The rules for a step that fails with nothing wrong.
    const HEALTHY_STEP_FAILED: [Self; 3] =
        [Self::LoginFailed, Self::CallFailed, Self::CommandFailed];

    /// The leaks that more logging can bring about.
    pub(crate) const LOGGED: [Self; 4] = [
        Self::StdoutLeak,
        Self::StderrLeak,
        Self::TerminalLeak,
        Self::FileLeak,
    ];

    pub fn id(self) -> &'static str {
        self.into()
    }
}

impl From<Everywhere> for RuleId {
    fn from(rule: Everywhere) -> Self {
        rule.id().into()
    }
}

/// Whether the rule says that a step failed with nothing wrong on the stage.
pub fn is_healthy_step_rule(id: &str) -> bool {
    Everywhere::HEALTHY_STEP_FAILED
        .iter()
        .any(|rule| rule.id() == id)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use authstage_report::is_judged_everywhere;
    use authstage_scenarios::model::rule_book;
    use strum::VariantArray;

    use super::*;

    #[test]
    fn these_are_the_client_and_leak_rules_of_the_book() {
        let in_book = rule_book().keys().map(RuleId::as_str);
        let in_book = in_book.filter(|id| is_judged_everywhere(id));
        let named = Everywhere::VARIANTS.iter().map(|rule| rule.id());
        assert_eq!(BTreeSet::from_iter(named), BTreeSet::from_iter(in_book));
    }
}
