//! What a test in Rust wants of a [`Stage`], each in one line.

use std::fmt::Debug;
use std::ops::RangeBounds;

use reqwest::header::LOCATION;
use url::Url;

use authstage_fake_as::{Mint, Minted};
use authstage_judge::Secrets;
use authstage_judge::live::{Review, WINDOW, recent};
use authstage_report::{Finding, Redacted, Trace};
use authstage_scenarios::model::{Catalogue, Scenario};
use authstage_scenarios::text::Source;
use authstage_wire::placeholder::{Fill, Values};
use authstage_wire::{Change, Exchange, Fault, FaultId, Pattern};

use super::builder::StageBuilder;
use super::error::StageError;
use super::running::Stage;

impl StageBuilder {
    /// Takes all of a scenario's settings, but not its faults.
    pub fn for_scenario(self, scenario: &Scenario) -> Self {
        (self.auth(scenario.auth.clone()))
            .network(scenario.network.clone())
            .tokens(scenario.tokens.clone())
            .second(scenario.second.clone())
            .mcp(scenario.mcp.clone())
            .tls(scenario.tls.clone())
    }
}

impl Stage {
    /// Starts a stage with the settings and faults of a built-in scenario or a scenario file. The
    /// faults of its steps are armed at once; taking the steps is up to the test.
    ///
    /// ```
    /// # mod authstage { pub use authstage_stage::*; }
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let stage = authstage::Stage::of_scenario("retry/endless-401").await?;
    /// let call = stage.client().post(stage.mcp_url()).bearer_auth(stage.mint().access_token);
    /// assert_eq!(call.send().await?.status(), 401);
    /// # Ok(()) }
    /// ```
    pub async fn of_scenario(name: &str) -> Result<Self, StageError> {
        let refuse = |why: &dyn ToString| StageError::Settings(why.to_string());
        let selection = Catalogue::built_in().select(&[name.to_owned()]);
        let selection = selection.map_err(|why| refuse(&why))?;
        let loaded = match (&selection.scenarios[..], selection.broken.first()) {
            (_, Some(error)) => return Err(refuse(error)),
            ([loaded], _) => loaded,
            _ => return Err(refuse(&format!("`{name}` is more than one scenario"))),
        };
        let stage = Self::builder()
            .for_scenario(&loaded.scenario)
            .start()
            .await?;
        stage.arm_faults_of(&loaded.scenario);
        Ok(stage)
    }

