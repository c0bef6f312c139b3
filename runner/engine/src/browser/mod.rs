//! The stand-in browser. It visits only the stage and loopback, and records the rest.

mod opener;
mod page;
mod printed;
mod state;
mod tab;
mod visit;

pub use opener::Browser;
pub(crate) use page::{Reach, read as read_page};
pub use printed::PrintedUrl;
pub(crate) use printed::authorization_url_in;
