//! What scenarios share of the machine: job slots, open files and ports.

pub mod port;
pub mod shortage;
pub mod slot;
