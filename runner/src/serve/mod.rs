//! A stage that is worked by hand: what `scenario serve` and `scenario exec` share.

pub mod cert_dir;
pub mod control;
mod control_log;
mod fault_reach;
pub mod fault_text;
mod kinds;
mod live_stage;
pub mod monitor;
mod page;
pub mod relay;
mod save;
pub mod shell;
mod traffic;

pub use live_stage::LiveStage;
pub use page::Consent as ConsentPage;
