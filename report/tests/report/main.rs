//! Every report, rendered from one sample run.

mod baseline;
mod formats;
mod hostile;
mod page;
mod problems;
mod results;
mod sample;
mod terminal;
mod trace;
mod upgrade;
