//! The groups of rules that reports, baselines and the judge treat specially.

/// Whether a rule is about a secret that got where it does not belong.
pub fn is_leak_rule(rule: &str) -> bool {
    rule.starts_with("leak/")
}

/// Whether a rule is about the client's process: it failed a step, crashed, hung or ran wild.
pub fn is_client_rule(rule: &str) -> bool {
    rule.starts_with("client/")
}

/// Whether every scenario is held to a rule without naming it.
pub fn is_judged_everywhere(rule: &str) -> bool {
    is_leak_rule(rule) || is_client_rule(rule)
}
