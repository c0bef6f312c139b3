//! Finds and redacts known secrets in a byte stream, in any common encoding.
//!
//! ```
//! use authstage_leak_scan::{Needle, Scanner};
//!
//! let token = "q7Zk2Lw9Xc4Vb8Nm1As5Df3Gh6Jy0TrEeWu4Io7P";
//! let scanner = Scanner::new(vec![Needle::new("refresh-token#2", token)]);
//! let log = format!("saving {}\n  {}", &token[..12], &token[12..]);
//!
//! assert_eq!(scanner.scan_bytes(log.as_bytes()).len(), 1);
//! assert_eq!(scanner.redact(&log), "saving ‹refresh-token#2›");
//! ```
//!
//! Each secret is spelled out in its *forms* (itself, hex, base64 at each alignment), and every
//! eight bytes of those go into one hash index. The input is searched twice: as it is, and with
//! escapes decoded and everything that cannot be part of a token left out. The second view is
//! what undoes percent and JSON escapes, UTF-16, colour codes and line wrapping.
//!
//! Redaction also hides what a scan does not report: [`Masks`], and the password of any URL.

mod classify;
mod decode;
mod escape;
mod form;
mod guess;
mod hit;
mod index;
mod mask;
mod origin;
mod redact;
mod redacted;
mod scanner;
mod view;

pub use form::Needle;
pub use guess::{is_secret_name, is_stock_value, secrets_in, without_scheme};
pub use hit::{Encoding, Hit};
pub use mask::Masks;
pub use redacted::Redacted;
pub use scanner::{MAX_HITS_PER_NEEDLE, Scanner};
