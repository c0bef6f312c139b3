//! The end-to-end tests, which use the `scenario` program and the library as their users do.
//! They are one program, since each further one would link the whole workspace again.

mod acceptance;
mod attaching;
mod bug_reports;
mod catalogue;
mod common;
mod docs;
mod doctor;
mod endings;
mod explore;
mod judging;
mod layers;
mod mistakes;
mod network;
mod reference_commands;
mod released;
mod reports;
mod robustness;
mod sample;
mod secrets;
mod serve;
mod servers;
mod shapes;
mod stage;
mod survey;
mod user_files;
mod watch;
