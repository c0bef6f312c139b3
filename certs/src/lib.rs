//! A throw-away certificate authority, with good and bad leaves, for Authstage.
