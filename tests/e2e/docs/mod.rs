//! The pages that are generated from the program, or checked against it.

mod coverage;
mod generated;
mod links;
mod settings_page;
