//! The pace of the device flow.

use std::collections::HashSet;

use crate::answer::{Checked, NotHeld, Scope};
use crate::departure::Kind;
use crate::history::Op;

pub(super) fn polls_slowly(scope: Scope<'_>) -> Checked {
    scope.is_free_of(Kind::FastPoll)?;
    let mut polled = HashSet::new();
    let is_repeat = |op: &Op| matches!(op, Op::Poll { code } if !polled.insert(*code));
    match scope.requests().map(|sent| &sent.op).any(is_repeat) {
        true => Ok(()),
        false => Err(NotHeld::Unmet("the client did not poll twice".into())),
    }
}
