//! Passes a stage's events on, redacted, while a scenario runs.

use authstage_report::Trace;
use authstage_report::trace::Entry;

use super::debugging::Shown;
use crate::testbed::Testbed;

/// Receives a scenario's trace as it happens.
pub type Follower<'a> = &'a (dyn Fn(&Entry) + Sync);

/// Does `work`, and meanwhile gives each finished entry of the trace to the follower.
pub async fn follow<T>(
    bed: &Testbed,
    follower: Option<Follower<'_>>,
    work: impl Future<Output = T>,
) -> T {
    let Some(debugger) = &bed.debugger else {
        return follow_traffic(bed, follower, work).await;
    };
    let mut shown = Shown::default();
    let done = tokio::select! {
        biased;
        done = follow_traffic(bed, Some(&*debugger.show), work) => done,
        never = shown.keep_up(bed, debugger) => never,
    };
    shown.catch_up(bed, debugger);
    done
}

async fn follow_traffic<T>(
    bed: &Testbed,
    follower: Option<Follower<'_>>,
    work: impl Future<Output = T>,
) -> T {
    let Some(follower) = follower else {
        return work.await;
    };
    let stage = &bed.stage;
    let mut wake = stage.journal().subscribe();
    let (mut trace, mut next_seq) = (Trace::default(), 0);
    let mut catch_up = || {
        let events = stage.journal().events_from(next_seq);
        // Read after the events, the ledger has every secret that they hold.
        bed.with_secrets(|secrets| {
            for event in &events {
                next_seq = event.seq + 1;
                trace.record(event, secrets.scanner()).map(follower);
            }
        });
    };
    let mut work = std::pin::pin!(work);
    loop {
        let done = tokio::select! {
            done = &mut work => Some(done),
            _ = wake.recv() => None,
        };
        catch_up();
        if let Some(done) = done {
            return done;
        }
    }
}
