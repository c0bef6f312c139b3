//! Authstage's result value and every report that renders it.
