//! The person who runs a scenario under `--debug`.

use std::fmt;
use std::sync::Arc;

use authstage_report::trace::Entry;
use tokio::sync::Notify;

#[derive(Clone)]
pub struct Debugger {
    /// Prints one line of the timeline.
    pub show: Arc<dyn Fn(&Entry) + Send + Sync>,
    /// Ends the wait for the client, where a run would have ended it by itself.
    pub give_up: Arc<Notify>,
}

impl fmt::Debug for Debugger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Debugger")
    }
}
