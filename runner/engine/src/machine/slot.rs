//! Job slots. A scenario that is only waiting gives its slot up.

use std::sync::Arc;

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::machine::shortage::room_for_scenarios;

/// A client that is only waiting still takes memory.
const LIVE_FOR_EACH_JOB: u64 = 16;

/// Limits how many scenarios work at once, and how many exist.
#[derive(Debug, Clone)]
pub struct Slots {
    permits: Arc<Semaphore>,
    /// A scenario that has lent its slot still has its files open.
    live: Arc<Semaphore>,
    most_live: u32,
    serial: bool,
}

impl Slots {
    /// `serial` allows one scenario at a time, even while it waits.
    pub fn new(jobs: usize, serial: bool) -> Self {
        let most_live = room_for_scenarios(LIVE_FOR_EACH_JOB * jobs as u64) as u32;
        Self {
            most_live,
            live: Arc::new(Semaphore::new(most_live as usize)),
            permits: Arc::new(Semaphore::new(if serial { 1 } else { jobs })),
            serial,
        }
    }

    pub async fn take(&self) -> Slot {
        self.take_room(1).await
    }

    /// Waits until no other scenario exists, and lets none start.
    pub(crate) async fn take_alone(&self) -> Slot {
        self.take_room(self.most_live).await
    }

    async fn take_room(&self, room: u32) -> Slot {
        let slot = Slot {
            _live: self.live.clone().acquire_many_owned(room).await.ok(),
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
    _live: Option<OwnedSemaphorePermit>,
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

/// The runs that have a client going, which may find out that one of them must be alone.
pub struct RunningClients {
    shares: Semaphore,
}

impl Default for RunningClients {
    fn default() -> Self {
        Self {
            shares: Semaphore::new(Self::ALL as usize),
        }
    }
}

impl RunningClients {
    const ALL: u32 = 1 << 20;

    /// Returns with the slot held. Those that it waits for may need that slot in order to end.
    pub async fn join(&self, alone: bool, slot: &Slot) -> Option<SemaphorePermit<'_>> {
        let share = if alone { Self::ALL } else { 1 };
        let permit = match self.shares.try_acquire_many(share) {
            Ok(permit) => Some(permit),
            Err(_) => {
                slot.lend();
                self.shares.acquire_many(share).await.ok()
            }
        };
        slot.hold().await;
        permit
    }
}
