//! Lets scenarios that only ask the client to accept something share one run.
//!
//! A run costs what the client costs to start. A shared one can only pass its scenarios: one that
//! does not pass there is run in a smaller group, and at last alone, and that run is its evidence.

pub mod footprint;
pub mod merging;
pub mod packing;
