//! Authstage's scenario format, its loader and the built-in catalogue.
