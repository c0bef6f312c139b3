//! The model of a login, on histories that are written by hand or drawn at random. No process runs.

mod correct;
mod departures;
mod writer;
