//! Both fakes on one wire: the fixture that scenarios, `serve` and users' own tests share.
//!
//! ```
//! # mod authstage { pub use authstage_stage::*; }
//! use authstage::stage::Stage;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let stage = Stage::start().await?;
//! let reply = stage.client().post(stage.mcp_url()).send().await?;
//! assert_eq!(reply.status(), 401);
//! assert_eq!(stage.journal().requests(), 1);
//! # Ok(()) }
//! ```

mod builder;
mod credentials;
mod error;
mod fixture;
mod origins;
mod ports;
mod running;

pub use authstage_wire::SECOND_TRY;
pub use builder::StageBuilder;
pub use error::StageError;
pub use ports::PROXIED_NAMES;
pub use running::Stage;
