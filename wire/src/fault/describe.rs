//! Faults and patterns in words, for traces and failures.

use crate::{Endpoint, Fault, Hold, Moment, Patch, Pattern, Stream, Trigger, Wanted};

impl Fault {
    /// One line, such as `reply 503 on token request no. 1 (grant refresh_token)`.
    pub fn describe(&self) -> String {
        let actions = [
            self.change.map(|change| change.to_string()),
            self.reply.as_ref().map(|it| format!("reply {}", it.status)),
            self.patch.as_ref().map(Patch::describe),
            self.hold.as_ref().map(Hold::describe),
            (self.kill).map(|at| format!("kill the client {}", at.describe())),
            (self.drop).map(|at| format!("drop the connection {}", at.describe())),
            self.stream.map(|stream| match stream {
                Stream::Endless => "send an endless body".to_owned(),
                Stream::Stall => "stall halfway through the body".to_owned(),
            }),
        ];
        let actions: Vec<_> = actions.into_iter().flatten().collect();
        format!("{} on {}", actions.join(", then "), self.on.describe())
    }
}

impl Trigger {
    fn describe(&self) -> String {
        let (noun, details) = (self.pattern.noun(), self.pattern.details());
        match (self.nth, self.from, self.to) {
            (Some(nth), ..) => format!("{noun} no. {nth}{details}"),
            (_, from, Some(to)) => format!("{noun}s no. {} to {to}{details}", from.unwrap_or(1)),
            (_, Some(from), None) => format!("every {noun} from no. {from}{details}"),
            _ => format!("every {noun}{details}"),
        }
    }
}

impl Pattern {
    /// A noun phrase with no article, such as `token request (grant refresh_token)`.
    pub fn describe(&self) -> String {
        self.noun() + &self.details()
    }

    fn noun(&self) -> String {
        let implied = self.grant.as_ref().map(|_| Endpoint::Token);
        let endpoint = self.endpoint.or(implied).map(|it| it.to_string());
        let words = [self.method.clone(), self.rpc.clone().or(endpoint)];
        let words = words.into_iter().flatten().chain(["request".to_owned()]);
        words.collect::<Vec<_>>().join(" ")
    }

    fn details(&self) -> String {
        fn keyed(key: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
            value.map(|value| format!("{key} {value}"))
        }
        let either = |yes: &str, no: &str, it: bool| if it { yes } else { no }.to_owned();
        let simple = [
            keyed("by the", self.actor),
            keyed("to the", self.party),
            keyed("at", self.path.as_ref()),
            keyed("grant", self.grant.as_ref()),
            keyed("tool", self.tool.as_ref()),
            (self.authenticated).map(|it| either("with a token", "with no token", it)),
            keyed("presenting", self.presents),
            keyed("answered", self.status),
            keyed("standing", self.standing),
            keyed("deviation", self.deviation),
            keyed("refused as", self.refused.as_ref()),
            (self.faulted).map(|it| either("hit by a fault", "hit by no fault", it)),
        ];
        let wanted = self.params.iter().chain(&self.headers).chain(&self.json);
        let wanted = wanted.map(|(name, wanted)| wanted.describe(name));
        let details: Vec<_> = simple.into_iter().flatten().chain(wanted).collect();
        match details.is_empty() {
            true => String::new(),
            false => format!(" ({})", details.join(", ")),
        }
    }
}

impl Wanted {
    fn describe(&self, name: &str) -> String {
        match self {
            Self::Present(true) => format!("with {name}"),
            Self::Present(false) => format!("without {name}"),
            Self::Equal(value) => format!("{name} = {value}"),
            Self::Items { has, lacks } => {
                let parts = [("has", has), ("lacks", lacks)].into_iter();
                let parts: Vec<_> = (parts.filter(|(_, items)| !items.is_empty()))
                    .map(|(verb, items)| format!("{verb} {}", items.join(" ")))
                    .collect();
                format!("{name} {}", parts.join(" and "))
            }
        }
    }
}

impl Patch {
    fn describe(&self) -> String {
        format!("patch the reply ({})", self.edits())
    }

    /// What it changes, such as `no expires_in, set issuer`.
    pub fn edits(&self) -> String {
        let mut edits = Vec::new();
        edits.extend(self.status.map(|status| format!("status {status}")));
        edits.extend(self.remove.iter().map(|key| format!("no {key}")));
        edits.extend(self.null.iter().map(|key| format!("null {key}")));
        edits.extend(self.set.keys().map(|key| format!("set {key}")));
        for (name, value) in self.headers.iter().chain(&self.redirect) {
            let verb = if value.is_empty() { "no" } else { "set" };
            edits.push(format!("{verb} {name}"));
        }
        edits.extend((self.redirect_path.iter()).map(|path| format!("redirect to {path}")));
        edits.extend(self.pad.map(|bytes| format!("{bytes} bytes of padding")));
        edits.extend(self.truncate.map(|bytes| format!("cut to {bytes} bytes")));
        edits.join(", ")
    }
}

impl Hold {
    fn describe(&self) -> String {
        let waits = [
            self.together.map(|n| format!("until {n} are waiting")),
            (self.until.as_ref()).map(|it| format!("until a later {} is answered", it.describe())),
            self.ms.map(|ms| format!("for {ms} ms")),
        ];
        let waits: Vec<_> = waits.into_iter().flatten().collect();
        let what = match self.at {
            Moment::Before => "request",
            Moment::After => "reply",
        };
        match waits.is_empty() {
            true => format!("hold the {what} until the client hangs up"),
            false => format!("hold the {what} {}", waits.join(" and ")),
        }
    }
}

impl Moment {
    fn describe(self) -> &'static str {
        match self {
            Self::Before => "before the work is done",
            Self::After => "after the work is done",
        }
    }
}
