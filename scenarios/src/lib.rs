//! Authstage's scenario format, its loader, the rule book and the built-in catalogue.

pub mod model;
pub mod text;
