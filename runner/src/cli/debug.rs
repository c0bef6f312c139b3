//! `scenario run --debug`.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use authstage_engine::Debugger;
use authstage_sandbox::sys::on_quit;
use authstage_scenarios::model::Loaded;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::failure::Failure;
use super::staging::on_stderr;

const HOW_TO_ATTACH: &str = "\
Timeouts are off. The client reads this terminal, so a `breakpoint()` in Python prompts here.
For Node, add --env NODE_OPTIONS=--inspect-brk=0 and open the address that it prints. For gdb, use the process's id.
Authstage may also run the client on healthy servers, before or after the scenario.
";

/// The timeline goes to stderr, so that stdout keeps the report.
pub fn debugger(selected: &[Arc<Loaded>]) -> Result<Debugger, Failure> {
    if let [first, _, ..] = selected {
        let (count, name) = (selected.len(), &first.name);
        return Err(Failure::usage(anyhow!(
            "--debug takes one scenario, and {count} are selected; name one, such as {name}"
        )));
    }
    let (give_up, mut terminal) = (Arc::<Notify>::default(), on_stderr());
    let told = give_up.clone();
    on_quit(move || told.notify_waiters()).context("cannot listen for signals")?;
    let _ = terminal.remark(&HOW_TO_ATTACH.into());
    let terminal = Mutex::new(terminal);
    let show = Arc::new(move |entry: &_| drop(terminal.lock().entry(entry)));
    Ok(Debugger { show, give_up })
}
