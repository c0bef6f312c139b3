//! The URL that is compiled into a client, and so cannot be changed.

use std::fmt;
use std::str::FromStr;

use authstage_stage::stage::PROXIED_NAMES;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

/// An HTTPS URL with a host name.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct FixedUrl(pub Url);

impl FixedUrl {
    /// The path as `[mcp]` spells it: empty for the root.
    pub fn path(&self) -> &str {
        match self.0.path() {
            "/" => "",
            path => path,
        }
    }

    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }
}

impl FromStr for FixedUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|why| format!("it is not a URL: {why}"))?;
        let host = url.domain().unwrap_or("localhost");
        let problems = [
            (url.scheme() != "https", "give an https URL"),
            (
                host == "localhost" || host.ends_with(".localhost"),
                "give a host name other than localhost: clients go to an address, or to loopback, without the proxy",
            ),
            (
                !url.username().is_empty() || url.password().is_some() || url.fragment().is_some(),
                "give it without a user name, a password or a fragment",
            ),
            (
                PROXIED_NAMES[1..].contains(&host),
                "the stage has another server under that name",
            ),
        ];
        if let Some((_, problem)) = problems.into_iter().find(|(is_so, _)| *is_so) {
            return Err(problem.into());
        }
        let fixed = Self(url);
        let settings = authstage_fake_mcp::Settings {
            path: fixed.path().into(),
            ..Default::default()
        };
        settings.check().map(|()| fixed)
    }
}

impl TryFrom<String> for FixedUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for FixedUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
