//! The stand-in browser. It visits only the stage and loopback, and records the rest.

mod opener;
mod page;
mod printed;
mod state;
mod visit;

pub use opener::Browser;
pub use printed::PrintedUrl;