    /// Arms a scenario's faults and those of its steps, each distinct one once.
    pub fn arm_faults_of<'a>(&self, scenario: &'a Scenario) -> Vec<(FaultId, &'a Fault)> {
        let mut armed = Vec::new();
        for fault in scenario.all_faults() {
            if armed.iter().all(|(_, known)| *known != fault) {
                armed.push((self.faults().arm(fault.clone()), fault));
            }
        }
        armed
    }

    /// Arms a fault.
    ///
    /// # Panics
    /// If the fault could never fire, or does nothing.
    #[track_caller]
    pub fn arm(&self, fault: Fault) -> FaultId {
        if let Err(why) = fault.check() {
            panic!("bad fault: {why}");
        }
        self.faults().arm(fault)
    }

    /// Arms a fault that is written as under `[[fault]]` in a scenario file.
    ///
    /// ```
    /// # mod authstage { pub use authstage_stage::*; }
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let stage = authstage::Stage::start().await?;
    /// let id = stage.arm_toml(r#"
    ///     on = { endpoint = "as-metadata" }
    ///     patch = { remove = ["code_challenge_methods_supported"] }
    /// "#);
    /// let url = format!("{}/.well-known/oauth-authorization-server", stage.issuer());
    /// assert!(!stage.client().get(url).send().await?.text().await?.contains("S256"));
    /// assert_eq!(stage.faults().fired(id), 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    /// If the text is not a fault that [`arm`](Self::arm) takes.
    #[track_caller]
    pub fn arm_toml(&self, text: &str) -> FaultId {
        match Source::new("the fault", text).parse() {
            Ok(fault) => self.arm(fault),
            Err(why) => panic!("bad fault: {why}"),
        }
    }

    /// Expires every access token issued so far. [`apply`](Self::apply) makes the other changes.
    pub fn expire(&self) {
        self.apply(Change::ExpireAccessToken);
    }

    /// Makes tokens with every scope of the resource and no login. Their client id is `minted-by-hand`.
    pub fn mint(&self) -> Minted {
        let minted = self.auth().mint(&Mint::default());
        minted.expect("the default tokens name no client that could be unknown")
    }

    /// Plays the user: opens an authorization URL, and returns the callback URL that the server
    /// redirects to, without visiting it. The error is the server's refusal.
    pub async fn authorize(&self, url: &str) -> Result<Url, String> {
        let own = Url::parse(url).ok().filter(|url| self.owns(url));
        let url = own.ok_or("the URL is not on this stage")?;
        let reply = self.browser().get(url).send().await;
        let reply = reply.map_err(|error| error.without_url().to_string())?;
        let location = reply.headers().get(LOCATION);
        match location.and_then(|value| Url::parse(value.to_str().ok()?).ok()) {
            Some(callback) => Ok(callback),
            None => Err(format!(
                "{}: {}",
                reply.status(),
                self.redact(reply.text().await.unwrap_or_default())
            )),
        }
    }

    /// The requests so far that match, each with what became of it. They are not redacted.
    pub fn requests(&self, pattern: &Pattern) -> Vec<Exchange> {
        let pattern = Values(self.placeholders()).fill_pattern(pattern);
        let mut exchanges = self.journal().exchanges();
        exchanges.retain(|exchange| pattern.matches(exchange));
        exchanges
    }

    /// Asserts how many requests have matched.
    ///
    /// ```should_panic
    /// # use authstage_stage::Stage;
    /// # use authstage_wire::Pattern;
    /// # #[tokio::main] async fn main() {
    /// let stage = Stage::start().await.unwrap();
    /// stage.assert_requests(&Pattern::grant("refresh_token"), 1..);
    /// # }
    /// ```
    ///
    /// # Panics
    /// If the count is out of range, or the journal has dropped events. The message has the traffic.
    #[track_caller]
    pub fn assert_requests(&self, pattern: &Pattern, wanted: impl RangeBounds<usize> + Debug) {
        assert!(
            self.journal().dropped() == 0,
            "the journal is full, so requests cannot be counted"
        );
        let count = self.requests(pattern).len();
        assert!(
            wanted.contains(&count),
            "wanted {wanted:?} of: {}, but there were {count}\n{}",
            self.redact(pattern.describe()),
            self.traffic()
        );
    }

    /// Asserts that `text`, such as a log, holds none of the stage's secrets, in any encoding.
    ///
    /// ```should_panic
    /// # mod authstage { pub use authstage_stage::*; }
    /// # #[tokio::main] async fn main() {
    /// let stage = authstage::Stage::start().await.unwrap();
    /// stage.assert_no_leak(format!("using {}", stage.mint().access_token));
    /// # }
    /// ```
    ///
    /// # Panics
    /// If it holds one. The message names the secret and does not show it.
    #[track_caller]
    pub fn assert_no_leak(&self, text: impl AsRef<[u8]>) {
        if let Some(leak) = Secrets::of(self.ledger()).find(text).first() {
            panic!(
                "‹{}› appears {} at byte {}",
                leak.secret, leak.encoding, leak.range.start
            );
        }
    }

    /// The rules that the traffic so far has broken, among those that need nothing but the wire.
    pub fn findings(&self) -> Vec<Finding> {
        let mut review = Review::default();
        for events in self.journal().events().chunks(WINDOW / 2) {
            review.take(events, self.journal().long_bodies(), self.ledger());
        }
        review.findings()
    }

    /// The traffic so far, a request to a line.
    pub fn traffic(&self) -> Redacted {
        let events = self.journal().events();
        let secrets = recent::for_events(self.ledger(), &events);
        let trace = Trace::from_events(&events, secrets.scanner());
        let mut lines: Vec<_> = trace.entries.iter().map(ToString::to_string).collect();
        if lines.is_empty() {
            lines.push("No request reached the stage.".into());
        }
        lines.extend(
            (trace.dropped > 0).then(|| format!("({} left out of the middle)", trace.dropped)),
        );
        secrets.redact(lines.join("\n"))
    }

    /// Replaces each of the stage's secrets with a label, such as `‹refresh-token#2›`.
    pub fn redact(&self, text: impl AsRef<[u8]>) -> Redacted {
        Secrets::of(self.ledger()).redact(text)
    }
}
