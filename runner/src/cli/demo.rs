//! What may be run when no client is named. A job in the wrong folder must not be green.

use anyhow::anyhow;
use authstage_report::Note;

use super::attach::{Attach, LOCAL_PROFILE};
use super::failure::Failure;

/// What every report of the demo says.
pub fn not_your_client() -> Note {
    Note::NotChecked {
        what: "your client".into(),
        why: "none was named, so this run tested the built-in reference client, and not yours. Use --client, --stdio or --command".into(),
    }
}

/// Fails unless the options or the current folder name a client.
pub fn require_client(attach: &Attach) -> Result<(), Failure> {
    match attach.falls_back() {
        false => Ok(()),
        true => Err(Failure::usage(anyhow!(
            "no client is named, and this folder has no {LOCAL_PROFILE}. Name yours with --client, --stdio or --command, \
             or the built-in one with `--client reference`"
        ))),
    }
}
