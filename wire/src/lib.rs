//! What Authstage's fake servers share: listener, journal, secret ledger, clock and fault rules.
