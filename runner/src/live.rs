//! Passes a stage's events on, redacted, while a scenario runs.

use authstage_report::Trace;

use crate::harness::Follower;
use crate::secrets::Secrets;
use crate::stage::Stage;

/// Does `work`, and meanwhile gives each finished entry of the trace to the follower.
pub async fn follow<T>(
    stage: &Stage,
    follower: Option<Follower<'_>>,
    work: impl Future<Output = T>,
) -> T {
    let Some(follower) = follower else {
        return work.await;
    };
    let mut wake = stage.journal().subscribe();
    let (mut trace, mut secrets) = (Trace::default(), Secrets::default());
    let (mut next_seq, mut secrets_known) = (0, 0);
    let mut catch_up = || {
        let events = stage.journal().events_from(next_seq);
        // Read after the events, the ledger has every secret that they hold.
        if std::mem::replace(&mut secrets_known, stage.ledger().entered()) != secrets_known {
            secrets = stage.secrets();
        }
        for event in &events {
            next_seq = event.seq + 1;
            trace.record(event, secrets.scanner()).map(follower);
        }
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
