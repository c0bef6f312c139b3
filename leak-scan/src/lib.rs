//! Finds and redacts known secrets in a byte stream, in any common encoding.
