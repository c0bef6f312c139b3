//! A strict OAuth authorization server for tests.
