//! Makes the record of one plan, and makes it again where the harness or chance spoiled it.

pub mod conduct;
pub mod control_runs;
mod debugging;
pub mod follow;
pub mod proxy_proof;
pub mod recorder;
pub mod subject;
