//! Remembers control runs, since one can serve every scenario with the same settings.

use std::collections::HashMap;
use std::sync::Arc;

use authstage_judge::ControlRun;
use authstage_judge::record::RunRecord;
use parking_lot::Mutex;

/// One failure may be chance, so nothing rests on it until this many have come in a row.
const TRIES: u32 = 2;
/// After this many, the client is taken not to work, and later scenarios do not try again.
const MAX_FAILURES: u32 = 2 * TRIES;

/// A control run, with its record at least where sandboxes are being kept.
#[derive(Clone)]
pub struct Control {
    pub run: ControlRun,
    pub record: Option<Arc<RunRecord>>,
}

#[derive(Default)]
pub struct ControlRuns {
    known: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Known>>>>,
    /// Runs that were made for another purpose, each of which stands for one try.
    offered: Mutex<HashMap<String, Control>>,
}

#[derive(Default)]
struct Known {
    last: Option<Control>,
    failures: u32,
}

impl ControlRuns {
    pub fn offer(&self, settings: String, control: Control) {
        self.offered.lock().insert(settings, control);
    }

    /// The control run for these settings. `run` makes one, for one caller at a time.
    pub async fn get<E, Run>(&self, settings: String, run: impl Fn() -> Run) -> Result<Control, E>
    where
        Run: Future<Output = Result<Control, E>>,
    {
        let known = self
            .known
            .lock()
            .entry(settings.clone())
            .or_default()
            .clone();
        let mut known = known.lock().await;
        let enough = MAX_FAILURES.min(known.failures + TRIES);
        loop {
            if let Some(last) = (known.last.as_ref())
                .filter(|last| !last.run.has_failed() || known.failures >= enough)
            {
                return Ok(last.clone());
            }
            let offered = self.offered.lock().remove(&settings);
            let control = match offered {
                Some(control) => control,
                None => run().await?,
            };
            known.failures += u32::from(control.run.has_failed());
            known.last = Some(control);
        }
    }
}
