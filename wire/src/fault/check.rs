//! Turns down fault rules that make no sense, before they are armed.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue, Method};

use crate::{Endpoint, Fault, Moment, Party, Patch, Pattern, Trigger, pointer};

const MAX_PAD: usize = 64 << 20;
/// The grant types that are named by a plain word. Any other is an extension, whose name is a URI.
pub const PLAIN_GRANTS: [&str; 4] = [
    "authorization_code",
    "refresh_token",
    "client_credentials",
    "password",
];

fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| otherwise.into())
}

impl Fault {
    /// Says what is wrong with a rule that could never fire, or never do what it says.
    pub fn check(&self) -> Result<(), String> {
        self.on.check()?;
        let no_action = Fault {
            on: self.on.clone(),
            optional: self.optional,
            ..Fault::default()
        };
        require(
            *self != no_action,
            "the fault does nothing: give it `reply`, `patch`, `change`, `hold`, `drop`, `kill` or `stream`",
        )?;
        require(
            self.drop.or(self.kill).is_none() || (self.reply.is_none() && self.stream.is_none()),
            "`drop` and `kill` send nothing, so they cannot go with `reply` or `stream`",
        )?;
        if let Some(reply) = &self.reply {
            check_status(reply.status)?;
            check_headers(&reply.headers)?;
            require(
                reply.json.is_none() || reply.body.is_none(),
                "a reply has `json` or `body`, not both",
            )?;
        }
        if let Some(hold) = &self.hold {
            require(
                hold.together.is_none_or(|count| count >= 2),
                "`together` needs at least 2 requests",
            )?;
            hold.until.iter().try_for_each(Pattern::check)?;
        }
        let Some(patch) = &self.patch else {
            return Ok(());
        };
        let moments = [self.hold.as_ref().map(|hold| hold.at), self.drop, self.kill];
        let acts_early = moments.contains(&Some(Moment::Before))
            || self.change.is_some()
            || self.reply.is_some();
        require(
            patch.if_status.is_none() || !acts_early,
            "`if_status` is known only after the server's work, so the fault cannot also act before it",
        )?;
        patch.check()
    }
}

impl Trigger {
    fn check(&self) -> Result<(), String> {
        let pattern = &self.pattern;
        pattern.check()?;
        let answer_keys = [
            ("status", pattern.status.is_some()),
            ("standing", pattern.standing.is_some()),
            ("deviation", pattern.deviation.is_some()),
            ("refused", pattern.refused.is_some()),
            ("faulted", pattern.faulted.is_some()),
        ];
        if let Some((key, _)) = answer_keys.iter().find(|(_, given)| *given) {
            return Err(format!(
                "`{key}` is known only once a request is answered, so it cannot be in `on`"
            ));
        }
        require(
            ![self.nth, self.from, self.to].contains(&Some(0)),
            "`nth`, `from` and `to` count from 1",
        )?;
        require(
            self.nth.is_none() || self.from.or(self.to).is_none(),
            "`nth` cannot go with `from` or `to`",
        )?;
        require(
            self.from.unwrap_or(1) <= self.to.unwrap_or(u32::MAX),
            "`from` is after `to`, so the fault can never fire",
        )
    }
}

impl Pattern {
    /// Says what is wrong with a pattern that no request could match.
    pub fn check(&self) -> Result<(), String> {
        require(
            self.party != Some(Party::Model) && self.endpoint != Some(Endpoint::Model),
            "requests to the model cannot be matched",
        )?;
        if let Some(method) = &self.method {
            require(
                method.parse::<Method>().is_ok(),
                format!("{method:?} is not an HTTP method"),
            )?;
        }
        for path in self.path.iter().chain(self.json.keys()) {
            require(
                path.starts_with('/'),
                format!("{path:?} must start with `/`"),
            )?;
        }
        if let Some(grant) = &self.grant {
            require(
                PLAIN_GRANTS.contains(&grant.as_str()) || grant.contains(':'),
                format!(
                    "{grant:?} is not a grant type: use a URI, or one of {}",
                    PLAIN_GRANTS.join(", ")
                ),
            )?;
        }
        self.status.into_iter().try_for_each(check_status)?;
        self.headers.keys().try_for_each(|name| check_name(name))
    }
}

impl Patch {
    fn check(&self) -> Result<(), String> {
        require(*self != Patch::default(), "the patch changes nothing")?;
        require(
            self.pad.is_none_or(|bytes| bytes <= MAX_PAD),
            format!("`pad` is at most {MAX_PAD} bytes; `stream = \"endless\"` has no end"),
        )?;
        let mut statuses = self.status.into_iter().chain(self.if_status);
        statuses.try_for_each(check_status)?;
        let mut keys = self.set.keys().chain(&self.null).chain(&self.remove);
        keys.try_for_each(|key| pointer::check(key))?;
        check_headers(&self.headers)
    }
}

fn check_status(status: u16) -> Result<(), String> {
    require(
        (200..=599).contains(&status),
        format!("{status} is not the status of a reply: use 200 to 599"),
    )
}

fn check_name(name: &str) -> Result<(), String> {
    require(
        HeaderName::try_from(name).is_ok(),
        format!("{name:?} is not a header name"),
    )
}

fn check_headers(headers: &BTreeMap<String, String>) -> Result<(), String> {
    for (name, value) in headers {
        check_name(name)?;
        require(
            !["content-length", "transfer-encoding"].contains(&name.to_lowercase().as_str()),
            format!(
                "the listener sets `{name}`; for a body that falls short, use `stream = \"stall\"`"
            ),
        )?;
        require(
            (value.lines()).all(|line| HeaderValue::from_bytes(line.as_bytes()).is_ok()),
            format!("the value of `{name}` has a control character"),
        )?;
    }
    Ok(())
}
