//! What the engine is waiting for, so that a step which it gives up on can say so.

use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Awaited(Arc<Mutex<Option<String>>>);

impl Awaited {
    /// `what` follows "waiting for". It stays if the wait is dropped before its end.
    pub async fn during<T>(&self, what: String, wait: impl Future<Output = T>) -> T {
        *self.0.lock() = Some(what);
        let outcome = wait.await;
        self.take();
        outcome
    }

    pub fn take(&self) -> Option<String> {
        self.0.lock().take()
    }
}
