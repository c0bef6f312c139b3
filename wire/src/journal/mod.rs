//! The record of everything that happened on a stage.

mod event;

pub use event::*;
