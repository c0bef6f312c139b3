//! A fake OAuth authorization server and a protected MCP resource, for testing MCP clients.
//!
//! A [`Stage`] is both servers, over HTTPS on free loopback ports. Give [`Stage::mcp_url`] to the
//! code under test, have it trust [`Stage::ca_pem`] (or use [`Stage::client`]), make something go
//! wrong, and assert on what the servers saw. The stage stops when it is dropped.
//!
//! ```
//! use authstage::{Fault, Pattern, Stage};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // In a #[tokio::test]:
//! let stage = Stage::start().await?;
//! let refreshes = Pattern::grant("refresh_token");
//! stage.arm(Fault::on(refreshes.clone()).nth(1).reply(503));
//!
//! // The code under test: a refresh that tries twice.
//! let token = stage.mint().refresh_token.unwrap();
//! let form = [("grant_type", "refresh_token"), ("refresh_token", &token), ("client_id", "minted-by-hand")];
//! for _ in 0..2 {
//!     stage.client().post(stage.auth().token_endpoint()).form(&form).send().await?;
//! }
//!
//! stage.assert_requests(&refreshes, 2..=2);
//! stage.assert_requests(&refreshes.answered(200), 1..);
//! # Ok(()) }
//! ```
//!
//! [`Stage::builder`] changes how the servers behave, with the settings of a scenario file:
//!
//! ```
//! use authstage::fake_as::{Refresh, Settings};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = Settings { refresh: Refresh::None, ..Settings::default() };
//! let stage = authstage::Stage::builder().auth(settings).start().await?;
//! assert!(stage.mint().refresh_token.is_none());
//! # Ok(()) }
//! ```
//!
//! Each server also works alone: see [`fake_as`] and [`fake_mcp`]. To have a whole client program
//! driven and judged, use this crate's `scenario` binary.

pub use authstage_certs as certs;
pub use authstage_fake_as as fake_as;
pub use authstage_fake_mcp as fake_mcp;
pub use authstage_report::{Basis, Finding, Level, Redacted};
pub use authstage_scenarios as scenarios;
#[doc(inline)]
pub use authstage_stage::{Stage, StageBuilder, StageError, stage};
pub use authstage_wire as wire;
pub use authstage_wire::{Change, Endpoint, Exchange, Fault, FaultId, Moment, Pattern};
/// The version that [`Stage::client`] is from.
pub use reqwest;
/// For the body of a [`Fault::reply_json`].
pub use serde_json::json;

#[cfg(doctest)]
#[doc = include_str!("manual.md")]
struct Manual;
