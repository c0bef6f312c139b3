//! The process behind a client's commands, which the profile's `start` and `stop` run.

use authstage_judge::record::{StepRecord, Verb};
use authstage_wire::placeholder::Values;

use crate::testbed::Testbed;
use crate::testbed::step_error::Attempt;

/// Starting and stopping do nothing for a profile without those commands.
#[derive(Default)]
pub struct Daemon {
    /// None while it is stopped.
    started: Option<Started>,
    /// True if the last `start` did not succeed, so that the next task runs it again.
    is_down: bool,
    /// True if the step at hand ran `start`.
    has_run_start: bool,
}

struct Started {
    /// How often the client's processes had all been killed by then.
    kills: u64,
    server: Values,
}

impl Daemon {
    /// Runs `start`, unless the daemon is running.
    pub async fn start(&mut self, bed: &Testbed, server: &Values) -> Attempt {
        if self.is_down {
            end_foreground(bed).await;
        }
        let kills = bed.processes().kills();
        let earlier = self.started.replace(Started {
            kills,
            server: server.clone(),
        });
        if earlier.is_some_and(|started| started.kills == kills) && !self.is_down {
            return Ok(());
        }
        // These are set beforehand, since the loop drops this future if the daemon never gets ready.
        (self.is_down, self.has_run_start) = (true, true);
        bed.programs.run(Verb::Start, server).await?;
        self.is_down = false;
        Ok(())
    }

    pub fn annotate(&mut self, record: &mut StepRecord) {
        record.start_failed = std::mem::take(&mut self.has_run_start) && self.is_down;
    }

    pub async fn stop(&mut self, bed: &Testbed) -> Attempt {
        let is_alive = |started: &Started| started.kills == bed.processes().kills();
        let Some(started) = self.started.take().filter(is_alive) else {
            return Ok(());
        };
        let stopped = bed.programs.run(Verb::Stop, &started.server).await;
        end_foreground(bed).await;
        stopped
    }
}

/// Ends a `start` that has stayed in the foreground.
async fn end_foreground(bed: &Testbed) {
    let foreground = bed.processes().latest(Verb::Start);
    if let Some(process) = foreground.filter(|process| process.exit().is_none()) {
        bed.processes().end(&process).await;
    }
}
