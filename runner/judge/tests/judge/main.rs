//! The judge, on records that are built by hand. Nothing here runs a client or a server.

mod causes;
mod checks;
mod control_runs;
mod corpus;
mod counting;
mod diagnosis;
mod endings;
mod everywhere;
mod findings;
mod grant;
mod leaks;
mod live;
mod model;
mod preconditions;
mod recipients;
mod redaction;
mod support;
mod tasks;
