//! The shapes of client, one to a file, and the parts that they are built from.

mod bridge;
mod bridge_session;
pub mod client;
mod commands;
mod daemon;
mod extension;
mod fake_host;
pub mod host_config;
mod one_shot;
mod one_shot_runs;
mod service;
mod users;
mod web_app;
mod web_tasks;

use authstage_scenarios::model::{Scenario, Via};

use self::client::Shape;
use crate::profile::spec::ClientSpec;

/// Gives a shape if the client has it on one path through a scenario.
type Recognise = fn(&ClientSpec, &Scenario, Via) -> Option<Shape>;

/// The first that fits is taken.
const SHAPES: &[Recognise] = &[
    extension::shape,
    bridge::shape,
    web_app::shape,
    one_shot::shape,
    commands::shape,
];

/// None if the client has no command on this path.
pub fn shape_of(spec: &ClientSpec, scenario: &Scenario, via: Via) -> Option<Shape> {
    if !spec.profile.has_path(via) {
        return None;
    }
    SHAPES.iter().find_map(|shape| shape(spec, scenario, via))
}
