//! This process: its signals, and replacing it with another.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tokio::signal::unix::{SignalKind, signal};

/// Calls `react` on Ctrl-C, SIGTERM or a hang-up, which then no longer end the process.
pub fn on_termination(react: impl Fn() + Clone + Send + 'static) -> io::Result<()> {
    for kind in [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ] {
        let (mut signals, react) = (signal(kind)?, react.clone());
        tokio::spawn(async move {
            signals.recv().await;
            react();
        });
    }
    Ok(())
}

/// Calls `react` on each Ctrl-\, which then no longer ends the process.
pub fn on_quit(react: impl Fn() + Send + 'static) -> io::Result<()> {
    let mut signals = signal(SignalKind::quit())?;
    tokio::spawn(async move {
        while signals.recv().await.is_some() {
            react();
        }
    });
    Ok(())
}

/// Returns only if the command cannot be run.
pub(crate) fn exec(command: &mut Command) -> io::Error {
    command.exec()
}
