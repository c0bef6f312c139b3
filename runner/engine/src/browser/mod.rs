//! The user's browser. It visits only the stage and loopback, and records the rest.
//!
//! A visit makes the trip through the stage itself, whose pages only redirect. A profile with a real
//! browser has that show the client's own pages, the callback among them.

mod opener;
mod page;
mod printed;
mod real;
mod state;
mod tab;
mod visit;

pub use opener::Browser;
pub(crate) use page::{Reach, read as read_page};
pub use printed::PrintedUrl;
pub(crate) use printed::authorization_url_in;
