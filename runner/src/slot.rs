//! Job slots. A scenario that is only waiting gives its slot up.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Limits how many scenarios work at once.
#[derive(Debug, Clone)]
pub struct Slots {
    permits: Arc<Semaphore>,
    serial: bool,
}

impl Slots {
    /// `serial` allows one scenario at a time, even while it waits.
    pub fn new(jobs: usize, serial: bool) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(if serial { 1 } else { jobs })),
            serial,
        }
    }

    pub async fn take(&self) -> Slot {
        let slot = Slot {
            slots: self.clone(),
            permit: Mutex::default(),
        };
        slot.hold().await;
        slot
    }
}

#[derive(Debug)]
pub struct Slot {
    slots: Slots,
    permit: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Slot {
    pub(crate) fn lend(&self) {
        if !self.slots.serial {
            self.permit.lock().take();
        }
    }

    /// Takes the slot back, if it was lent.
    pub(crate) async fn hold(&self) {
        if self.permit.lock().is_none() {
            let permit = self.slots.permits.clone().acquire_owned().await;
            *self.permit.lock() = permit.ok();
        }
    }

    pub(crate) async fn sleep(&self, duration: Duration) {
        self.lend();
        tokio::time::sleep(duration).await;
        self.hold().await;
    }
}
