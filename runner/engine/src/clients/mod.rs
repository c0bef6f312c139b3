//! The shapes of client, one to a file, and what the user of a web application does.

mod bridge;
pub mod bridge_session;
pub mod client;
mod commands;
mod extension;
pub mod fake_host;
pub mod host_config;
mod one_shot;
mod service;
mod web_tasks;

use std::sync::Arc;

use authstage_scenarios::model::{Scenario, Via};

use crate::clients::client::Client;
use crate::profile::spec::ClientSpec;

/// Makes the client for one path through a scenario, if it has this shape.
type Shape = fn(&Arc<ClientSpec>, &Scenario, Via) -> Option<Box<dyn Client>>;

/// The first that fits is taken.
pub const SHAPES: &[Shape] = &[
    extension::shape,
    service::shape,
    one_shot::shape,
    commands::shape,
    bridge::shape,
];
